// Walks a stack: registers and stack bytes in, sites out. It does no I/O of its own, and learns of
// the process only through a `struct walk_target`. One thread owns a target and the code behind it.
//
// Each step looks up the site of the program counter, and applies its rule:
//
//     high address   | caller's frame  |
//                    +-----------------+ <- CFA = a register + cfa_offset: the caller's sp
//                    | return address  |    at CFA + return_offset: the caller's pc
//                    | saved registers |    at CFA + 8 * slots[i]
//                    | locals          |
//     low address    +-----------------+ <- sp
//
// A step counts only if it moves up the stack and lands just after a call instruction.
//
// With a link register, the innermost frame may have its return address there, and no size at all.
#pragma once

#include "unwind/sample_labels.h"
#include "unwind/site.h"
#include "unwind/spawner_link.h"

enum {
    WALK_MAX_DEPTH = 1 << 17,
    RECENT_RETURN_BITS = 10
};

// Code at runtime addresses from `start` up to `limit`.
struct code_range {
    uint64_t start, limit;
    uint64_t bias; // runtime address minus link-time address
    struct unwind_code *code;
};

// The process whose stack is walked.
struct walk_target {
    // Fails when nothing executable is there. The range may be narrower than the code.
    bool (*find_code)(struct walk_target *target, uint64_t address, struct code_range *range);
    // Reads its memory as it is now, and returns how many bytes it got.
    size_t (*read)(struct walk_target *target, uint64_t address, void *out, size_t size);

    // Return addresses seen lately, in code that stays put until walk_target_forget.
    struct recent_return {
        uint64_t address;
        struct site *site;
    } recent[1 << RECENT_RETURN_BITS];
};

// Call it when the target's mappings change.
static inline void walk_target_forget(struct walk_target *target)
{
    memset(target->recent, 0, sizeof target->recent);
}

struct stack_frame {
    struct site *site;
    uint64_t sp;
};

enum walk_end {
    WALK_WHOLE,  // it reached a true root
    WALK_BEYOND, // the next frame lies outside the stack view
    WALK_BROKEN,
};

// `{0}` is an empty trace. Free it with vec_free on `frames`.
struct trace {
    VEC(struct stack_frame) frames; // the innermost first
    enum walk_end end;
    bool is_spliced;            // its outer frames were inferred, and not copied: see deep.h
    struct registers outermost; // the last frame's registers
    struct sample_labels labels;
    struct spawner_link spawner;
};

void walk_stack(struct walk_target *target, const struct registers *registers,
                struct stack_view *stack, struct trace *trace);
// Goes on from the trace's last frame, with other memory or with more of its registers known.
void walk_on(struct walk_target *target, struct stack_view *stack, struct trace *trace);
// The stack pointer of the last frame's caller, where the registers and `stack` are enough.
bool walk_next_sp(const struct trace *trace, struct stack_view *stack, uint64_t *sp);

// Reads the return address that leads from `callee` to the frame after it, which must exist.
bool frame_return_address(const struct stack_frame *callee, struct stack_view *stack,
                          uint64_t *address);
