// What each of a ring's ticks stands for, once the rate has been lowered. There are two ways to
// that:
//
// - A crowd of running threads keeps the recorder from its rings. A second, slower event then
//   takes the place of the usual one (crowd.h).
// - The pipeline falls behind, as with hundreds of busy CPUs. Only every few of a thread's ticks
//   are then copied, and each carries the time of those before it.
//
// This belongs to the draining thread.
#pragma once

#include "base/hash.h"
#include "capture/source.h"

// `{0}` lets every tick through as it is.
struct tick_weights {
    uint64_t slow_event_id; // 0 when the ring has no slow event
    int64_t slow_period_ns;
    int64_t slow_from_ns, slow_until_ns; // when its ticks count, and the usual ones do not
    uint32_t stride;                     // over 1, the periods that a sample must stand for
    struct u64_map carried;              // by thread, the time of ticks that were skipped
};

struct perf_tick {
    uint32_t tid;
    int64_t time_ns, period_ns;
    uint64_t event_id;
};

// The CPU time that the tick stands for, or 0 if it is to be skipped.
int64_t tick_weigh(struct tick_weights *weights, struct perf_tick tick);
void tick_weights_deinit(struct tick_weights *weights);

// What the pipeline has been told of a source's rate. `{0}` is a new one.
struct perf_pace {
    uint32_t periods, widest_stride; // the second is of the drain under way
    int64_t drained_ns;
};

// The stride for the next ring. Hundreds of rings could fill the queue within one drain.
uint32_t perf_pace_stride(struct perf_pace *pace, const struct event_queue *queue);
// Call it after the last ring of each drain. `slow_periods` is how many periods the slow event's
// lasts, while that is in use; else 0.
void perf_pace_report(struct perf_pace *pace, uint32_t slow_periods, struct event_queue *queue);
