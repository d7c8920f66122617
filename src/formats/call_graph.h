// Makes stacks from a call graph, which says only what each call cost in all.
//
// A function's cost flows out through its own lines and its calls. What comes in by one path is
// shared among those in their proportions, as gprof does. So each line's own cost is exact, and so
// is that of each call outside a cycle. A longer path is an estimate.
#pragma once

#include "profile/profile.h"

// A line of a function, or a call that it makes there. Functions are numbered from 1.
struct outlet {
    uint32_t function, location;
    uint32_t callee; // 0 for the line's own cost
    int64_t cost;    // not negative; all together must fit
};

// Adds the samples of one metric. It reorders and changes the outlets.
bool call_graph_add_stacks(struct profile *profile, uint32_t metric, struct outlet *outlets,
                           size_t count, size_t function_count, struct error *error);
