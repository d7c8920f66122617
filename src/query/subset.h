// Some of a selection's samples, for the views that add up entries: groupings, category totals and
// tracks. A subset shares all but `entries` and `selected` with its selection, and its nodes'
// values stay those of the whole.
#pragma once

#include "query/selection.h"

// The samples whose stack has a frame for which `wanted[frame]` is set.
struct selection selection_with_frames(const struct selection *selection, const bool *wanted);
// The samples for which `wanted[label_set]` is set.
struct selection selection_with_label_sets(const struct selection *selection, const bool *wanted);

// The samples for which `wanted[sample]` is set.
struct selection selection_with_samples(const struct selection *selection, const bool *wanted);

void subset_deinit(struct selection *subset);
#define AUTO_SUBSET CLEANUP(subset_deinit)
