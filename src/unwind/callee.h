// Checks a step of a walk against the call instruction that the return address follows.
#pragma once

#include "unwind/walk.h"

enum callee_match {
    CALLEE_IMPOSSIBLE,
    CALLEE_POSSIBLE,
    CALLEE_CERTAIN
};

// Whether the call that returns to `return_address` led to `callee`, which is at `pc`.
enum callee_match match_callee(struct walk_target *target, const struct site *caller,
                               uint64_t return_address, const struct site *callee, uint64_t pc);
