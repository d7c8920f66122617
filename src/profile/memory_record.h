// What a process's resident memory was made of at one moment.
#pragma once

#include <stdint.h>

// The numbers of both are in the file.
enum memory_part {
    MEMORY_GC_LIVE = 0,
    MEMORY_GC_YOUNG = 1,   // no collection or search has judged it
    MEMORY_GC_GARBAGE = 2, // with the collector's free pages
    MEMORY_MALLOC = 3,
    MEMORY_MALLOC_OVERHEAD = 4,
    MEMORY_JIT = 5,
    MEMORY_STACKS = 6,
    MEMORY_FILES = 7,
    MEMORY_ANONYMOUS = 8,
    MEMORY_PROFILER = 9,
    MEMORY_PART_COUNT
};

enum memory_moment {
    MEMORY_AT_PEAK = 0,
    MEMORY_AT_END = 1,
    // Of all processes together, with each shared page divided among its users. It has no labels.
    MEMORY_AT_TREE_PEAK = 2,
    MEMORY_MOMENT_COUNT
};

// In bytes. None is negative, and the parts add up to at most `resident`: the rest is unexplained.
struct memory_record {
    uint32_t label_set; // as in its process_record
    uint32_t moment;
    int64_t time_ns;
    int64_t resident;
    int64_t parts[MEMORY_PART_COUNT]; // all 0 without --heap
};

#define MEMORY_MOST_BYTES (INT64_C(1) << 56)

static inline int64_t memory_explained(const int64_t parts[MEMORY_PART_COUNT])
{
    int64_t sum = 0;
    for (int part = 0; part < MEMORY_PART_COUNT; part++)
        sum += parts[part];
    return sum;
}
