// Two profiles under one query, with frames matched whatever their folders and JIT numbers.
//
// A diff owns its selections. Both profiles must outlive it.
#pragma once

#include "query/matching.h"
#include "query/tree.h"

enum diff_side {
    DIFF_OLD,
    DIFF_NEW
};

struct diff_row {
    int64_t flat[2], cum[2]; // by side
    uint32_t frame;
};

struct diff {
    // Both sides' stacks over one table of frames. Its two categories are the sides, so in
    // tree_compute(diff->both, ...) a node's parts are its old and new values, and cum their sum.
    // It suits trees, rows, searches and selection_describe, but has no labels or times.
    struct selection *both;
    VEC(struct diff_row) rows; // by the size of the change in flat, or in cum if the query says so
    int64_t total[2], selected[2];
    double scale; // by which the new values were multiplied
    struct selection *sides[2];
};

// How much a row's value grew.
static inline int64_t diff_change(const int64_t values[2])
{
    return value_difference(values[DIFF_NEW], values[DIFF_OLD]);
}

struct diff_options {
    bool normalize;                 // scales the new profile to the old one's total
    counter_dropper *drop_counters; // may be NULL
};

struct diff *diff_compute(const struct profile *old, const struct profile *new,
                          const struct query *query, struct diff_options options,
                          struct error *error);
void diff_destroy(struct diff *diff);
void diff_destroy_pointee(struct diff **diff);
#define AUTO_DIFF CLEANUP(diff_destroy_pointee)

// Subtracts `base` from `profile` sample by sample, as pprof's -base does, and spoils `base`.
// With `base_is_total`, as with -diff_base, percentages are then of the base's total.
bool profile_subtract(struct profile *profile, struct profile *base, bool base_is_total,
                      bool normalize, struct error *error);
