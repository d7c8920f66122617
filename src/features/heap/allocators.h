// Finds the allocators in an ELF file, and makes the stubs that the agent redirects them to.
#pragma once

#include "base/buffer.h"
#include "protocol/heap.h"

// What a stub tests before it troubles its handler.
enum heap_gate {
    GATE_NONE,
    GATE_COUNTDOWN, // for an allocator that takes its size first, and calls no other
    GATE_FILTER,    // for a free
    GATE_JULIA
};

enum {
    HEAP_TARGET_CODE = 200
};

// A function to redirect. Its address is a link-time one.
struct heap_target {
    uint64_t address;
    uint8_t handler, gate;
    struct heap_signature signature;
    uint8_t kept;                   // leading bytes that stay in place: an endbr64
    uint8_t movable;                // how much of the rest may run from the stub
    uint8_t code[HEAP_TARGET_CODE]; // the rest
};

struct heap_targets {
    VEC(struct heap_target) functions;
    struct heap_julia julia;
    char *problem; // or NULL
};

// A file that is not ELF has no targets. `name` is for messages.
void heap_targets_find(struct heap_targets *targets, int fd, const char *name);
void heap_targets_deinit(struct heap_targets *targets);

// Fills in `kept`, `movable` and `code`. `code` runs from the function's start to the end of its
// section, and `size` is its symbol's. False when its start cannot be moved.
bool heap_target_examine(struct heap_target *target, struct bytes code, uint64_t size);
// Lets the stub run on to the function's first call or return, which saves the jump back. Not for
// unknown code, which may depend on where it runs, as restartable sequences do.
void heap_target_lengthen(struct heap_target *target);
// A compiler that sees all the code which a function runs, as GCC does with -fipa-ra, lets its
// callers keep values in scratch registers and leave the stack unaligned. No hook is safe there.
bool heap_callers_may_keep_registers(struct bytes section, size_t start);
// Appends the addresses outside a function that it calls or jumps to directly.
void heap_list_callees(uint64_t address, struct bytes body, u64_vec *callees);
// False when `stub` is too far away.
bool heap_target_patch(const struct heap_target *target, const struct heap_plan_request *request,
                       uint64_t stub, struct heap_patch *patch);
// For a thread at `ip` within the stub, the address at which it would have the same stack.
uint64_t heap_stub_original_ip(const struct heap_stub_origin *origin, uint64_t ip);

// Answers REQUEST_HEAP_PLAN, and reads each file once. One thread uses it.
struct heap_planner;
struct heap_planner *heap_planner_create(void);
void heap_planner_destroy(struct heap_planner *planner);
void heap_planner_answer(void *planner, uint32_t pid, struct bytes message, int fd, buffer *reply);
