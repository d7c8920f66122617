// Reads the arguments of a frame of a trace, wherever its function and those that it called have
// put them. Like the walk, it does no I/O of its own.
#pragma once

#include "unwind/walk.h"

// What is known of the functions that were asked about. `{0}` is a new one. It must not outlive
// their code.
struct argument_cache {
    struct u64_map trails;  // by function and argument
    struct u64_map sources; // by call site and argument
};

void argument_cache_deinit(struct argument_cache *cache);

// A trace as the walk left it, with the thread's state that it began from.
struct sampled_frames {
    const struct trace *trace;
    const struct registers *registers;
    struct stack_view *stack;
};

struct frame_value {
    uint64_t value;
    uint64_t address; // of the word of the stack that held it; 0 for a register of the sample
};

// Argument number `index`, as arch/arguments.h counts, of the call that made the frame. Fails when
// neither the function nor its caller has a copy of it at that point within the stack view. The
// value is only likely: check it.
bool frame_argument(struct argument_cache *cache, struct sampled_frames sampled, size_t frame,
                    unsigned index, struct frame_value *found);
