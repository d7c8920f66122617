// A search of a running process for what keeps its sampled objects reachable: a global or a task.
// It only reads the process, which goes on meanwhile. One thread runs it, and not the tracker's.
#pragma once

#include "base/strtab.h"
#include "capture/target.h"
#include "symbols/module.h"

#include <stdatomic.h>

struct sought_object {
    uint64_t id;
    uint64_t address; // of the object, or of the block of malloc's that has it or its data
    bool is_pooled;   // in the collector's own pages
    str_id holder;    // 0 until it is reached
};

struct runtime_library {
    const struct module *module;
    uint64_t bias;
};

struct holder_search {
    struct process_memory memory;
    VEC(struct runtime_library) libraries;
    VEC(struct sought_object) objects;
    int64_t budget_ns; // of the searching thread's CPU time
    // The process waits for the result, so the budget is cut to the time of a full collection.
    bool is_awaited;
    int64_t awaited_since_ns;
    _Atomic bool is_cancelled;

    struct strtab holders;
    bool is_whole; // no path from a global or a task was left untried
};
