// Sorts samples into kinds of cost.
#pragma once

#include "profile/profile.h"

// What a sample's time went to. Unlike its category, this gives kernel time to its cause.
enum cost {
    COST_COMPUTING = 1 << 0,
    COST_DISPATCH = 1 << 1,
    COST_RUNTIME = 1 << 2,
    COST_ALLOCATION = 1 << 3,
    COST_COLLECTION = 1 << 4,
    COST_FORCED_COLLECTION = 1 << 5,
    COST_COMPILATION = 1 << 6, // with parsing and loading
    COST_PAGE_FAULT = 1 << 7,
    COST_MAPPING = 1 << 8, // getting memory from the kernel, and giving it back
    COST_SYSTEM_CALL = 1 << 9,
    COST_COMMUNICATION = 1 << 10,
    COST_LOCK = 1 << 11, // spinning, in the kernel or blocked
    COST_SPIN = 1 << 12,
    COST_PUT = 1 << 13,
    COST_TAKE = 1 << 14,
    COST_JOIN = 1 << 15, // waiting for other tasks, threads or processes to end
    COST_CONDITION = 1 << 16,
    COST_NO_CPU = 1 << 17,
    COST_BLOCKED = 1 << 18, // in any other wait
    COST_OTHER = 1 << 19,

    // The program's own work, which another thread could do as well.
    COSTS_OF_WORK = COST_COMPUTING | COST_DISPATCH | COST_RUNTIME | COST_ALLOCATION |
                    COST_PAGE_FAULT | COST_MAPPING | COST_SYSTEM_CALL,
    ALL_COSTS = (COST_OTHER << 1) - 1,
};

enum cost cost_by_labels(const struct profile *profile, uint32_t set);
// Corrects that by the `enum trait`s of the library code that the sample was in.
enum cost cost_by_traits(enum cost cost, unsigned traits);

// The set's label with that key, or one that is all 0.
const struct label *label_or_empty(const struct profile *profile, uint32_t set, const char *key);
