// While attaching, finds out which new threads inherited their parent's perf events, from the
// kernel's reports of forks. Those need no events of their own, which would sample them twice.
// Without this, a program that keeps starting short threads would never be fully listed.
#pragma once

#include "capture/perf/channel.h"

// `{0}` is a new one. It borrows the tracking rings, so they must not be in use yet.
struct perf_inheritors {
    VEC(int) fds;
    struct u64_map forks_seen; // by watched thread
    struct u64_map tids;       // a set: the threads known to have inherited
};

// For a thread that has all its events. False when descriptors are too scarce for this.
bool perf_inheritors_watch(struct perf_inheritors *inheritors, const perf_channel_vec *channels,
                           uint32_t tid);
// Adds to `tids` the threads that were started since the last call.
void perf_inheritors_collect(struct perf_inheritors *inheritors, const perf_channel_vec *channels);
void perf_inheritors_deinit(struct perf_inheritors *inheritors, const perf_channel_vec *channels);
