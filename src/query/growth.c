#include "query/growth.h"

#define EDGE 0.02         // of the top, within which the amount is taken to be at rest
#define LEAST_FIT 0.8     // the share of its variance that a line must explain
#define LEAST_RISE 0.25   // of the top
#define DEEPEST_DIP 0.125 // of the top: a rise from further below an earlier level is a sawtooth's

enum {
    FEWEST_RISES = 5,
    SHORTEST_RISE = (GROWTH_STEPS + 4) / 5
};

struct line {
    double slope, fit;
};

static struct line fit_line(const double *levels, int count)
{
    double mean = 0, middle = (count - 1) / 2.0, both = 0, of_steps = 0, of_levels = 0;
    int rises = 0;
    for (int step = 0; step < count; step++) {
        mean += levels[step] / count;
        rises += step && levels[step] > levels[step - 1];
    }
    for (int step = 0; step < count; step++) {
        both += (step - middle) * (levels[step] - mean);
        of_steps += (step - middle) * (step - middle);
        of_levels += (levels[step] - mean) * (levels[step] - mean);
    }
    if (rises < FEWEST_RISES || both <= 0)
        return (struct line){ 0 };
    return (struct line){ both / of_steps, both * both / (of_steps * of_levels) };
}

double growth_per_step(const double changes[GROWTH_STEPS], double least)
{
    double levels[GROWTH_STEPS], level = 0, top = 0;
    for (int step = 0; step < GROWTH_STEPS; step++) {
        levels[step] = level += changes[step];
        top = level > top ? level : top;
    }
    if (top <= 0)
        return 0;
    int last = 0;
    while (levels[last] < top * (1 - EDGE))
        last++;
    if ((last + 1) * 5 < GROWTH_STEPS * 3)
        return 0;
    // A fill at the start, or a wait for the compiler, comes before the rise and is no part of it.
    struct line best = { 0, LEAST_FIT };
    double highest_before = 0;
    for (int first = 0; last - first + 1 >= SHORTEST_RISE; first++) {
        double rise = levels[last] - levels[first];
        highest_before = levels[first] > highest_before ? levels[first] : highest_before;
        if (rise < least || rise < top * LEAST_RISE ||
            levels[first] < highest_before - top * DEEPEST_DIP)
            continue;
        struct line line = fit_line(levels + first, last - first + 1);
        best = line.fit > best.fit ? line : best;
    }
    return best.slope;
}

double growth_late_level(const double changes[GROWTH_STEPS])
{
    double level = 0, highest = 0;
    for (int step = 0; step < GROWTH_STEPS; step++) {
        level += changes[step];
        highest = step >= GROWTH_STEPS - GROWTH_STEPS / 8 && level > highest ? level : highest;
    }
    return highest;
}
