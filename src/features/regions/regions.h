// Regions, marks and counters: reads the threads' logs in step with the events, and keeps each
// thread's `region` current.
#pragma once

#include "base/vec.h"
#include "record/feature.h"

// Add it before every feature that takes samples.
struct feature *regions_feature_create(struct tracker *tracker);

// Appends the "NAME=VALUE" settings with which auger.h and Intel's libraries find the agent, if
// and when the program calls them. Returns a sentence on what will not work, which the caller
// frees, or NULL.
char *regions_environment(string_vec *settings);
