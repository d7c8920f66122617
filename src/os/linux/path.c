#include "os/path.h"

#include <glob.h>
#include <sys/stat.h>

bool path_is_absolute(const char *path)
{
    return path[0] == '/';
}

char *path_real(const char *path)
{
    return realpath(path, NULL);
}

char *path_of_descriptor(int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    return path_real(link);
}

char *path_of_own_program(void)
{
    return path_real("/proc/self/exe");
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

bool path_make_folder(const char *path)
{
    return mkdir(path, 0777) == 0;
}
