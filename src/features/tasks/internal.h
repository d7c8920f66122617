// The parts of the tasks feature. A task's time has two sources, which never overlap:
//
// - While it is on a thread, it has that thread's wall time, which is measured already.
// - While it is on none, tasks.c samples it.
//
// booking.c gets both into the profile. deadlocks.c looks for cycles.
#pragma once

#include "features/tasks/tasks.h"
#include "record/builder.h"
#include "record/tracker.h"

// One process that has tasks. It lives in the process's state, and is the tracker's.
struct task_process {
    struct process *process;
    bool has_warned;
    int64_t sampled_ns;                     // up to when its tasks have been booked
    int64_t slot_cost_ns;                   // of CPU time, for reading one
    size_t stretch;                         // how many slots each one that is read stands for
    u64_vec followed;                       // ids of the tasks that each round reads
    int64_t next_elders_ns;                 // when to look for more of those
    u32_vec late_threads, stalling_threads; // at the last poll, and also at the one before
    size_t next_checked_slot;
    struct u64_map deadlocked; // tasks that have been reported
};

enum {
    RECENT_STALLS = 4
};

// What the builder knows of a thread of such a process.
struct task_thread {
    bool is_in_task; // at its last stack
    struct stall {
        int64_t start_ns, end_ns; // of the profile's time
    } stalls[RECENT_STALLS];      // the latest first
};

struct tasks {
    struct feature feature;
    struct feature *runtimes;

    // The tracker's.
    VEC(struct task_process *) processes;
    int64_t next_round_ns, polled_ns, next_check_ns;
    uint64_t rounds;

    // The builder's.
    bool has_metrics;
    uint32_t task_metric, stall_metric;
    struct u64_map pids;    // of the processes that have tasks
    struct u64_map threads; // tid → struct task_thread
    VEC(struct task_reading) readings;
    struct u64_map known_readings; // stack → place in `readings`, counted from 1
    buffer deadlock_text;
};

void book_process(struct tasks *tasks, struct tracker *tracker, const struct process *process,
                  bool has_begun);
void book_thread_end(struct tasks *tasks, struct tracker *tracker, const struct thread *thread);

struct parked_time {
    int64_t amount_ns, start_ns, end_ns;
    enum task_queue queue;
};

void book_parked(struct tasks *tasks, struct tracker *tracker, const struct process *process,
                 const struct trace *trace, struct parked_time time);
// From or until `time_ns`, a collection waits for the thread.
void book_stall(struct tasks *tasks, struct tracker *tracker, uint32_t tid, int64_t time_ns,
                bool begins);
// For `observe_wall` in the builder.
void book_thread_time(void *context, struct builder *builder, const struct wall_time *time);
void booking_deinit(struct tasks *tasks);

// Looks at the next few of the process's `slots`, for at most `budget_ns` of CPU time.
void deadlocks_check(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                     struct task_source *source, size_t slots, int64_t budget_ns);
