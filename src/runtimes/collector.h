// A garbage collector whose objects `--heap` samples, through the function with which the runtime
// reports them to its own allocation profiler. This is what the recorder must know to plan the
// patches; the agent's half is behind agent/heap/collector.h.
#pragma once

#include "runtimes/holders.h"

enum collector_symbol {
    COLLECTOR_REPORT,     // function: told of each object, as (address, size, type), while enabled
    COLLECTOR_START,      // function: starts the runtime's own profiler
    COLLECTOR_STOP,       // function: stops it
    COLLECTOR_ENABLED,    // int: makes the runtime call the first
    COLLECTOR_TYPE_TABLE, // the types whose tag is an index
    COLLECTOR_POOL,       // function: the one caller that reports sizes already rounded
    COLLECTOR_SWEEP,      // function: called once in each collection, between mark and sweep
    COLLECTOR_CALLBACKS,  // the list of functions to call after a collection
    COLLECTOR_SYMBOLS
};

struct collector {
    const char *library; // how the name of the file that holds it begins
    // The names that each has had, the preferred first, and then NULL.
    const char *const *symbols[COLLECTOR_SYMBOLS];
    // By the library's file name. 0 for a version that the agent does not know.
    uint64_t (*version)(const char *library);
    // Whether a frame of this name lies between the program's code and the hook.
    bool (*is_allocator)(const char *name);

    // Whether find_holders needs this module.
    bool (*is_library)(const struct module *module);
    void (*find_holders)(struct holder_search *search);

    const char *objects; // what people call them

    // Texts for people. The first is a clause, which the caller frees.
    char *(*describe_unknown)(const char *library);
    const char *only_objects;  // a clause: why an attached process shows nothing else
    const char *attached_note; // a sentence: what the in-use metrics then leave out
};

// The agent has code for one collector.
const struct collector *runtimes_collector(void);
