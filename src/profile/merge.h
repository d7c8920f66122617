// Adds profiles together, by pprof's rules.
#pragma once

#include "profile/profile.h"

// Adds `from` to `into`, which keeps only the metrics that both have. Equal code becomes one,
// wherever it was loaded, and timelines line up by their start times. Fails, and changes nothing,
// when the two measure different things.
bool profile_merge(struct profile *into, const struct profile *from, struct error *error);

// Multiplies a metric's values, to the nearest whole number.
void profile_scale(struct profile *profile, uint32_t metric, double factor);
