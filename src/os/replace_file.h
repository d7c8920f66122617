// Replaces a file in one step, so that readers see the old content or the new, and a failure
// keeps the old. On failure these leave `errno` set.
#pragma once

#include "base/memory.h"

// Whether replace_file could work. It leaves nothing behind.
bool replace_file_check(const char *path);

// Follows a symbolic link, and writes straight into a device or pipe. Returns a descriptor open
// at the end of the new content, which the caller closes, or -1.
int replace_file(const char *path, struct bytes content);

// The file that replace_file would replace or make. The caller frees it.
char *replace_file_target(const char *path);

// Whether `path` is a device, pipe or the like, whose content cannot be replaced later.
bool path_is_stream(const char *path);
