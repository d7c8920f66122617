// Lowers the rate while far more of the program's threads want a CPU than there are CPUs.
//
// The recorder then waits its turn among them, for longer than a ring lasts, and an ordinary user
// cannot raise its priority. The kernel cannot change the period of an inherited event, so each
// ring has a second, slower one:
//
//     few threads    the slow event is off, and costs nothing
//     many threads   it is on, and its ticks are dropped
//     a crowd        the usual event is cut off from the ring, and the slow one's ticks count
//
// Switching an event on takes a call to each thread's CPU, which is more than a starved thread can
// afford. So that is done early, and by a thread of its own. Cutting one off is a single step. This
// belongs to the draining thread.
#pragma once

#include "capture/perf/channel.h"

#include <pthread.h>
#include <stdatomic.h>

struct perf_crowd {
    perf_channel_vec *channels;
    int64_t size;          // the least number of threads that makes one; 0 without slow events
    uint32_t slow_periods; // a slow event's period, in the usual one's, rounded up

    int64_t threads;       // that live
    uint64_t preempted[2]; // as in struct thread_changes: in this stretch of time, and in the last
    int64_t stretch_ns, looked_ns, crowded_ns;
    bool is_slow;
    // For each CPU, the time that slow ticks would miss: of a thread that ends, and of recent ones.
    int64_t waste_each_ns, wasted_ns, updated_ns;

    bool has_starter;
    pthread_t starter;
    atomic_bool has_started;
};

// The channels must outlive it.
void perf_crowd_init(struct perf_crowd *crowd, perf_channel_vec *channels,
                     const struct perf_plan *plan);
// Call it after each drain.
void perf_crowd_update(struct perf_crowd *crowd, const struct thread_changes *changes);
void perf_crowd_deinit(struct perf_crowd *crowd);
