// A thread that starts while the recorder attaches may inherit some of its creator's perf events,
// and nothing tells which. It gets a whole set of its own, and what it then reports twice is
// dropped here.
#pragma once

#include "base/hash.h"

// For one ring. `{0}` is a new one.
struct perf_echoes {
    bool possible;
    struct u64_map clocks; // tid → the event whose samples count, and how long that has been silent
    uint64_t last_source;
    uint32_t last_tid, last_kind;
};

// `source` is the id of the perf event that wrote the record.
bool perf_sample_is_echo(struct perf_echoes *echoes, uint32_t tid, uint64_t source);
bool perf_report_is_echo(struct perf_echoes *echoes, uint32_t tid, uint64_t source, uint32_t kind);
