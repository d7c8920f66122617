// Runs the three threads of a recording:
//
//     sources → drainer → queue → tracker → mailbox → builder → output
#pragma once

#include "capture/drainer.h"
#include "record/builder.h"
#include "record/output.h"
#include "record/tracker.h"

struct recorder {
    // Fill these in before recorder_start. The recorder owns the sources, from then the tracker
    // and the builder belong to their threads, and after recorder_stop the builder is free again.
    source_vec sources;
    struct tracker tracker;
    struct builder builder;
    bool with_source_text;
    void (*say)(const char *format, ...); // for what the user must hear at once

    feature_vec features;
    struct output *output;
    struct event_queue *queue;
    struct mailbox mailbox;
    struct drainer *drainer;
    pthread_t tracker_thread, builder_thread;
    int64_t attach_code_at_ns;
    _Atomic int64_t end_ns; // 0 until the recording is stopped
};

// Fails if the output cannot be written.
struct recorder *recorder_create(const char *output_path, struct error *error);
// Also destroys the profile, unless the caller has set `builder.profile` to NULL.
void recorder_destroy(struct recorder *recorder);

// The recorder owns the feature. Features see each event in the order in which they were added.
void recorder_add_feature(struct recorder *recorder, struct feature *feature);

// Optional: lets events queue up, while the tracker stays the caller's until recorder_start.
void recorder_start_draining(struct recorder *recorder);
void recorder_start(struct recorder *recorder);
// Takes in what the sources still hold, closes them, and completes the profile.
void recorder_stop(struct recorder *recorder);
bool recorder_write(struct recorder *recorder, struct error *error);
