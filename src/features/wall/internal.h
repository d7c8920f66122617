// The parts of the wall feature. wall.c probes threads for their stacks; a timekeeper works out how
// long each wait lasted; booking.c gets that into the profile.
#pragma once

#include "capture/thread_probe.h"
#include "os/clock.h"
#include "record/tracker.h"
#include "runtimes/runtimes.h"

// An amount of time that passed between two moments.
struct stretch {
    int64_t amount_ns, start_ns, end_ns;
};

static inline struct stretch stretch_between(int64_t start_ns, int64_t end_ns)
{
    return (struct stretch){ end_ns - start_ns, start_ns, end_ns };
}

static inline void stretch_add(struct stretch *sum, struct stretch added)
{
    sum->start_ns = sum->amount_ns ? sum->start_ns : added.start_ns;
    sum->end_ns = added.end_ns;
    sum->amount_ns += added.amount_ns;
}

// Returns the sum, and empties it.
static inline struct stretch stretch_take(struct stretch *sum)
{
    struct stretch taken = *sum;
    *sum = (struct stretch){ 0 };
    return taken;
}

// A thread that was already there counts as blocked until it shows otherwise.
enum run_state {
    THREAD_BLOCKED,
    THREAD_RUNNING,
    THREAD_RUNNABLE
};

// For switches.c.
struct switch_account {
    enum run_state state;
    int64_t since_ns, booked_ns;
    int64_t seen_ns, seen_woken_ns; // the last probes that found this wait, or 0
    int64_t short_total_ns, last_short_ns;
    bool needs_check; // switches may have been missed, so a probe must say what state it is in
    // The end of the last long wait, kept until a probe tells how much of it was in the run queue.
    struct stretch closing;
    int64_t explained_runnable_ns; // what the scheduler's account should read without that part
};

// For polled.c.
struct polled_account {
    struct thread_times times;
    int64_t probed_ns;
    int64_t prebooked_ns; // in the run queue: booked, but not yet in the accounts
    struct stretch owed;  // to the wait that was last seen
    bool is_blocked, was_seen_twice;
};

// One thread's off-CPU time. It lives in the thread's state, and is the tracker's.
struct waiter {
    struct wall *wall;
    struct tracker *tracker;
    struct thread *thread;

    struct probe probe; // taken, and waiting for the events to catch up with it
    bool has_probe;
    size_t watch_place;        // in `wall->watched`, counted from 1; or 0
    unsigned refusals;         // in a row
    uint64_t known_timeslices; // at the probe that showed the present wait's stack
    bool has_stack, wants_new_stack;
    const char *region; // of the last wait, which may be booked after the thread has left it
    struct sample_labels labels; // of the last wait too
    uint64_t stack_top;
    size_t copy_size;

    struct stretch queued;      // for the stack of the thread's next sample
    struct stretch short_waits; // for the next short wait that is seen
    union {
        struct switch_account switches;
        struct polled_account polled;
    };
};

// Every call comes in order of time.
struct timekeeper {
    bool trusts_timeslices;
    void (*event)(struct waiter *waiter, const struct event *event);
    bool (*wants_probe)(const struct waiter *waiter, int64_t now_ns);
    // For PROBE_WAIT it must call waiter_take_stack, after it has booked the wait before.
    void (*probed)(struct waiter *waiter, const struct probe *probe);
    // Books all that is known up to this time.
    void (*settle)(struct waiter *waiter, int64_t time_ns, bool final);
    // What came before this time does not count, or is not known.
    void (*restart)(struct waiter *waiter, int64_t time_ns);
};

extern const struct timekeeper switch_timekeeper, polled_timekeeper;

struct wall {
    struct feature feature;

    // The tracker's.
    int64_t probed_ns, settled_ns;
    int64_t probe_interval_ns; // as things stand
    int64_t credit_ns;         // of CPU time for probes
    size_t waiter_count;
    VEC(struct waiter *) watched; // all that have a probe, or may want one
    bool has_probes, has_warned;

    // The builder's.
    const struct feature *cpu; // which made the metric
    VEC(struct named_wait {
        uint32_t stack;
        struct wait_cause cause;
    }) waits;
    // These give a place in `waits`, counted from 1.
    struct u64_map last_waits;  // by tid
    struct u64_map known_waits; // by stack and kind of wait
};

// Unwinds the probe's snapshot, and makes that the stack of the thread's wait.
void waiter_take_stack(struct waiter *waiter, const struct probe *probe);

void waiter_set_wait(const struct waiter *waiter, const struct trace *trace, enum wait_kind kind);
void waiter_forget(const struct waiter *waiter);
// These put time on the stack of the thread's last wait: blocked, and woken but without a CPU.
void book_wait(const struct waiter *waiter, struct stretch stretch);
void book_wakeup(const struct waiter *waiter, struct stretch stretch);
// `trace` is NULL when no sample shows where the thread was.
void book_queued(const struct waiter *waiter, struct stretch stretch, const struct trace *trace);
// `frame` is a constant.
void book_stackless(const struct waiter *waiter, struct stretch stretch, const char *frame,
                    enum wait_kind kind);
