// Regions, marks and counters: reads the threads' logs in step with the events, and keeps each
// thread's `region` current.
#pragma once

#include "profile/profile.h"
#include "record/feature.h"

struct feature *regions_feature_create(struct tracker *tracker);

// Appends the "NAME=VALUE" settings with which auger.h and Intel's libraries find the agent, if
// and when the program calls them. What will not work becomes a finding of the profile.
void regions_environment(string_vec *settings, struct profile *profile);
