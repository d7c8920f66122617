// The file of a recording. From the first checkpoint on it is always a valid profile.
#pragma once

#include "profile/profile.h"

struct output;

// Checks that the path can be written, and claims it against other recordings. It leaves any file
// there alone.
struct output *output_create(const char *path, struct error *error);
void output_destroy(struct output *output);

// Says that something which the file already holds has changed, which no appended checkpoint can
// say.
void output_mark_stale(struct output *output);
// On failure the file keeps the checkpoints so far, and a later call may still succeed.
// It may coarsen the profile's timeline, at the one moment when that needs no new file.
bool output_checkpoint(struct output *output, struct profile *profile, struct error *error);
// The last call but for output_destroy. It gives up the claim.
bool output_finish(struct output *output, const struct profile *profile, struct error *error);
