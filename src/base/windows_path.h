// A profile may come from Windows, whichever system reads it. Auger keeps such a path with forward
// slashes, as in "C:/Users/me" or "//host/share", so that the rest knows one separator.
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool path_has_drive(const char *path)
{
    return (path[0] | 0x20) >= 'a' && (path[0] | 0x20) <= 'z' && path[1] == ':' &&
           (path[2] == '/' || path[2] == '\\');
}

// Whether its backslashes are separators. In a name from Linux, they are letters like any other.
static inline bool path_is_of_windows(const char *path)
{
    return path_has_drive(path) || (path[0] == '\\' && path[1] == '\\');
}

static inline bool path_is_absolute(const char *path)
{
    return path[0] == '/' || path_is_of_windows(path);
}

static inline void path_turn_backslashes(char *path)
{
    while ((path = strchr(path, '\\')))
        *path = '/';
}
