// The metrics that `auger record --event` adds, and the ratios between them: instructions per
// cycle, and any other event per thousand instructions.
#pragma once

#include "query/groups.h"

enum {
    RATIO_LEAST_SAMPLES = 50 // of each of the two events
};

bool profile_is_event(const struct profile *profile, const char *metric);
// What one sample adds to the metric, on average. 0 if it is no event's, or has no sample.
double event_sample_weight(const struct profile *profile, const char *metric);
// Whether its counter took turns with others, so that its values are estimates.
bool event_is_scaled(const struct profile *profile, const char *metric);

struct ratio {
    const char *metric; // per thousand instructions; NULL for instructions per cycle
    double *of_key;     // NAN where there are too few samples
    bool is_rough;      // an event was counted for only a part of the time
};
typedef VEC(struct ratio) ratio_vec;

// These are empty unless the profile has instructions and another event, and the selection is of
// an event or of time. `query` is the one that it was made with.

// The keys are as for rows_by_key, and key 0 has no ratio.
ratio_vec ratios_by_key(const struct selection *selection, const struct query *query,
                        const uint32_t *key_of_frame, size_t key_count, bool cumulative);
ratio_vec ratios_by_group(const struct selection *selection, const struct query *query,
                          const struct grouping *grouping);
void ratios_deinit(ratio_vec *ratios);
#define AUTO_RATIOS CLEANUP(ratios_deinit)
