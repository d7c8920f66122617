// Runs a pipeline on real time, with a thread for each stage:
//
//     sources → drainer → queue → tracker → mailbox → builder → output
#pragma once

#include "capture/drainer.h"
#include "record/pipeline.h"

struct recorder {
    // Fill these in before recorder_start. From then the pipeline's halves belong to their threads,
    // and after recorder_stop they are the caller's again.
    struct pipeline pipeline;
    source_vec sources;                   // the recorder owns them
    void (*say)(const char *format, ...); // for what the user must hear at once

    struct event_queue *queue;
    struct drainer *drainer;
    pthread_t tracker_thread, builder_thread;
    _Atomic int64_t end_ns; // 0 until the recording is stopped
};

// Fails if the output cannot be written. The engine may be opened later, but before a feature is
// added.
struct recorder *recorder_create(const char *output_path, const struct engine *engine,
                                 struct error *error);
void recorder_destroy(struct recorder *recorder);

// Optional: lets events queue up, while the tracker stays the caller's until recorder_start.
void recorder_start_draining(struct recorder *recorder);
void recorder_start(struct recorder *recorder);
// Takes in what the sources still hold, closes them, and completes the profile. `tree_cpu_ns` is
// what the whole process tree used, if it has ended; else 0.
void recorder_stop(struct recorder *recorder, int64_t tree_cpu_ns);
