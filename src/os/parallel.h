// Work in a few parts, side by side.
#pragma once

#include <stddef.h>

enum {
    PARALLEL_MOST_PARTS = 8
};

// Into how many parts to divide `amount` of work, when `least` of it is worth a thread.
size_t parallel_parts(size_t amount, size_t least);
// Calls `run` on each of `count` items, and returns when all are done. The caller's thread takes
// the first, and any that gets no thread.
void parallel_each(void *(*run)(void *item), void *items, size_t count, size_t item_size);
