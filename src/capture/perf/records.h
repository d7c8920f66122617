// What is asked of the kernel's perf events, and how their records become events.
#pragma once

#include "capture/linux/process_tree.h"
#include "capture/perf/duplicates.h"
#include "capture/perf/ring.h"
#include "capture/source.h"

// A record's size is 16 bits wide. This leaves room for the registers.
enum {
    PERF_LARGEST_STACK_COPY = 65536 - 256,
    PERF_SAMPLE_OVERHEAD = 256
};

// The event that takes samples.
struct perf_event_attr perf_sampling_attributes(int64_t period_ns, uint32_t stack_copy,
                                                bool with_kernel);
// The event that reports threads, maps and context switches. It has a ring of its own, so that
// none of these is lost when samples overflow theirs.
struct perf_event_attr perf_tracking_attributes(void);

// `period_ns` is 0 for a tracking event's ring. New threads are added to `new_threads`, unless it
// is NULL.
void perf_records_drain(const struct perf_ring *ring, int64_t period_ns, uint32_t cpu,
                        struct duplicate_filter *duplicates, tree_thread_vec *new_threads,
                        struct event_queue *queue);
