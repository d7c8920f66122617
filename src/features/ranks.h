// The feature that gives processes their rank: a launcher's number, or a Julia worker's id.
#pragma once

#include "record/feature.h"
#include "runtimes/launchers.h"

// A process with no rank of its own gets the recorder's, if that has one.
struct feature *ranks_feature_create(struct job_place recorder_place);
// On the tracker's thread: gives a process the rank that has just become known, for all its life.
void ranks_learn(struct feature *feature, struct tracker *tracker, struct process *process,
                 uint64_t rank);
