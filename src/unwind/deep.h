// Completes stacks that are deeper than their copy.
//
// The outer part is gone by the time it is needed, so two witnesses stand in for it: the thread's
// last whole stack before the sample, and its memory soon after. A witness counts only if it has
// the sample's own outermost frame at the same address. When the two disagree, or have lately, the
// stack stays truncated.
#pragma once

#include "unwind/walk.h"

// What is remembered of one thread. `{0}` is a new one.
struct deep_history {
    struct witness {
        VEC(struct stack_frame) frames;
        int64_t time_ns;
        bool unproven; // nothing tied it to the sample that it was read for
    } before, after;
    unsigned doubt;
    uint64_t fickle_function; // the start of the last one whose callers the witnesses disputed
};

void deep_history_deinit(struct deep_history *history);

// Call this after each walk of the thread's samples, in order of time. `copy` is the view that the
// walk used. A trace that ended with WALK_BEYOND becomes whole if that can be established.
void deep_complete(struct deep_history *history, struct walk_target *target,
                   struct stack_view *copy, int64_t sample_ns, int64_t now_ns, struct trace *trace);

// Walks the stack of a thread that is not running, straight from its memory.
void walk_live_stack(struct walk_target *target, const struct registers *registers,
                     struct trace *trace);

enum callee_match {
    CALLEE_IMPOSSIBLE,
    CALLEE_POSSIBLE,
    CALLEE_CERTAIN
};

// Whether the call that returns to `return_address` led to `callee`, which is at `pc`.
enum callee_match match_callee(struct walk_target *target, const struct site *caller,
                               uint64_t return_address, const struct site *callee, uint64_t pc);
