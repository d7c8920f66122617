// Keeps a thread's perf events with that thread.
//
// When a CPU passes between threads that inherited the same events, the kernel saves work by
// swapping their events. A child that then ends takes along its parent's progress to the next tick,
// so a parent of many short children is never sampled. An event that is not inherited, an anchor,
// makes the two sets differ. Switches then cost a little more, so a thread gets one only once a
// child of its own has ended. This belongs to the draining thread.
#pragma once

#include "capture/perf/records.h"

// `{0}` is a new one.
struct perf_anchors {
    struct u64_map creators; // of living threads
    struct u64_map fds;      // by anchored thread
};

void perf_anchors_update(struct perf_anchors *anchors, const struct thread_changes *changes);
void perf_anchors_deinit(struct perf_anchors *anchors);
