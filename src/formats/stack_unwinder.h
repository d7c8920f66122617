// With `--call-graph dwarf`, a perf.data has copies of stacks in place of call chains. Unwinding
// them takes the binaries, which readers know nothing of, so the caller of a read supplies this.
#pragma once

#include "formats/perf_processes.h"

struct stack_copy {
    uint32_t pid;
    uint64_t register_mask; // by perf's numbers
    struct bytes registers; // a word for each bit of that
    struct bytes stack;     // from the stack pointer up
};

enum unwound {
    UNWOUND_WHOLE,
    UNWOUND_PART,
    UNWOUND_FOREIGN // the registers are another architecture's
};

struct stack_unwinder {
    // Appends addresses from the leaf up, each within its instruction. `*state` starts as NULL for
    // each file, and is released at its end.
    enum unwound (*unwind)(const struct stack_unwinder *unwinder, void **state,
                           struct perf_processes *processes, const struct stack_copy *copy,
                           u64_vec *addresses);
    void (*release)(void *state);
};
