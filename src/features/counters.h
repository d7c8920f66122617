// The feature behind `--event`: a metric for each of the engine's counters.
//
// A sample adds its period to its stack. The counters' totals, which are read now and then, tell
// what the samples missed:
//
// - A CPU has few registers, and with more events than that they take turns. The samples since the
//   last reading are then scaled up by the share of that time in which their counter did not run.
// - What a thread counted after its last sample is booked at the end, as FRAME_UNSAMPLED.
#pragma once

#include "capture/counters.h"
#include "record/feature.h"

struct feature *counters_feature_create(struct counters *counters);
