// The heap's part of the agent's protocol.
//
// The agent redirects the first instruction of each allocator function to a small stub. The
// recorder finds those functions in the symbol table and writes the stubs; the agent puts them in
// place.
#pragma once

#include "capture/event.h"
#include "protocol/agent.h"

enum {
    HEAP_STUB_SIZE = 320,
    HEAP_MAX_HOOKS = 192, // in one file
    HEAP_JUMP_SIZE = 5,
    HEAP_FILTER_SHIFT = 4,
    HEAP_FILTER_SIZE = 1 << 18,
    HEAP_JULIA_EXTRA = 8, // added to a size before the countdown, since some are reported as 0
    HEAP_NO_ARGUMENT = 5,
};

// Each is a function of the agent's. It takes the hooked function's first five arguments, and then
// the `struct heap_hook`.
enum heap_handler {
    HANDLE_ALLOCATE,
    HANDLE_FREE,
    HANDLE_LOADER, // the dynamic loader changed its list of libraries
    HANDLE_JULIA_OBJECT,
    HANDLE_JULIA_START, // of Profile.Allocs
    HANDLE_JULIA_STOP,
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
    uint64_t original; // call this to run the function itself
    uint64_t handler;
    struct heap_signature signature;
};

// Where a stub's instructions came from, so that a CPU sample in one can be unwound.
struct heap_stub_origin {
    uint64_t stub, entry;
    // Each starts a run of instructions that are as long as they were. The unused ones are 0.
    struct heap_stub_run {
        uint16_t in_stub, in_entry;
    } runs[16];
};

// Comes with a descriptor of the file. The first request has no `stubs` and learns how many there
// will be; the agent then finds room near the file's code, and asks again.
struct heap_plan_request {
    struct agent_request request;
    uint64_t bias, stubs;
    uint64_t handlers[HANDLER_COUNT];
    uint64_t filter;         // a byte for each group of addresses; 0 when none is a sampled block
    uint64_t julia_forwards; // a byte, set while Profile.Allocs wants every call
    int32_t countdown, julia_countdown; // offsets from the thread pointer
};

// Addresses in libjulia-internal; all 0 for any other file.
struct heap_julia {
    uint64_t enabled;                // the int that makes Julia report each object
    uint64_t small_types;            // the types whose tag is an index
    uint64_t pool_start, pool_limit; // the function that reports sizes already rounded
    uint64_t minor_version;
};

struct heap_plan {
    uint32_t count;
    struct heap_julia julia;
    char problem[512]; // what will not be seen, and why
    struct heap_patch {
        struct heap_stub_origin origin;
        uint8_t before[HEAP_JUMP_SIZE], after[HEAP_JUMP_SIZE];
        uint8_t stub[HEAP_STUB_SIZE];
    } patches[];
};

enum heap_coverage {
    COVERS_NATIVE = 1,
    COVERS_JULIA = 2
};

struct heap_start {
    uint64_t coverage;
};

enum heap_flag {
    HEAP_HELD = 1,       // its free will be reported
    HEAP_AWAITS_TYPE = 2 // a heap_type will follow, unless the thread allocates no more
};

struct heap_allocation {
    uint64_t id; // distinct within the process
    uint64_t size;
    uint64_t tested_size; // what its chance of being sampled depended on
    uint64_t flags;
};

struct heap_free {
    uint64_t id;
};

// The type's name follows.
struct heap_type {
    uint64_t id;
    uint64_t size; // as Julia counts it; 0 to keep the allocation's
};

// In the recorder. The other records' events are only `struct event` and the payload.
struct heap_allocation_event {
    struct event event;
    struct heap_allocation allocation;
    struct snapshot snapshot;
};
