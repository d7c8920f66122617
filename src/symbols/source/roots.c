#include "symbols/source/roots.h"

#include "base/text.h"
#include "base/windows_path.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "os/path.h"

#include <unistd.h>

void folders_add_real(string_vec *folders, char *path)
{
    char *real = path_real(path);
    free(path);
    struct file_info info;
    bool is_wanted = real && file_get_info(real, &info) && info.is_folder;
    vec_for_each (known, folders)
        is_wanted = is_wanted && !text_equal(*known, real);
    if (is_wanted)
        vec_push(folders, real);
    else
        free(real);
}

static void find_allowed(struct source_roots *roots)
{
    vec_for_each (folder, &roots->given)
        folders_add_real(&roots->allowed, xstrdup(*folder));
    vec_for_each (folder, &roots->installed.public_folders)
        folders_add_real(&roots->allowed, xstrdup(*folder));
    folders_add_real(&roots->allowed, xstrdup("/usr/include"));
    folders_add_real(&roots->allowed, xstrdup("/usr/src"));
    AUTO_FREE char *working = path_real(".");
    if (working && !text_ends_with(working, "/"))
        folders_add_real(&roots->allowed, xstrdup(working));
}

void source_roots_init(struct source_roots *roots, const struct profile *profile,
                       const struct source_options *options)
{
    *roots =
        (struct source_roots){ .libraries = options->libraries, .restricted = options->restricted };
    for (size_t i = 0; i < options->path_count; i++)
        path_split_list(options->paths[i], &roots->given);
    if (profile && roots->libraries)
        roots->libraries->find_homes(profile, &roots->installed);
    if (roots->restricted)
        find_allowed(roots);
}

void source_roots_deinit(struct source_roots *roots)
{
    string_vec_free(&roots->given);
    vec_for_each (home, &roots->installed.homes)
        free(home->folder);
    vec_free(&roots->installed.homes);
    string_vec_free(&roots->installed.public_folders);
    string_vec_free(&roots->allowed);
}

void source_roots_candidates(const struct source_roots *roots, const char *file, string_vec *paths)
{
    for (const char *tail = file; tail; tail = strchr(tail + 1, '/'))
        vec_for_each (folder, &roots->given)
            vec_push(paths, xasprintf("%s/%s", *folder, tail + (*tail == '/')));
    vec_push(paths, xstrdup(file));
    vec_for_each (home, &roots->installed.homes) {
        const char *tail = home->mark ? strstr(file, home->mark) : NULL;
        if (tail)
            vec_push(paths, xasprintf("%s%s", home->folder, tail));
        else if (!home->mark && !path_is_absolute(file) && text_ends_with(file, home->extension))
            vec_push(paths, xasprintf("%s/%s", home->folder, file));
    }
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
        size_t length = strlen(*folder) - text_ends_with(*folder, "/");
        if (strncmp(real, *folder, length) == 0 && real[length] == '/' &&
            !strstr(real + length, "/."))
            return true;
    }
    return roots->libraries && roots->libraries->is_public(real);
}

int source_roots_open(const struct source_roots *roots, const char *path)
{
    if (!roots->restricted)
        return open_regular_file(path);
    AUTO_FREE char *real = path_real(path);
    int fd = real && is_allowed(roots, real) ? open_regular_file(real) : -1;
    if (fd < 0)
        return -1;
    // A link may have been swapped in since the check.
    AUTO_FREE char *opened = path_of_descriptor(fd);
    if (opened && text_equal(opened, real))
        return fd;
    close(fd);
    return -1;
}
