// Flat and cumulative values by frame, and a frame's callers and callees.
// A sample counts once for a frame or a call, however often its stack repeats it.
#pragma once

#include "query/selection.h"

typedef VEC(struct row) row_vec;

// Adds up the frames that share a key, below `key_count`. The result, which the caller frees, is
// indexed by key. NULL makes each frame its own key.
struct row *rows_by_key(const struct selection *selection, const uint32_t *key_of_frame,
                        size_t key_count);
// Every frame that has a value, by the size of flat or of cum, then by name.
row_vec rows_compute(const struct selection *selection, bool by_cum);
// The same in no order.
row_vec rows_unsorted(const struct selection *selection);
// Sorts, and drops the rows past `limit`. That is quicker than to sort them all.
void rows_sort_first(row_vec *rows, const struct selection *selection, bool by_cum, size_t limit);
void rows_sort(row_vec *rows, const struct selection *selection, bool by_cum);
// Drops the rows whose cum is under `fraction` of the selected value, then those past `limit`.
// Either does nothing unless it is above 0.
void rows_trim(row_vec *rows, const struct selection *selection, double fraction, int64_t limit);

// The value under which pprof drops a node or an edge.
uint64_t selection_cutoff(const struct selection *selection, double fraction);

// Orders for sorting.
int frames_compare(const struct selection *selection, uint32_t left, uint32_t right);

static inline int larger_first(int64_t a, int64_t b)
{
    return COMPARE(value_magnitude(b), value_magnitude(a));
}

struct call {
    int64_t value;
    uint32_t caller, callee; // frames; never the same one
    bool inlined;            // in every stack
    bool residual;           // in some stack it passes through frames that were left out
};

typedef VEC(struct call) call_vec;

// The calls from or to the frames for which `wanted[frame]` is set, largest first.
call_vec calls_around(const struct selection *selection, const bool *wanted);
// The calls that remain when only the frames with `kept[frame]` are in the stacks, largest first.
call_vec calls_between(const struct selection *selection, const bool *kept);
