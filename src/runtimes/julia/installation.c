#include "runtimes/julia/installation.h"

#include "base/text.h"
#include "base/windows_path.h"
#include "os/file.h"
#include "os/path.h"
#include "symbols/source/roots.h"

// An installation keeps its text in this folder, and its libraries in lib/julia beside it. On
// Windows only the system image is there, and the rest in bin.
#define SHARE "/share/julia"

static bool exists(const char *path)
{
    return file_get_info(path, &(struct file_info){ 0 });
}

// The share folder of the installation that holds this library; or NULL. The caller frees it.
static char *share_beside(const char *library)
{
    static const char *const marks[] = { "/share/julia/compiled/", "/lib/julia/", "/lib64/julia/",
                                         "/bin/libjulia", "/bin/libLLVM" };
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        const char *mark = strstr(library, marks[i]);
        char *share = mark ? xasprintf("%.*s" SHARE, (int)(mark - library), library) : NULL;
        if (share && exists(share)) {
            path_normalize(share);
            return share;
        }
        free(share);
    }
    return NULL;
}

// The share folder of the Julia that ran the function; or NULL. Valid until the next call.
//
// While recording, each image and JIT object has a publisher (live.c). Code in a perf map, or in
// another tool's profile, has none: that is taken for the one Julia seen, but never for one of two.
static const char *share_of(const struct raw_function *function)
{
    static _Thread_local char library[1024], share[1024];
    static _Thread_local bool saw_several;
    const char *const paths[] = { function->publisher, function->module };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        if (*share && text_equal(paths[i], library))
            return share;
        AUTO_FREE char *found = share_beside(paths[i]);
        if (!found || strlen(paths[i]) >= sizeof library || strlen(found) >= sizeof share)
            continue;
        saw_several |= *share && !text_equal(found, share);
        memcpy(library, paths[i], strlen(paths[i]) + 1);
        return memcpy(share, found, strlen(found) + 1);
    }
    return *share && !saw_several ? share : NULL;
}

// Base's files are relative to base/. Those of the standard library and the compiler are where
// they were on the machine that built Julia.
const char *julia_installed_file(const struct raw_function *function, struct arena *scratch)
{
    const char *file = function->file, *share = share_of(function), *tail;
    AUTO_FREE char *moved = NULL;
    if (!share || !text_ends_with(file, ".jl") || (path_is_absolute(file) && exists(file)))
        return file;
    if ((tail = strstr(file, SHARE "/")))
        moved = xasprintf("%s%s", share, tail + strlen(SHARE));
    else if (!path_is_absolute(file))
        moved = xasprintf("%s/base/%s", share, file);
    else if ((tail = strstr(file, "/base/")))
        moved = xasprintf("%s%s", share, tail);
    else
        return file;
    path_normalize(moved);
    return exists(moved) ? arena_text(scratch, moved, strlen(moved)) : file;
}

static void find_depots(string_vec *depots)
{
    AUTO_VEC string_vec listed = { 0 };
    path_split_list(getenv("JULIA_DEPOT_PATH"), &listed);
    AUTO_FREE char *home = path_of_home();
    if (home)
        vec_push(&listed, xasprintf("%s/.julia", home));
    vec_for_each (depot, &listed)
        folders_add_real(depots, *depot);
}

static void find_profiled_shares(const struct profile *profile, string_vec *shares)
{
    vec_for_each (mapping, &profile->mappings) {
        char *share = share_beside(profile_text(profile, mapping->file));
        if (share)
            folders_add_real(shares, share);
    }
}

static void find_installed_shares(const string_vec *depots, string_vec *shares)
{
    CLEANUP(string_vec_free) string_vec folders = { 0 };
    path_split_list(getenv("PATH"), &folders);
    vec_for_each (folder, &folders) {
        AUTO_FREE char *stem = xasprintf("%s/julia", *folder);
        AUTO_FREE char *program = file_find_program(stem);
        AUTO_FREE char *real = program ? path_real(program) : NULL;
        if (real)
            folders_add_real(shares,
                             xasprintf("%.*s.." SHARE, (int)(path_basename(real) - real), real));
    }
    vec_for_each (depot, depots) {
        AUTO_FREE char *pattern = xasprintf("%s/juliaup/julia-*" SHARE, *depot);
        AUTO_VEC string_vec matches = { 0 };
        path_expand_pattern(pattern, &matches);
        for (size_t i = matches.len; i-- > 0;)
            folders_add_real(shares, matches.items[i]);
    }
}

// The standard library and packages carry their version in their path, so a copy elsewhere is the
// same text.
static void find_homes(const struct profile *profile, struct source_homes *found)
{
    CLEANUP(string_vec_free) string_vec depots = { 0 }, shares = { 0 };
    find_depots(&depots);
    find_profiled_shares(profile, &shares);
    find_installed_shares(&depots, &shares);
    vec_for_each (share, &shares) {
        vec_push(&found->homes, (struct source_home){ xstrdup(*share), .mark = "/stdlib/v" });
        vec_push(&found->homes,
                 (struct source_home){ xasprintf("%s/base", *share), .extension = ".jl" });
    }
    vec_for_each (depot, &depots) {
        vec_push(&found->homes, (struct source_home){ xstrdup(*depot), .mark = "/packages/" });
        vec_push(&found->public_folders, xasprintf("%s/packages", *depot));
        vec_push(&found->public_folders, xasprintf("%s/dev", *depot));
    }
}

// Whether `path` lies in the share folder of a real installation, which holds no secrets. The
// profile may point at one, but only the disk can make it one.
static bool is_in_installation(const char *path)
{
    const char *inside = strstr(path, SHARE "/");
    if (!inside)
        return false;
    AUTO_FREE char *base = xasprintf("%.*s" SHARE "/base/Base.jl", (int)(inside - path), path);
    const char *rest = inside + strlen(SHARE "/");
    return (text_starts_with(rest, "base/") || text_starts_with(rest, "stdlib/") ||
            text_starts_with(rest, "Compiler/")) &&
           exists(base);
}

const struct library_sources julia_library_sources = { find_homes, is_in_installation };
