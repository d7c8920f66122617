// Finds out which new threads inherited their parent's perf events. Following one of those again
// would sample it twice, and a chain of short threads outruns any fixed number of listings.
#pragma once

#include "capture/perf/channel.h"

// `{0}` is a new one. It borrows the tracking rings, so they must not be in use yet.
struct perf_heirs {
    VEC(int) fds;
    struct u64_map forks_seen; // by watched thread
    struct u64_map tids;
};

// For a thread that has all its events. False when descriptors are too scarce for this.
bool perf_heirs_watch(struct perf_heirs *heirs, const perf_channel_vec *channels, uint32_t tid);
// Adds to `tids` the threads that were born since the last call.
void perf_heirs_collect(struct perf_heirs *heirs, const perf_channel_vec *channels);
void perf_heirs_deinit(struct perf_heirs *heirs, const perf_channel_vec *channels);
