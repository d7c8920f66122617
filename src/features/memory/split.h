// Splits a process's resident memory into parts, by its mappings and the heap's samples.
//
// The kernel says how much of each mapping is resident. The samples that lie in a mapping say how
// much of that is in use, and whose the rest is: the collector's, an allocator's or nobody's.
#pragma once

#include "capture/target.h"
#include "features/heap/ledger.h"

// Where a process's samples have ever lain. `{0}` is an empty one.
struct territory {
    struct u64_map addresses; // one for each megabyte and kind of sample
};

void territory_add(struct territory *territory, const struct heap_entry *entry);

struct split_request {
    const struct memory_area *areas;
    size_t area_count;
    const struct heap_ledger *ledger; // NULL without --heap, and only the totals are then given
    uint32_t pid;
    const struct territory *territory;
    // A forked child has its parent's blocks of that time too. NULL for any other process.
    const struct territory *parent_territory;
    uint32_t parent_pid;
    int64_t fork_ns;
    // Whether all its blocks could have been sampled. If not, what no sample explains stays so.
    bool is_covered;
};

struct split {
    int64_t resident, parts[MEMORY_PART_COUNT];
    // What the young samples stand for. Of that, parts[MEMORY_GC_YOUNG] is resident.
    int64_t young_bytes;
    int64_t file_bytes; // of `resident`, also without --heap
};

// `shared` counts a shared page only in proportion.
void split_memory(const struct split_request *request, struct split *whole, struct split *shared);
