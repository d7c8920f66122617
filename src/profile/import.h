// The ids that one profile's strings, code, stacks and labels get in another.
#pragma once

#include "profile/profile.h"

// Each vector is indexed by the ids of `from`.
struct import {
    struct profile *into;
    const struct profile *from;
    u32_vec strings, mappings, functions, locations, stacks, label_sets;
    u64_vec mapping_shifts;     // what to add to an address in that mapping
    size_t first_new_label_set; // in `into`
};

// Adds those tables of `from` to `into`, and its machine code with them.
void import_init(struct import *import, struct profile *into, const struct profile *from);
void import_deinit(struct import *import);
