// A probe reads what a blocked thread waits for, and its stack, from outside. On Linux it never
// wakes the thread.
#pragma once

#include "capture/event.h"

// The scheduler's accounts. A timeslice or a run-queue delay enters them only when it ends.
struct thread_times {
    int64_t running_ns, runnable_ns;
    uint64_t timeslices; // that it has had; 0 where the kernel keeps no accounts
};

enum wait_kind {
    WAIT_OTHER,
    WAIT_SLEEP,
    WAIT_SIGNAL,
    WAIT_LOCK,
    WAIT_EVENTS, // for any of several descriptors
    WAIT_TRANSFER,
    WAIT_PROCESS,
    WAIT_IN_KERNEL_WORKER, // of io_uring: a thread of the process that runs none of its code
};

enum probe_outcome {
    PROBE_GONE,     // the thread is gone
    PROBE_REFUSED,  // the recorder may not read it
    PROBE_RUNNABLE, // on a CPU, or ready for one
    PROBE_SAME_WAIT,
    PROBE_WOKE, // it was blocked, but ran before its stack was copied
    PROBE_WAIT,
};

struct probe {
    enum probe_outcome outcome;
    enum wait_kind kind;
    int64_t time_ns;
    struct thread_times times;
    struct snapshot *snapshot; // the caller's, with PROBE_WAIT; it has no frame pointer
};

struct probe_request {
    uint32_t tid;
    uint64_t known_timeslices; // at the last wait that was seen, or 0
    bool trust_timeslices;     // then a thread that has woken, but not yet run, is in the same wait
    uint64_t stack_top;        // a guess, or 0
    size_t copy_size;          // for a stack that the guess does not fit
};

enum {
    PROBE_LARGEST_COPY = 8 << 20
};

void thread_probe_take(const struct probe_request *request, struct probe *probe);
