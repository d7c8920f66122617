// A process's memory, read a page or more at a time and kept, for a search that makes millions of
// small reads. What it gives may be as old as the cache.
#pragma once

#include "capture/target.h"

enum {
    CACHE_PAGE = 4096,
    CACHE_PAGES = 1024
};

struct cached_memory {
    struct target target; // has only `read_memory`
    struct process_memory source;
    uint64_t numbers[CACHE_PAGES]; // of the page in each place; 0 for none
    uint64_t next_number;          // the page after the latest read
    size_t run;                    // how many pages that read
    uint64_t words[CACHE_PAGES][CACHE_PAGE / 8];
};

// The caller frees it.
struct cached_memory *cached_memory_create(struct process_memory source);
bool cached_memory_fetch(struct cached_memory *cache, uint64_t number);

static inline struct process_memory cached_memory_view(struct cached_memory *cache)
{
    return (struct process_memory){ &cache->target, cache->source.tid };
}

// Whether the address can be read.
static inline bool cached_has(struct cached_memory *cache, uint64_t address)
{
    uint64_t number = address / CACHE_PAGE;
    return (number && cache->numbers[number % CACHE_PAGES] == number) ||
           cached_memory_fetch(cache, number);
}

// The word at an address, which is rounded down to one. 0 where it cannot be read.
static inline uint64_t cached_word(struct cached_memory *cache, uint64_t address)
{
    return cached_has(cache, address)
               ? cache->words[address / CACHE_PAGE % CACHE_PAGES][address % CACHE_PAGE / 8]
               : 0;
}
