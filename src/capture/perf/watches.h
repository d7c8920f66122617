// Carries out a `struct kernel_watch` with perf events that fire once: one on page faults, and the
// CPU's breakpoints on the returns. The thread is not stopped, and gets no signal.
#pragma once

#include "capture/perf/channel.h"

// `{0}` is a new one.
struct perf_watches {
    VEC(struct watching_event {
        uint32_t tid;
        int fd;
    }) events;
};

// `channels` are those of all CPUs, or the thread's own.
void perf_watches_add(struct perf_watches *watches, const perf_channel_vec *channels,
                      const struct kernel_watch *watch);
void perf_watches_remove(struct perf_watches *watches, uint32_t tid);
void perf_watches_deinit(struct perf_watches *watches);
