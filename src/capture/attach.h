// A process that was already running. Nothing here stops it, signals it or writes to it.
#pragma once

#include "record/options.h"
#include "record/recorder.h"

#include <signal.h>

struct attachment {
    uint32_t pid;
    int process_fd, signal_fd; // either may be -1
    bool is_controlled;
    struct u64_map refused; // the descendants that may not be recorded, by pid
    sigset_t original_mask;
};

// Call it before any thread starts. From here on, signals are kept for attachment_wait.
bool attachment_init(struct attachment *attachment, const struct record_options *options,
                     struct error *error);
void attachment_deinit(struct attachment *attachment);

// Has a source from perf_open_idle follow every thread of the process and of its descendants.
bool attachment_follow(struct attachment *attachment, struct source *perf, struct error *error);
// Tells a tracker that has not started about the threads that have run since `since_ns`.
void attachment_introduce(struct attachment *attachment, struct tracker *tracker, int64_t since_ns);
// Returns when the process ends, the recorder is told to stop, or `deadline_ns` passes (0: never).
void attachment_wait(struct attachment *attachment, int64_t deadline_ns);
