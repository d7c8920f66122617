// Two profiles, or two sets of repeated runs, under one query. Frames are matched whatever their
// folders, lines and JIT numbers, and each change comes with its noise.
//
// A diff owns its selections. The profiles must outlive it.
#pragma once

#include "query/matching.h"
#include "query/noise.h"
#include "query/tree.h"

struct diff_row {
    int64_t flat[2], cum[2]; // by side: the mean of its runs
    uint32_t frame;
    struct noise flat_noise, cum_noise;
};

struct diff {
    // Both sides' stacks over one table of frames. Its two categories are the sides, so in
    // tree_compute(diff->both, ...) a node's parts are its old and new values, and cum their sum.
    // It suits trees, rows, searches and selection_describe, but has no labels or times.
    struct selection *both;
    VEC(struct diff_row) rows; // by the size of the change in flat, or in cum if the query says so
    int64_t total[2], selected[2];
    struct noise noise;         // of the change in `selected`
    double scale;               // by which the new values were multiplied, on average
    struct selection *sides[2]; // of each side's first run
    diff_run_vec runs;          // the old side's first
    size_t run_count[2];
    // Sentences on why no verdict can rest on it: a run crashed or is empty, a filter matches
    // nothing.
    string_vec faults;
};

// How much a row's value grew.
static inline int64_t diff_change(const int64_t values[2])
{
    return value_difference(values[DIFF_NEW], values[DIFF_OLD]);
}

struct diff_options {
    bool normalize;                 // scales every run to the old side's total
    counter_dropper *drop_counters; // may be NULL
    bool by_group;                  // the rows are the labels' values, and their flat is their cum
};

struct diff_input {
    const struct profile *profile;
    enum diff_side side;
    const char *name; // for messages
};

// The old side's runs come first, and each side has at least one.
struct diff *diff_compute_runs(const struct diff_input *inputs, size_t count,
                               const struct query *query, struct diff_options options,
                               struct error *error);
struct diff *diff_compute(const struct profile *old, const struct profile *new,
                          const struct query *query, struct diff_options options,
                          struct error *error);
// The metric of a comparison whose query names none. NULL when the runs share none.
const char *diff_usual_metric(const struct diff_input *inputs, size_t count);
// Brings a value of one side's own selection to the scale of the comparison.
int64_t diff_scaled(const struct diff *diff, enum diff_side side, int64_t value);
void diff_destroy(struct diff *diff);
void diff_destroy_pointee(struct diff **diff);
#define AUTO_DIFF CLEANUP(diff_destroy_pointee)

// Subtracts `base` from `profile` sample by sample, as pprof's -base does, and spoils `base`.
// With `base_is_total`, as with -diff_base, percentages are then of the base's total.
bool profile_subtract(struct profile *profile, struct profile *base, bool base_is_total,
                      bool normalize, struct error *error);
