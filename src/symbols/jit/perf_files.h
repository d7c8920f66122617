// Follows the two files in which JITs describe their code to perf, as they grow.
#pragma once

#include "base/buffer.h"
#include "symbols/jit/index.h"
#include "symbols/jit/store.h"

struct jit_file {
    int fd; // -1 when there is no file
    char *path;
    buffer unread;     // the start of a record or line whose end has not been written yet
    buffer line_table; // a jitdump's, for its next function
    bool has_header, has_foreign_clock;
    struct jit_index index;
};

void jit_file_init(struct jit_file *file);
void jit_file_deinit(struct jit_file *file);

// Each opens the file, if it is there and is this process's.
void jitdump_open(struct jit_file *file, struct jit_store *store, uint32_t pid, const char *path);
void perf_map_open(struct jit_file *file, struct jit_store *store, uint32_t pid, int64_t start_ns);

// Both add to the file's index, and return whether it grew. What has no time counts from
// `since_ns`.
bool jitdump_poll(struct jit_file *file, struct jit_store *store, int64_t since_ns);
bool perf_map_poll(struct jit_file *file, struct jit_store *store, int64_t since_ns);
