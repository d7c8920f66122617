// The periods at which perf events sample.
#pragma once

#include "base/memory.h"

// A period a few percent off the one asked for, drawn with `random`. A program that paces itself by
// the clock repeats at a round interval, and ticks at a round interval would meet it in one phase.
// The kernel cannot change the period of an inherited event, so each ring keeps its draw.
int64_t perf_vary_period(int64_t period_ns, uint64_t random);

// The same for a count of events, as a prime: it then shares no factor with a loop's count. A
// period of 1 stays.
int64_t perf_vary_count(int64_t period, uint64_t random);

// How many page faults one clue stands for. Clues then come about as often as ticks would have.
int64_t perf_faults_per_clue(int64_t period_ns);
