// The list of mapped files that ends a jemalloc or gperftools profile, and stacks of addresses in
// it.
#pragma once

#include "profile/profile.h"

struct mapped_range {
    uint64_t start, limit;
    uint32_t mapping;
};

struct memory_map {
    struct profile *profile;
    VEC(struct mapped_range) ranges; // by address
    struct u64_map locations;
};

// Adds the executable mappings in `text` to the profile, the main program's first.
void memory_map_init(struct memory_map *map, struct profile *profile, struct bytes text);
void memory_map_deinit(struct memory_map *map);
// Makes the address stand for a location that has names already.
void memory_map_name(struct memory_map *map, uint64_t address, const struct line *lines,
                     size_t count);
// The stack of these addresses, which start at the leaf.
uint32_t memory_map_stack(struct memory_map *map, const u64_vec *addresses);
