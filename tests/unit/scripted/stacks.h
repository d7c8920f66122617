// Real stacks of the test program, captured once, for scripts to replay as samples. Every function
// that a test asserts on is named at_*.
#pragma once

#include "capture/event.h"

enum captured_stack {
    STACK_ALPHA,       // at_outer;at_alpha
    STACK_BETA,        // at_outer;at_beta
    STACK_SPINNING,    // at_outer, in a function that an OpenMP runtime spins in
    STACK_DEEP_LEFT,   // at_left, a long recursion, at_alpha
    STACK_DEEP_RIGHT,  // the same frames at the same addresses, but under at_right
    STACK_DEEP_DETOUR, // as STACK_DEEP_LEFT, but by another call early in the recursion
    STACK_COUNT
};

// Call it first, from `main`, with its `argv`: every frame lies below that.
void stacks_capture(char **argv);
// With all of its stack.
const struct snapshot *stacks_get(enum captured_stack which);
// Makes the registers of that stack those of a thread which is back from a system call.
void stacks_return_from_call(enum captured_stack which, struct registers *registers);
