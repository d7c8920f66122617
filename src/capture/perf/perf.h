// Perf events as a source: the kernel samples every thread, and reports its forks, maps and
// switches. The caller destroys a source through its `destroy`.
#pragma once

#include "base/error.h"
#include "capture/perf/channel.h"
#include "capture/source.h"

// Follows `pid`, and all that it starts, from its next exec. `counters` may be NULL. On failure
// `errno` holds the cause.
struct source *perf_open_for_exec(uint32_t pid, int64_t period_ns, struct counters *counters,
                                  struct error *error);

// The same with rings for each thread instead of each CPU, so that the cost of one recorder among
// many does not grow with the machine. A new thread is followed only after a few milliseconds.
struct source *perf_open_by_thread(uint32_t pid, int64_t period_ns, struct counters *counters,
                                   struct error *error);

// What each CPU's ring is to be, if that much memory can be locked.
size_t perf_ring_size(int64_t period_ns, size_t cpu_count);

// What a recording would be given at this moment.
struct perf_grant {
    size_t ring_size; // for each CPU
    bool with_kernel; // ticks in the kernel are sampled too
    bool has_breakpoints;
};
// On failure `errno` holds the cause.
bool perf_try(int64_t period_ns, struct perf_grant *grant);
// Whether a seccomp filter ends a process that asks for perf events. Call it before any thread
// starts.
bool perf_is_fatal(void);

// For processes that already run. It follows nothing at first.
struct source *perf_open_idle(int64_t period_ns, struct counters *counters, struct error *error);
// Adds a thread, and all that it starts. `may_have_inherited` is for a thread that could be the
// offspring of one added before. On failure `errno` holds the cause.
bool perf_follow(struct source *source, uint32_t tid, bool may_have_inherited);
const perf_channel_vec *perf_channels_of(const struct source *source);
// Starts sampling the threads that were added.
void perf_enable(struct source *source);
