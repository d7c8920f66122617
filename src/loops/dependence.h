// Whether a loop's iterations could run side by side.
#pragma once

#include "loops/flow.h"
#include "loops/loops.h"

enum {
    LONGEST_LOOP = 256
};

// `body` has the instructions of one iteration, and `approach` those that lead to its first.
enum loop_shape dependence_judge(const struct flow *flow, const u32_vec *approach,
                                 const u32_vec *body);
