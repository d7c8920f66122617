// The filters that look only at a sample's labels and time.
#pragma once

#include "query/selection.h"

// Marks the samples of the base in a difference, as in one that pprof saved.
#define LABEL_BASE "pprof::base"

enum set_verdict {
    SET_PASSES,
    SET_REJECTED,
    SET_IDLE, // hidden, and no part of the total
};

// An `enum set_verdict` for each label set, which the caller frees; NULL on failure.
uint8_t *judge_label_sets(const struct profile *profile, const struct query *query,
                          struct error *error);

// Fails when a time range cannot apply to the metric.
bool check_timeline(const struct profile *profile, uint32_t metric, struct error *error);

// The part of a tick's value that is in the query's time range.
static inline int64_t tick_value_in_range(const struct profile *profile, const struct tick *tick,
                                          const struct query *query)
{
    return value_difference(timeline_value_before(&profile->timeline, tick, query->to_ns),
                            timeline_value_before(&profile->timeline, tick, query->from_ns));
}

// Fills the selection's entries, as paths_build takes them, and its total and hidden idle time.
bool select_samples(struct selection *selection, const struct query *query, struct error *error);
// The size of what the entries hold, which is 100% under relative percentages.
int64_t entries_total(const struct selection *selection);

// Fills the selection's categories.
void find_categories(struct selection *selection);

// The frames of every sample that the filters on names let pass, whatever its values and labels.
// It has no sums.
struct selection *selection_of_stacks(const struct profile *profile, const struct query *query,
                                      struct error *error);
