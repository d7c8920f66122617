// One run of `auger record`: opens the engine, starts or joins the program, and sees the recording
// through.
#pragma once

#include "capture/child.h"
#include "record/options.h"
#include "record/recorder.h"

struct session_result {
    struct profile *profile;    // the caller's; NULL when nothing was recorded
    struct child_ending ending; // the command's
};

// Adds what is to be measured of process `pid`, and appends the "NAME=VALUE" settings that it needs
// in a command's environment.
typedef void feature_chooser(struct pipeline *pipeline, const source_vec *sources,
                             const struct record_options *options, uint32_t pid,
                             string_vec *settings);

// Returns 0, or the exit code for the failure in `error`: EXIT_RECORDER_FAILED and its kin.
int session_run(const struct record_options *options, feature_chooser *add_features,
                struct session_result *result, struct error *error);
