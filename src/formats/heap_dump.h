// What is special about jemalloc's and gperftools' heap dumps, beyond their syntax.
#pragma once

#include "profile/profile.h"

// jemalloc names its dumps PREFIX.PID.SEQUENCE.KIND.heap.
struct dump_name {
    size_t process_length; // of the path's start, up to the end of PID
    uint64_t pid, sequence;
};

bool heap_dump_parse_name(const char *path, struct dump_name *name);

// Successive dumps of a process are snapshots of one heap, and must not be added up. This removes
// and frees the paths of all but each process's last dump, and says so in `findings`.
void heap_dump_keep_latest(string_vec *paths, struct profile *findings);

// For a profile that came from dumps, once it is merged and named: gives the allocator's own
// functions their origin, and explains metrics that are empty. Leaves other profiles alone.
void heap_dump_finish(struct profile *profile);
