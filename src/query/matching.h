// Finds which frames of several profiles are the same code, although the checkout moved, a script
// was renamed, lines shifted or a JIT numbered things differently.
#pragma once

#include "query/selection.h"

// Takes out of a name, in place, what a compiler or the code's place gives it and may differ in the
// next run. The runtimes know that, and lie above this layer.
typedef void counter_dropper(char *name);

enum diff_side {
    DIFF_OLD,
    DIFF_NEW
};

// One recording. The runs of a side are of the same code.
struct diff_run {
    struct selection *selection;
    enum diff_side side;
    uint32_t *frame_ids; // for each of its frames, the shared one
};

typedef VEC(struct diff_run) diff_run_vec;

struct match_options {
    counter_dropper *drop_counters;  // may be NULL
    const struct mine_options *mine; // only the user's files can have been renamed
};

// Fills `both->frames`, and each run's `frame_ids`, which the caller frees.
void match_frames(diff_run_vec *runs, struct selection *both, struct match_options options);
