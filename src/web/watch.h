// A profile that follows its files as they grow or are replaced. A hash of the files' sizes and
// times, their signature, tells when to read them again. The caller owns the profile.
#pragma once

#include "load/load.h"

struct watch {
    char *const *paths; // borrowed, as are the options' texts
    size_t path_count;
    struct load_options options;

    struct profile *profile; // the last good one, or NULL
    struct error problem;    // why the files as they are now cannot be read, or ""
    uint64_t signature;
    int64_t rest_until_ns;
};

// Reads the files if they changed. Returns a profile to take the place of `watch->profile`, or
// NULL. Reading takes at most a fifth of the time, however fast a large file changes.
struct profile *watch_poll(struct watch *watch);
