// A process's curve of bytes over time. It is thinned as it goes, and more as the run gets longer.
#pragma once

#include "profile/curve_window.h"
#include "profile/profile.h"

struct byte_curve {
    struct counter_point counter; // its name, unit and labels
    struct curve_window window;
    int64_t window_start_ns;
};

struct byte_curve byte_curve_named(struct profile *profile, const char *name);
void byte_curve_extend(struct profile *profile, struct byte_curve *curve, int64_t time_ns,
                       int64_t bytes);
// These move its latest points into the profile: the first only if they are due.
void byte_curve_settle(struct profile *profile, struct byte_curve *curve);
void byte_curve_flush(struct profile *profile, struct byte_curve *curve);
