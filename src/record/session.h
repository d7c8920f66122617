// One run of `auger record`: chooses the sources and features, and sees the recording through.
#pragma once

#include "profile/profile.h"
#include "record/options.h"

struct session_result {
    struct profile *profile; // the caller's; NULL when nothing was recorded
    int wait_status;         // the command's
};

// Returns 0, or the exit code for the failure in `error`: EXIT_RECORDER_FAILED and its kin.
int session_run(const struct record_options *options, struct session_result *result,
                struct error *error);
