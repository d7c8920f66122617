#include "symbols/source/roots.h"

#include "base/text.h"
#include "os/mapped_file.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

// Takes over `path`, and keeps its real form if that is a folder.
static void add_folder(string_vec *folders, char *path)
{
    char *real = realpath(path, NULL);
    free(path);
    struct stat status;
    bool is_wanted = real && stat(real, &status) == 0 && S_ISDIR(status.st_mode);
    vec_for_each (known, folders)
        is_wanted = is_wanted && !text_equal(*known, real);
    if (is_wanted)
        vec_push(folders, real);
    else
        free(real);
}

static void split_path_list(const char *list, string_vec *parts)
{
    for (const char *at = list; at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length)
            vec_push(parts, xstrndup(at, length));
        at += length;
    }
}

static void find_depots(struct source_roots *roots)
{
    AUTO_VEC string_vec listed = { 0 };
    split_path_list(getenv("JULIA_DEPOT_PATH"), &listed);
    if (getenv("HOME"))
        vec_push(&listed, xasprintf("%s/.julia", getenv("HOME")));
    vec_for_each (depot, &listed)
        add_folder(&roots->depots, *depot);
}

static void find_installed_julias(const struct source_roots *roots, string_vec *shares)
{
    CLEANUP(string_vec_free) string_vec folders = { 0 };
    split_path_list(getenv("PATH"), &folders);
    vec_for_each (folder, &folders) {
        AUTO_FREE char *program = xasprintf("%s/julia", *folder);
        AUTO_FREE char *real = realpath(program, NULL);
        if (real)
            add_folder(shares,
                       xasprintf("%.*s../share/julia", (int)(path_basename(real) - real), real));
    }
    vec_for_each (depot, &roots->depots) {
        AUTO_FREE char *pattern = xasprintf("%s/juliaup/julia-*/share/julia", *depot);
        glob_t matches = { 0 };
        if (glob(pattern, 0, NULL, &matches) == 0)
            for (size_t i = matches.gl_pathc; i-- > 0;)
                add_folder(shares, xstrdup(matches.gl_pathv[i]));
        globfree(&matches);
    }
}

static void find_profiled_julias(const struct profile *profile, string_vec *shares)
{
    vec_for_each (mapping, &profile->mappings) {
        const char *path = profile_text(profile, mapping->file);
        const char *inside = strstr(path, "/lib/julia/");
        if (inside)
            add_folder(shares, xasprintf("%.*s/share/julia", (int)(inside - path), path));
    }
}

// Whether `path` lies in the share/julia folder of a real installation, which holds no secrets.
// The profile may point at one, but only the disk can make it one.
static bool is_in_julia_installation(const char *path)
{
    const char *inside = strstr(path, "/share/julia/");
    if (!inside)
        return false;
    AUTO_FREE char *base = xasprintf("%.*s/share/julia/base/Base.jl", (int)(inside - path), path);
    const char *rest = inside + strlen("/share/julia/");
    return (text_starts_with(rest, "base/") || text_starts_with(rest, "stdlib/") ||
            text_starts_with(rest, "Compiler/")) &&
           access(base, F_OK) == 0;
}

static void find_allowed(struct source_roots *roots)
{
    vec_for_each (folder, &roots->given)
        add_folder(&roots->allowed, xstrdup(*folder));
    vec_for_each (depot, &roots->depots) {
        add_folder(&roots->allowed, xasprintf("%s/packages", *depot));
        add_folder(&roots->allowed, xasprintf("%s/dev", *depot));
    }
    add_folder(&roots->allowed, xstrdup("/usr/include"));
    add_folder(&roots->allowed, xstrdup("/usr/src"));
    AUTO_FREE char *working = realpath(".", NULL);
    if (working && !text_equal(working, "/"))
        add_folder(&roots->allowed, xstrdup(working));
}

void source_roots_init(struct source_roots *roots, const struct profile *profile,
                       const struct source_options *options)
{
    *roots = (struct source_roots){ .restricted = options->restricted };
    for (size_t i = 0; i < options->path_count; i++)
        split_path_list(options->paths[i], &roots->given);
    if (profile) {
        find_depots(roots);
        find_profiled_julias(profile, &roots->julia_shares);
        find_installed_julias(roots, &roots->julia_shares);
    }
    if (roots->restricted)
        find_allowed(roots);
}

void source_roots_deinit(struct source_roots *roots)
{
    string_vec_free(&roots->given);
    string_vec_free(&roots->julia_shares);
    string_vec_free(&roots->depots);
    string_vec_free(&roots->allowed);
}

void source_roots_candidates(const struct source_roots *roots, const char *file, string_vec *paths)
{
    for (const char *tail = file; tail; tail = strchr(tail + 1, '/'))
        vec_for_each (folder, &roots->given)
            vec_push(paths, xasprintf("%s/%s", *folder, tail + (*tail == '/')));
    vec_push(paths, xstrdup(file));

    // These two carry their version in their path, so a copy elsewhere is the same text.
    const char *stdlib = strstr(file, "/stdlib/v"), *package = strstr(file, "/packages/");
    vec_for_each (share, &roots->julia_shares) {
        if (stdlib)
            vec_push(paths, xasprintf("%s%s", *share, stdlib));
        else if (file[0] != '/' && text_ends_with(file, ".jl"))
            vec_push(paths, xasprintf("%s/base/%s", *share, file));
    }
    vec_for_each (depot, &roots->depots)
        if (package)
            vec_push(paths, xasprintf("%s%s", *depot, package));
}

static bool has_source_extension(const char *path)
{
    static const char *const extensions[] = {
        "jl",  "c",   "h",   "cc",   "cpp", "cxx", "c++", "hh",  "hpp", "hxx", "tcc", "inl",
        "ipp", "inc", "def", "cu",   "cuh", "f",   "for", "f77", "f90", "f95", "f03", "f08",
        "rs",  "go",  "zig", "chpl", "d",   "s",   "asm", "js",  "mjs", "cjs", "ts",  "py",
    };
    const char *dot = strrchr(path_basename(path), '.');
    for (size_t i = 0; dot && i < ARRAY_LEN(extensions); i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return text_starts_with(path, "/usr/include/"); // C++ headers have none
}

static bool is_allowed(const struct source_roots *roots, const char *real)
{
    if (!has_source_extension(real))
        return false;
    vec_for_each (folder, &roots->allowed) {
        size_t length = text_equal(*folder, "/") ? 0 : strlen(*folder);
        if (strncmp(real, *folder, length) == 0 && real[length] == '/' &&
            !strstr(real + length, "/."))
            return true;
    }
    return is_in_julia_installation(real);
}

int source_roots_open(const struct source_roots *roots, const char *path)
{
    if (!roots->restricted)
        return open_regular_file(path);
    AUTO_FREE char *real = realpath(path, NULL);
    int fd = real && is_allowed(roots, real) ? open_regular_file(real) : -1;
    if (fd < 0)
        return -1;
    // A link may have been swapped in since the check.
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    AUTO_FREE char *opened = realpath(link, NULL);
    if (opened && text_equal(opened, real))
        return fd;
    close(fd);
    return -1;
}
