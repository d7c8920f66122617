// Completes stacks that are deeper than their copy, by splicing on the outer frames of another.
//
// When a sample is unwound, the thread has run on for some milliseconds. Two stacks are known in
// full: the `earlier` one is the thread's last whole stack before the sample, and the `later` one
// is read from its memory now.
//
//                    earlier         sample           later
//     high address   _start          .  .  .  .       _start       |
//                    main            .  not   .       main         | the tail
//                    solve           . copied .       solve        |
//                    step  <-------> | step   | <---> step        the anchor
//                    norm            | update |
//     low address                    | dot    |
//                                    +--------+ sp
//
// The walk of the copy starts at sp and runs off its end, in a frame that is called the anchor. A
// known stack applies only if it has that same frame at the same address. What it has outside the
// anchor is its tail, and is appended to the sample's frames on these terms:
//
// - If both stacks apply, their tails must be equal; otherwise there is a dispute.
// - One alone must be close to the sample in time, and must not have been in a dispute.
// - A thread's first splices are confirmed by reading again.
// - After several disputes, nothing is spliced until the tails have agreed for a while. Early on,
//   two that fork at the same frame are enough.
//
// This is inference. Two callers that lead to the same anchor, and that swap and swap back between
// every two readings, cannot be told apart. So a spliced trace is marked, and the recorder counts
// it.
#pragma once

#include "unwind/walk.h"

// What is remembered of one thread. `{0}` is a new one. Its sites belong to their code.
struct deep_history {
    struct known_stack {
        VEC(struct stack_frame) frames;
        int64_t time_ns;
        bool is_doubtful; // it was in a dispute, or nothing tied it to the sample it was read for
    } earlier, later;
    uint64_t splices;
    unsigned instability;        // rises with each dispute, and falls with each agreement
    int64_t disputed_ns;         // when the last dispute came to light
    uint64_t fork_sp;            // the last frame that its two tails shared
    bool is_dispute_repeated;    // the one before it forked there too
    uint64_t ambiguous_function; // the start of the last one whose callers were in dispute
};

void deep_history_deinit(struct deep_history *history);

// Call this after each walk of the thread's samples, in order of time. `copy` is the view that the
// walk used. A trace that ended with WALK_BEYOND may become whole, with `is_spliced` set.
void deep_complete(struct deep_history *history, struct walk_target *target,
                   struct stack_view *copy, int64_t sample_ns, int64_t now_ns, struct trace *trace);
