// A file's bytes in memory, safe to read even when someone truncates the file meanwhile: the lost
// part then reads as zeros. It holds no descriptor.
#pragma once

#include "os/file.h"

struct mapped_file {
    uint8_t *data; // followed by at least one zero byte
    size_t size;
    struct guard *guard; // NULL when `data` is a copy on the heap
    struct file_info info;
};

// Fails with `errno` set, and for anything but a regular file.
bool mapped_file_init(struct mapped_file *file, int fd);
void mapped_file_init_copy(struct mapped_file *file, struct bytes bytes);
void mapped_file_deinit(struct mapped_file *file);

// A read makes far more of a file resident than it needs. Once that has grown by `allowance` bytes,
// this gives back the pages of every mapped file. Their bytes stay readable, on any thread.
void mapped_files_trim(size_t allowance);

// Whether the bytes are no longer those that were opened, because the file was rewritten in place.
bool mapped_file_changed(const struct mapped_file *file, const char *path);

// Opens a path for reading without blocking. -1 unless it is a regular file.
int open_regular_file(const char *path);
