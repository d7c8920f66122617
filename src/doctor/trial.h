// Runs a program in a process of its own, where no failure can take the doctor with it.
#pragma once

#include "base/buffer.h"
#include "capture/engine.h"
#include "profile/profile.h"

struct trial {
    int status;              // the exit code; 128 + N for a signal; -1 if it could not run
    buffer output;           // its stdout and stderr
    struct profile *profile; // NULL unless a recording succeeded
};

void trial_deinit(struct trial *trial);
#define AUTO_TRIAL CLEANUP(trial_deinit)

// A command ends with NULL.
struct trial trial_run(char *const *command, const char *input);
// With no `engine`, the last one is tried, which needs least. `option` may be NULL.
struct trial trial_record(const struct engine_type *engine, const char *option,
                          char *const *command);

// The first line of the output, without Auger's own prefix. It lasts as long as the trial.
const char *trial_first_line(struct trial *trial);
// Whether the recording has a function whose name holds `part`.
bool trial_names(const struct trial *trial, const char *part);
