// Gives samples new stacks, in which some locations are replaced. The old stacks stay in the
// profile, unused.
#pragma once

#include "profile/profile.h"

struct restacker {
    struct profile *profile;
    const struct u64_map *replacements; // location → location, or 0 to remove it
    struct u64_map done;                // stack → stack
    u32_vec path;
};

#define AUTO_RESTACKER CLEANUP(restacker_deinit)
void restacker_deinit(struct restacker *restacker);
uint32_t restack(struct restacker *restacker, uint32_t stack);

// Leaves only the frames of Julia code.
void restack_without_native_frames(struct profile *profile);
// Adds the leaf "Alloc: TYPE" to each sample that has a type.
void restack_with_type_frames(struct profile *profile);
