// A thread that starts while the recorder attaches may inherit some of its creator's perf events,
// and nothing tells which. So it gets a whole set of its own, and what it then reports twice is
// dropped here. A filter serves one ring, and belongs to the draining thread.
#pragma once

#include "base/hash.h"
#include "base/vec.h"

// `{0}` is a new one, which lets everything through.
struct duplicate_filter {
    bool is_needed;
    // A thread's ticks, or its faults → the id of the perf event whose samples count, above a
    // count of the other events' samples since its last one
    struct u64_map counted;
    u32_vec exited; // threads whose exit this ring has reported, for the other rings' filters
    // The last record that was no sample.
    uint64_t last_event_id;
    uint32_t last_tid, last_kind;
};

void duplicate_filter_deinit(struct duplicate_filter *filter);

// `event_id` is that of the perf event which wrote the record.
bool duplicate_filter_drops_sample(struct duplicate_filter *filter, uint32_t tid, bool is_fault,
                                   uint64_t event_id);
bool duplicate_filter_drops_report(struct duplicate_filter *filter, uint32_t tid, uint64_t event_id,
                                   uint32_t kind);
// For threads that have exited, once their last samples are drained.
void duplicate_filter_forget(struct duplicate_filter *filter, const u32_vec *tids);
