// Pauses and resumes the whole recording when any process says so. During a long pause the
// sources stop sampling, and the call that resumes waits until they have started again.
#pragma once

#include "capture/drainer.h"
#include "record/feature.h"

// The thread of the tracker's agents calls on the other sources, so the agents are closed first.
struct feature *pause_feature_create(struct tracker *tracker, const source_vec *sources,
                                     bool start_paused);
