// A `struct target` whose answers a test sets. Every process runs the test program's own code.
#pragma once

#include "base/hash.h"
#include "capture/target.h"

// What the target answers about one thread, and about its process if it is the first.
struct scripted_thread {
    const char *command, *environment; // one word and one setting; may be NULL
    int64_t cpu_ns;                    // by the scheduler's clocks
    bool is_reaped;
    const struct snapshot *stack; // what its stack's memory holds now; may be NULL
    bool is_blocked;              // on that stack
    enum wait_kind wait;
    struct thread_times times;
};

struct scripted_target {
    struct target target;
    int64_t now_ns;
    struct u64_map threads;
    const char *perf_map; // the path of every process's; may be NULL
};

void scripted_target_init(struct scripted_target *scripted);
void scripted_target_deinit(struct scripted_target *scripted);
// Made on first use.
struct scripted_thread *scripted_thread(struct scripted_target *scripted, uint32_t tid);
