// What the rules of `auger explain` ask about a frame, beyond the category of its samples.
#pragma once

#include "profile/profile.h"

// Each holds for a frame and for the library code that it calls.
enum trait {
    TRAIT_ALLOCATES = 1 << 0, // or frees
    TRAIT_COLLECTS = 1 << 1,
    TRAIT_FORCES_COLLECTION = 1 << 2,
    TRAIT_PREPARES_CODE = 1 << 3, // parses, compiles or loads it
    TRAIT_COMMUNICATES = 1 << 4,
    TRAIT_SETS_UP = 1 << 5,   // starts or ends a parallel job
    TRAIT_LOCKS = 1 << 6,     // takes or hands over a mutex; a condition or a barrier is none
    TRAIT_SCHEDULES = 1 << 7, // looks for work
    TRAIT_MAPS_MEMORY = 1 << 8,
    TRAIT_FORKS = 1 << 9,      // starts a parallel loop, and does nothing else until that has ended
    TRAIT_IS_SYSTEM = 1 << 10, // the C library, through which any call reaches the kernel
    TRAIT_EVALUATES = 1 << 11, // runs code that the program made
    TRAIT_IN_PACKAGE = 1 << 12, // of someone else's package, as opposed to the language's basics
    TRAIT_FREES = 1 << 13,      // beside TRAIT_ALLOCATES
    TRAIT_CONSTRUCTS = 1 << 14, // is named as a type is
};

// These take one of a location's lines, or NULL for a location that has none.
unsigned runtimes_traits(const struct profile *profile, uint32_t location, const struct line *line);
// The kind of thread that runs this frame, such as "OpenMP"; or NULL.
const char *runtimes_pool(const struct profile *profile, uint32_t location,
                          const struct line *line);

// What to try in the language of that source file, or NULL if nothing is particular to it. A topic
// is a finding's code, and for some of its forms a colon and a word.
const char *runtimes_advice(const char *file, const char *topic);
