// The events of `auger record --event`, such as cycles or page faults. They are called counters
// here, since an event is what a source produces. Each takes a sample after a fixed period of
// occurrences, which comes as an EVENT_COUNTER_SAMPLE.
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum {
    MAX_COUNTERS = 16
};

struct counter {
    char *name;     // of its metric
    int64_t period; // roughly: each ring draws its own
    bool is_hardware;
    bool is_time;    // it counts nanoseconds
    int precision;   // perf's precise_ip: from 0, any skid, to 3, none
    char *lacked_by; // a kind of core that cannot count it, or NULL
};

// The kernel and some CPUs would raise a shorter one, and not say so.
static inline int64_t counter_shortest_period(const struct counter *counter)
{
    return counter->is_time ? 20000 : counter->is_hardware ? 200 : 1;
}

// What a counter has done so far, in all threads.
struct counter_total {
    int64_t count;
    // How long threads ran on cores that have it, and for how much of that it had a register of the
    // CPU's. Both are 0 for software events.
    int64_t wanted_ns, running_ns;
    int64_t throttles; // times that the kernel stopped it for sampling too often
    bool may_repeat;   // `count` may have some thread twice
};

struct counters {
    struct counter items[MAX_COUNTERS];
    size_t count;
    bool with_kernel; // they also count while a thread is in the kernel
    // Fills in a total for each. It interrupts every running thread, and takes longer the more
    // there are. Any thread may call it.
    void (*read)(struct counters *counters, struct counter_total *totals);
};

// `names` are as the user gave them. If this machine cannot count one, it fails with a list of
// those that it can. Call it before any thread starts.
struct counters *counters_choose(const string_vec *names, int64_t rate_hz, struct error *error);
// Call it after the engine's source is destroyed. It takes NULL.
void counters_destroy(struct counters *counters);
