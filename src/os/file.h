// Opening, reading and writing files. On failure these return false or -1, and leave `errno` set.
#pragma once

#include "base/buffer.h"

#include <unistd.h>

// For a local descriptor, which may be -1.
#define AUTO_CLOSE CLEANUP(close_pointee)
void close_pointee(const int *fd);

// For reading bytes as they are, where "-" is standard input. No child inherits the descriptor.
int file_open_input(const char *path);

// What `stat` tells on Linux, but not everywhere. Links are followed.
struct file_info {
    bool is_regular, is_folder;
    uint64_t device, inode; // together they identify the file
    uint64_t size;
    int64_t modified_ns; // of the content, since 1970
    int64_t changed_ns;  // of the content or its attributes; a program cannot set it back
};

bool file_get_info(const char *path, struct file_info *info);
bool file_get_info_fd(int fd, struct file_info *info);

// These append to `out`, and fail with EFBIG past `limit` bytes.
bool file_read_fd(int fd, size_t limit, buffer *out);
bool file_read(const char *path, size_t limit, buffer *out);

bool file_write_fd(int fd, const void *data, size_t size);

// The file that `execvp` would run, or NULL. The caller frees it.
char *file_find_program(const char *name);
