// Judges a comparison against a limit on growth, for a CI job.
#pragma once

#include "query/diff.h"

enum gate_outcome {
    GATE_PASSED,
    GATE_NOISE, // the growth is above the limit, but could be chance
    GATE_GREW,
    GATE_UNSOUND, // the diff has faults
};

struct gate {
    enum gate_outcome outcome;
    uint32_t frame; // what grew; 0 for all that was selected
    // Of the old side's selected value.
    double growth_percent, margin_percent;
};

// Normalizing makes the totals equal, so `each_row` then judges the rows too: their cum if
// `by_cum`, else their flat. The result is about the worst.
struct gate gate_judge(const struct diff *diff, double limit_percent, bool each_row, bool by_cum);
