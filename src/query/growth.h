// Tells steady growth from a one-time fill, a plateau and a sawtooth.
#pragma once

#include <stdint.h>

enum {
    GROWTH_STEPS = 64
};

// `changes` are the net changes of an amount in equal steps of a run. Returns its growth for each
// step, or 0 unless it rose to its top along a line: by `least` and by a quarter of that top, over
// a fifth of the run or more, and into the last two fifths.
double growth_per_step(const double changes[GROWTH_STEPS], double least);
// The highest that the amount was in the last eighth of the run.
double growth_late_level(const double changes[GROWTH_STEPS]);
