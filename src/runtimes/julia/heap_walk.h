// Follows references through a running Julia's heap, from one root at a time, and visits each
// object once. It stops at modules, methods and tasks, which are roots of their own.
//
// A read from another process costs far more than a cache miss. So objects are visited in large
// batches, each in the order of addresses, and a page is read once for all of a batch that it has.
#pragma once

#include "runtimes/holders.h"
#include "runtimes/julia/cached_memory.h"
#include "runtimes/julia/shapes.h"

// Items of an array whose references are still to be followed.
struct item_range {
    uint64_t address, count;
    uint32_t item_size;
    const struct shape *shape;
};

struct heap_walk {
    struct holder_search *search;
    struct cached_memory *cache;
    struct shapes shapes;
    uint64_t image_start, image_size; // of the system image's objects
    int64_t cpu_deadline_ns;
    int64_t deadline_ns; // by the clock, or 0; it holds only after that many steps
    uint64_t steps_before_deadline;

    // What it has met, for its owner to take.
    u64_vec modules, methods, tasks;
    u32_vec reached; // indices of the search's objects

    bool has_stopped; // out of time or memory, or cancelled
    u64_vec pending, batch;
    VEC(struct item_range) ranges;
    struct u64_map sought;  // an address to 1 + an index of the search's objects
    struct u64_map regions; // the number of a region of addresses to its bits, set when visited
    uint64_t last_region, *last_bits;
    uint64_t steps;
};

// The reader must read through the cache.
void heap_walk_init(struct heap_walk *walk, struct holder_search *search,
                    struct cached_memory *cache, struct julia_reader *reader);
void heap_walk_deinit(struct heap_walk *walk);

static inline bool heap_walk_is_in_image(const struct heap_walk *walk, uint64_t value)
{
    return value - walk->image_start < walk->image_size;
}

// Any number may be given as a value.
void heap_walk_add(struct heap_walk *walk, uint64_t value);
// Adds the fields of a task.
void heap_walk_enter(struct heap_walk *walk, uint64_t task);
// Visits all that the added values lead to.
void heap_walk_run(struct heap_walk *walk);
