#include "os/path.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_real(const char *path)
{
    return realpath(path, NULL);
}

char *path_of_descriptor(int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path);
    return length < 0 ? NULL : xstrndup(path, (size_t)length);
}

char *path_of_own_program(void)
{
    return path_real("/proc/self/exe");
}

char *path_with_slashes(const char *path)
{
    return xstrdup(path);
}

char *path_of_home(void)
{
    return getenv("HOME") ? xstrdup(getenv("HOME")) : NULL;
}

void path_split_list(const char *list, string_vec *paths)
{
    while (list && *list) {
        size_t length = strcspn(list, ":");
        if (length)
            vec_push(paths, xstrndup(list, length));
        list += length + (list[length] == ':');
    }
}

void path_expand_pattern(const char *pattern, string_vec *paths)
{
    glob_t matches = { 0 };
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            vec_push(paths, xstrdup(matches.gl_pathv[i]));
    globfree(&matches);
}

void path_add_operand(const char *operand, string_vec *paths)
{
    vec_push(paths, xstrdup(operand));
}

bool path_make_folder(const char *path)
{
    return mkdir(path, 0777) == 0;
}

char *path_make_temporary_folder(const char *prefix)
{
    const char *const places[] = { getenv("TMPDIR") ?: "/tmp", "/tmp", "/dev/shm", "." };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        char *path = xasprintf("%s/%sXXXXXX", places[i], prefix);
        if (mkdtemp(path))
            return path;
        free(path);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void path_remove_tree(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
