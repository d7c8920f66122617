// What perf.data and the text of `perf script` have in common: how a sample is counted and
// labelled.
//
// Metric 0 counts the samples, and each event has a metric of its own.
#pragma once

#include "profile/profile.h"

// The files of mappings that are no binaries, for loading to name.
#define PERF_KERNEL_FILE "[kernel.kallsyms]"
#define PERF_KERNEL_MODULE_FILE "[kernel.module]"
#define PERF_MAP_PREFIX "/tmp/perf-"
#define PERF_MAP_PATH PERF_MAP_PREFIX "%u.map"

bool perf_is_map_path(const char *path);

struct perf_sample {
    uint32_t stack, metric;
    int64_t period, time_ns;
    uint32_t pid, tid;
    str_id command; // the thread's; may be 0
    bool has_pid, has_tid;
    bool has_time;
};

struct perf_samples {
    struct profile *profile;
    struct u64_map process_names; // by pid
    int64_t totals[PROFILE_MAX_METRICS], first_ns;
    bool has_started, is_timed;
};

void perf_samples_init(struct perf_samples *samples, struct profile *profile, const char *format);
// Fails when the periods outgrow their range.
bool perf_samples_add(struct perf_samples *samples, const struct perf_sample *sample,
                      struct error *error);
// For a process whose first thread may have no sample.
void perf_samples_name_process(struct perf_samples *samples, uint32_t pid, str_id name);
// Completes the labels, warns of the samples that perf lost, and frees `samples`.
void perf_samples_finish(struct perf_samples *samples, const char *name, int64_t lost);

// Whether the event's periods are nanoseconds.
bool perf_event_is_clock(const char *event);
