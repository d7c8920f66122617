// Finds which frames of two profiles are the same code, although the checkout moved, lines shifted
// or a JIT numbered things differently.
#pragma once

#include "query/selection.h"

// Takes out of a name, in place, the numbers that a compiler gives differently in each run. The
// runtimes know those, and lie above this layer.
typedef void counter_dropper(char *name);

// Fills `both->frames`, and for each side the id there of each of its frames.
void match_frames(struct selection *const sides[2], struct selection *both, uint32_t *const ids[2],
                  counter_dropper *drop_counters);
