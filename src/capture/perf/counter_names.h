// The events that perf has a name for on every CPU.
#pragma once

#include "base/memory.h"

// What selects an event in a struct perf_event_attr.
struct counter_code {
    uint32_t type;
    uint64_t config, config1, config2;
    bool exclude_user, exclude_kernel;
};

struct generic_counter {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
    // At the default rate. Code that is heavy in the event then gets a sample or two a millisecond.
    int64_t period;
    bool only_in_kernel; // it counts nothing for a user who may not see the kernel
};

// The last has no name.
extern const struct generic_counter generic_counters[];

// By its name or alias, in any case. NULL if there is none.
const struct generic_counter *generic_counter_find(const char *name);
