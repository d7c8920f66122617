// The heap's part of the agent's protocol.
//
// The agent redirects the first instruction of each allocator function to a small stub. The
// recorder finds those functions in the symbol table and computes the stubs (arch/entry_patch.h
// draws one); the agent puts them in place.
#pragma once

#include "arch/entry_patch.h"
#include "protocol/agent.h"

enum {
    HEAP_MAX_HOOKS = 192, // in one file
    HEAP_FILTER_SHIFT = 4,
    HEAP_FILTER_SIZE = 1 << 18,
    HEAP_OBJECT_EXTRA = 8, // added to an object's size for the countdown, as some are reported as 0
    HEAP_NO_ARGUMENT = 5,
    HEAP_COLLECTOR_HOOKS = 4,
};

// Each is a function of the agent's. It takes the hooked function's first five arguments, and then
// the `struct heap_hook`.
enum heap_handler {
    HANDLE_ALLOCATE,
    HANDLE_FREE,
    HANDLE_LOADER,           // the dynamic loader changed its list of libraries
    HANDLE_COLLECTOR_OBJECT, // a garbage collector reports a new object
    HANDLE_COLLECTOR_START,  // of the runtime's own allocation profiler
    HANDLE_COLLECTOR_STOP,
    HANDLE_COLLECTOR_SWEEP, // it has marked what it keeps
    HANDLER_COUNT
};

enum heap_result {
    RESULT_POINTER,
    RESULT_STATUS, // 0 for success, with the pointer stored through the first argument
    RESULT_SIZE    // of a block that was resized in place
};

// Which argument is what.
struct heap_signature {
    uint8_t size, count, block;
    uint8_t result;
};

// Lies at the start of its stub.
struct heap_hook {
    struct stub_header stub;
    struct heap_signature signature;
};

_Static_assert(sizeof(struct heap_signature) <= STUB_DATA_SIZE, "a stub has room for a signature");

// Comes with a descriptor of the file. The first request has no `stubs` and learns how many there
// will be; the agent then finds room near the file's code, and asks again.
struct heap_plan_request {
    struct agent_request request;
    uint64_t bias, stubs;
    uint64_t handlers[HANDLER_COUNT];
    uint64_t filter; // a byte for each group of addresses; 0 when none is a sampled block
    uint64_t collector_forwards; // a byte, set while the runtime's own profiler wants every call
    int32_t countdown, object_countdown; // offsets from the thread pointer
    uint64_t has_shadow_stack;
};

// A garbage collector's library, as src/runtimes/collector.h describes it; all 0 for any other
// file. Its plan has HEAP_COLLECTOR_HOOKS patches.
struct heap_collector {
    uint64_t enabled;                // the int that makes it report each object
    uint64_t type_table;             // the types whose tag is an index
    uint64_t pool_start, pool_limit; // the function that reports sizes already rounded
    uint64_t callbacks;              // its list of functions to call after a collection
    uint64_t version;
};

struct heap_plan {
    uint32_t count;
    struct heap_collector collector;
    // A sanitizer records the callers of its allocator, so a stub would show in its reports. Such a
    // file gets no patch. This is then its __sanitizer_install_malloc_and_free_hooks; else 0.
    uint64_t sanitizer_installer;
    char problem[512]; // what will not be seen, and why
    struct entry_patch patches[];
};

// What follows are the payloads of the agent's records.

struct heap_stub_origin {
    struct stub_origin origin;
};

enum heap_coverage {
    COVERS_NATIVE = 1,
    COVERS_COLLECTOR = 2
};

struct heap_start {
    uint64_t coverage;
};

enum heap_flag {
    HEAP_HELD = 1,        // its free will be reported
    HEAP_AWAITS_TYPE = 2, // a heap_type will follow, unless the thread allocates no more
    HEAP_COLLECTED = 4,   // a garbage collector frees it, some time after its last use
    HEAP_POOLED = 8       // it lies in the collector's own pages, and not in a block of malloc's
};

struct heap_allocation {
    uint64_t id; // distinct within the process
    uint64_t size;
    uint64_t tested_size; // what its chance of being sampled depended on
    uint64_t flags;
    uint64_t address;
};

struct heap_free {
    uint64_t id;
};

// A garbage collection has ended, and its frees have been reported.
struct heap_collection {
    uint64_t last_id; // of the samples that it could have freed
};

// The type's name follows.
struct heap_type {
    uint64_t id;
    uint64_t size; // as the collector counts it; 0 to keep the allocation's
};
