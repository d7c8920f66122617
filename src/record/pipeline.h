// Turns events into a profile and its file:
//
//     events → tracker → mailbox → builder → output
//
// Its halves start no thread, and read no clock but its target's. The recorder runs them on a
// thread each; a test calls them in turn, and gets the same profile every time.
#pragma once

#include "record/builder.h"
#include "record/output.h"
#include "record/tracker.h"

struct pipeline {
    struct tracker tracker;
    struct mailbox mailbox;
    struct builder builder;
    struct output *output;
    feature_vec features; // in the order in which they see an event

    bool with_source_text;
    bool lacked_names;    // at the last checkpoint
    int64_t review_at_ns; // of the profile's time: when to look over the whole of it again
};

// Takes over `output`, which is NULL for a profile that is never saved. The target and the engine
// must outlive the pipeline.
void pipeline_init(struct pipeline *pipeline, struct target *target, const struct engine *engine,
                   struct output *output);
// Also destroys the profile, unless the caller has set `builder.profile` to NULL.
void pipeline_deinit(struct pipeline *pipeline);

// The pipeline owns the feature.
void pipeline_add_feature(struct pipeline *pipeline, struct feature *feature);
// After the last feature: makes the present moment the profile's start. With a `duration_ns`, all
// that happens later than that is left out, however late the recorder is in stopping.
void pipeline_begin(struct pipeline *pipeline, int64_t duration_ns);

// The rest are for the builder's thread, once it has applied the notes that it received.
// Brings the file up to date, so that it is a whole profile even if the recorder dies.
bool pipeline_checkpoint(struct pipeline *pipeline, struct error *error);
// After the tracker's last note.
void pipeline_complete(struct pipeline *pipeline, int64_t end_ns);
bool pipeline_write(struct pipeline *pipeline, struct error *error);
