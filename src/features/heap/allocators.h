// Finds, by its symbols, the functions of an ELF file that the agent is to redirect: allocators,
// the loader's hook for debuggers, and a garbage collector's.
#pragma once

#include "protocol/heap.h"

// A function to redirect. Its address is a link-time one.
struct heap_target {
    uint64_t address;
    enum heap_handler handler;
    enum gate gate;
    struct heap_signature signature;
    struct movable_entry entry;
};

struct heap_targets {
    VEC(struct heap_target) functions;
    struct heap_collector collector; // at link-time addresses
    uint64_t sanitizer_installer;    // see heap_plan; also a link-time address
    char *problem;                   // what will be missing, as a clause; or NULL
};

// A file that is not ELF has no targets. `name` is the file's, without its folder.
void heap_targets_find(struct heap_targets *targets, int fd, const char *name);
void heap_targets_deinit(struct heap_targets *targets);
