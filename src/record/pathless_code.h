// Finds out what runs in memory that has no file to open, when no JIT has announced it. It may be a
// file's code that was moved to anonymous or huge pages, a library in a memfd, or an image that was
// unpacked into memory. Only the tracker's thread uses this.
#pragma once

#include "record/binaries.h"
#include "unwind/walk.h"

// `{0}` is a new one. It is of one process image.
struct pathless_code {
    VEC(struct code_range) displaced; // files' code that such memory has replaced
    struct u64_map searched;          // the starts of the ranges in which nothing was found
    unsigned failures;
    int64_t next_search_ns;
};

void pathless_code_init_copy(struct pathless_code *copy, const struct pathless_code *original);
void pathless_code_deinit(struct pathless_code *pathless);

// Call these for each new mapping of that kind, and each range of a file's code that it overlaps.
void pathless_code_note_mapping(struct pathless_code *pathless, uint64_t start);
void pathless_code_note_displaced(struct pathless_code *pathless, struct code_range range);

// `range` is the mapping around `address`. On success it becomes the code that is there.
bool pathless_code_identify(struct pathless_code *pathless, struct binaries *binaries,
                            struct process_memory memory, uint64_t address,
                            struct code_range *range);
