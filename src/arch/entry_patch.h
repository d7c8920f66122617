// Redirects a function in another process by overwriting its first instructions with a jump.
// This only computes bytes: the agent writes them. Each architecture implements it.
//
//     The function before      and after                 Its stub, within the jump's reach
//
//     +----------------+       +----------------+        +------------------------------------+
//     | landing pad    |       | landing pad    |        | header: `original`, `handler`, and |
//     +----------------+       +----------------+        |         the caller's own data      |
//     | instruction 1  |       | jump to gate --+--+     +------------------------------------+
//     | instruction 2  |       | (left over)    |  |  +->| slow: sixth argument = &header     |
//     +----------------+       +----------------+  |  |  |       jump to the handler ---------+--+
//     | instruction 3  |   +-->| instruction 3  |  |  |  +------------------------------------+  |
//     | ...            |   |   | ...            |  +--|->| gate: a test of a few instructions |  |
//     | return         |   |   | return         |     +--+------ rarely                       |  |
//     +----------------+   |   +----------------+        +------------------------------------+  |
//                          |                             | original: instruction 1, moved     |<-+
//                          |                             |           instruction 2, moved     |
//                          +-------- the way back -------+---------- jump to instruction 3    |
//                                                        +------------------------------------+
//
// Most calls fall through the gate into `original`. The rest reach the handler, a function of the
// agent's, which calls `original` itself and so sees the result. The landing pad, which indirect
// calls need under branch protection, stays where it is. A moved instruction that depends on its
// address is rewritten. The stub pushes no frame, so a thread in it has the stack that it would
// have in the function; `struct stub_origin` says where.
#pragma once

#include "arch/arch.h"
#include "base/vec.h"

enum {
    ENTRY_CODE_SIZE = 200,
    STUB_DATA_SIZE = 8
};

// The start of a function, as far as it may run from a stub.
struct movable_entry {
    uint8_t kept;                  // leading bytes that stay in place: the landing pad
    bool moves_call;               // which returns to where no call was made: see entry_examine
    uint8_t movable;               // how much of the rest may be moved
    uint8_t code[ENTRY_CODE_SIZE]; // the rest
};

// What a stub tests, to decide whether to call its handler.
enum gate {
    GATE_NONE,      // always
    GATE_COUNTDOWN, // when the first argument, taken off the thread's countdown, would use it up
    GATE_FILTER,    // when the filter's byte for the first argument is not 0
    // As GATE_COUNTDOWN for the second argument plus `extra`, and also while the flag is not 0.
    // Otherwise the stub returns, and the function does not run.
    GATE_REPORT,
};

// All addresses are the process's.
struct stub_plan {
    uint64_t function, stub, handler;
    enum gate gate;
    int32_t countdown; // an offset from the thread pointer
    uint64_t filter;   // bytes, indexed by (argument >> filter_shift) & filter_mask
    uint32_t filter_mask;
    uint8_t filter_shift, extra;
    uint64_t flag; // a byte
};

// Lies at the start of its stub, before STUB_DATA_SIZE bytes that the caller may fill.
struct stub_header {
    uint64_t original; // call this to run the function itself
    uint64_t handler;  // takes the function's first five arguments, and then this header
};

// Where a stub's instructions came from, so that a CPU sample in one can be unwound.
struct stub_origin {
    uint64_t stub, entry; // `entry` is where the jump is
    // Each starts a run of instructions that are as long as they were. The unused ones are 0.
    struct stub_run {
        uint16_t in_stub, in_entry;
    } runs[16];
};

struct entry_patch {
    struct stub_origin origin;
    uint8_t before[ARCH_JUMP_SIZE], after[ARCH_JUMP_SIZE]; // at `origin.entry`
    uint8_t stub[ARCH_STUB_SIZE];
};

// `code` runs from the function's start to the end of its section, and `size` is its symbol's.
// False when its start cannot be moved. A moved call pushes its return address by hand, so it
// faults in a process with a shadow stack.
bool entry_examine(struct movable_entry *entry, struct bytes code, uint64_t size);
// Lets the stub run on to the function's first call or return, which saves the jump back. Not for
// unknown code, which may depend on where it runs, as restartable sequences do.
void entry_lengthen(struct movable_entry *entry);
// False when the stub is too far away.
bool entry_make_patch(const struct movable_entry *entry, const struct stub_plan *plan,
                      struct entry_patch *patch);

// A compiler that sees all the code which a function runs, as GCC does with -fipa-ra, lets its
// callers keep values in scratch registers and leave the stack unaligned. No hook is safe there.
bool entry_callers_may_keep_registers(struct bytes section, size_t start);
// Appends the addresses outside a function that it calls or jumps to directly.
void entry_list_callees(uint64_t address, struct bytes body, u64_vec *callees);

// For a thread at `pc` within the stub, the address at which it would have the same stack.
static inline uint64_t stub_original_pc(const struct stub_origin *origin, uint64_t pc)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < ARRAY_LEN(origin->runs) && origin->runs[i].in_stub; i++)
        if (origin->runs[i].in_stub <= pc - origin->stub)
            offset = origin->runs[i].in_entry + (pc - origin->stub - origin->runs[i].in_stub);
    return origin->entry + offset;
}
