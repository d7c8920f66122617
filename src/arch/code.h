// What machine code says about calls and references. These functions only read the bytes that they
// are given, which may be anything. All addresses are link-time ones.
#pragma once

#include "base/memory.h"

struct section {
    struct bytes bytes; // empty when absent
    uint64_t address;
};

// The executable parts of one file or JIT object.
struct code_sections {
    const struct section *items;
    size_t count;
};

// The code from `address` to the end of its section; no bytes outside the code.
static inline struct bytes code_at(struct code_sections sections, uint64_t address)
{
    for (size_t i = 0; i < sections.count; i++) {
        const struct section *section = &sections.items[i];
        uint64_t offset = address - section->address;
        if (offset < section->bytes.size)
            return (struct bytes){ section->bytes.data + offset, section->bytes.size - offset };
    }
    return (struct bytes){ 0 };
}

enum call_kind {
    CALL_UNSEEN,       // the code is not available
    CALL_NONE,         // so this is no return address
    CALL_INDIRECT,     // to anywhere
    CALL_THROUGH_SLOT, // to the address stored at the target, as through a PLT stub
    CALL_DIRECT,
};

// How the instruction before a return address made its call. The last two kinds set `*target`.
enum call_kind code_call_before(struct code_sections sections, uint64_t address, uint64_t *target);

// The same for an unconditional jump that ends at `address`, as a tail call is.
enum call_kind code_jump_before(struct code_sections sections, uint64_t address, uint64_t *target);

// Whether `to` comes soon after `from`, with no return between them: so in the same function.
bool code_runs_straight_to(struct code_sections sections, uint64_t from, uint64_t to);

// Whether this is where a `makecontext` function returns to.
bool code_ends_context(struct code_sections sections, uint64_t address);

// Whether this ends the thread at once, as musl's `clone` does when the thread's function returns.
bool code_ends_thread(struct bytes code);

// Whether anything in `code` may jump to `function` or take its address. Calls do not count.
bool code_may_refer_to(struct section code, uint64_t function);

// Whether the instruction is in a loop that pauses the CPU, and so waits for another thread. Unless
// `may_work`, the loop must do nothing but read, or the instruction must directly follow the pause,
// where the samples of that land. With `may_work`, a loop that polls one word counts too.
bool code_spins_at(struct code_sections sections, uint64_t address, bool may_work);
