// How far a change between profiles could be chance: from sampling, and from run to run.
#pragma once

#include "query/selection.h"

// Chance alone exceeds the margin of one change in 50, and as a growth in one of 100.
#define NOISE_CONFIDENCE_PERCENT 98

// Each is in the metric's unit, and negative when unknown.
struct noise {
    double error;  // the standard error that sampling gives the change
    double spread; // the standard deviation of the value between runs of the same code
    double margin; // a change of no more than this is noise
};

static inline bool is_noise(const struct noise *noise, int64_t change)
{
    return (double)value_magnitude(change) <= noise->margin;
}

// What is known of how a selection's values were sampled.
struct sampling {
    bool is_known;
    double quantum; // what one sample stands for
    // Of a metric that is sampled by the clock: its sum, which has no error. Else 0.
    double whole;
    // As in a selection, but of the part of each value that is left to chance: a large allocation
    // is always sampled. NULL if that is all of it.
    int64_t *before;
};

struct sampling sampling_of(const struct selection *selection);
void sampling_deinit(struct sampling *sampling);
// Of a value of which `by_chance` is left to chance. NaN when unknown.
double sampling_variance(const struct sampling *sampling, int64_t by_chance);

// One value over the runs of one side. `{0}` has none.
struct series {
    double mean, squares;     // of the distances from the mean
    double sampling_variance; // the sum
    uint32_t count;
};

void series_add(struct series *series, double value, double variance);
// Of the difference between the two means.
struct noise noise_between(const struct series *old, const struct series *new);
