// Whole-file reading and complete writing. On failure these return false and leave `errno` set.
#pragma once

#include "base/buffer.h"

#include <unistd.h>

// For a local descriptor, which may be -1.
#define AUTO_CLOSE CLEANUP(close_pointee)
void close_pointee(const int *fd);

// These append to `out`, and fail with EFBIG past `limit` bytes.
bool file_read_fd(int fd, size_t limit, buffer *out);
bool file_read(const char *path, size_t limit, buffer *out);

bool file_write_fd(int fd, const void *data, size_t size);

// The file that `execvp` would run, or NULL. The caller frees it.
char *file_find_program(const char *name);
