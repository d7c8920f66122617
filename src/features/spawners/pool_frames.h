// Reads from one stack what its thread does in a thread pool. The outermost frame is on the left:
//
//     a worker   libc  libc  pool  pool | body  callee ...
//     a master   main  solve | pool  pool | body  callee ...
//                caller ---->|            |<---- the functions
//
// Distributions strip these libraries, so frames are told by their file, and never by a name.
#pragma once

#include "runtimes/pools.h"
#include "symbols/module.h"
#include "unwind/walk.h"

enum {
    MOST_POOL_FUNCTIONS = 16
};

struct pool_library {
    const struct module *module;
    enum pool_kind kind;
};

// One run of a pool's frames, and what it called.
struct pool_call {
    size_t entry;   // the index of its outermost frame
    bool is_worker; // it is the thread's own function
    size_t count;
    uint64_t functions[MOST_POOL_FUNCTIONS]; // the outermost first; none while the thread waits
};

bool pool_began_thread(const struct trace *trace, struct pool_library pool);

// Finds the outermost run among the frames before index `*limit`, and moves that past the run.
bool pool_next_call(const struct trace *trace, struct pool_library pool, size_t *limit,
                    struct pool_call *call);
