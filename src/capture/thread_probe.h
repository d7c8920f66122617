// A look at what a thread is waiting for. It never wakes the thread.
#pragma once

#include "capture/event.h"

// The scheduler's accounts. A turn, or a stay in the run queue, that goes on is not yet in them.
struct thread_times {
    int64_t running_ns, runnable_ns;
    uint64_t turns; // on a CPU; 0 where the kernel keeps no accounts
};

enum wait_kind {
    WAIT_OTHER,
    WAIT_SLEEP,
    WAIT_SIGNAL,
    WAIT_LOCK,
    WAIT_EVENTS, // for any of several descriptors
    WAIT_TRANSFER,
    WAIT_CHILD,
    WAIT_IN_KERNEL_WORKER, // of io_uring: a thread of the process that runs none of its code
};

enum sighting {
    SAW_NOTHING,  // the thread is gone
    SAW_REFUSAL,  // the recorder may not look
    SAW_RUNNABLE, // on a CPU, or ready for one
    SAW_SAME_WAIT,
    SAW_GLIMPSE, // it was blocked, but ran before its stack was copied
    SAW_WAIT,
};

struct look {
    enum sighting sighting;
    enum wait_kind kind;
    int64_t time_ns;
    struct thread_times times;
    struct snapshot *snapshot; // the caller's, with SAW_WAIT; it has no frame pointer
};

struct look_request {
    uint32_t tid;
    uint64_t known_turns; // at the last wait that was seen, or 0
    bool trust_turns;     // then a thread that has woken, but not yet run, is in the same wait
    uint64_t stack_top;   // a guess, or 0
    size_t copy_size;     // for a stack that the guess does not fit
};

enum {
    LOOK_LARGEST_COPY = 8 << 20
};

void look_at_thread(const struct look_request *request, struct look *look);
