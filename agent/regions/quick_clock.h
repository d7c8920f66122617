// CLOCK_MONOTONIC at a third of its cost, for one thread that reads it very often.
//
// For a short while after a true reading, the CPU's tick counter says how much later it is. No
// error can last beyond that while, so the counter need not be steady or alike on every CPU.
#pragma once

#include "arch/agent_arch.h"
#include "os/clock.h"

#include <stdbool.h>

enum {
    QUICK_CLOCK_WHILE_TICKS = 1 << 18, // about 0.1 ms
    QUICK_CLOCK_RATE_TICKS = 1 << 22,  // over which the rate is measured
    QUICK_CLOCK_SHARP_TICKS = 1 << 10, // a reading that took longer was interrupted
    QUICK_CLOCK_FRACTION_BITS = 28
};

// Starts zeroed.
struct quick_clock {
    struct clock_reading {
        uint64_t ticks;
        int64_t ns;
    } last, rate_start;
    uint64_t ns_per_tick; // fixed point; 0 until known
};

static __attribute__((noinline, unused)) int64_t quick_clock_read_true(struct quick_clock *clock,
                                                                       uint64_t ticks_before)
{
    int64_t now_ns = monotonic_ns();
    uint64_t took = arch_ticks() - ticks_before;
    if (took > QUICK_CLOCK_SHARP_TICKS)
        return now_ns;
    clock->last = (struct clock_reading){ ticks_before + took / 2, now_ns };
    uint64_t ticks = clock->last.ticks - clock->rate_start.ticks;
    uint64_t ns = now_ns - clock->rate_start.ns;
    if (ticks >= QUICK_CLOCK_RATE_TICKS) {
        bool believable = ns < NS_PER_S && ns < ticks * 4 && ticks < ns * 16;
        clock->ns_per_tick = believable ? (ns << QUICK_CLOCK_FRACTION_BITS) / ticks : 0;
        clock->rate_start = clock->last;
    }
    return now_ns;
}

// It may go back by some nanoseconds.
static inline int64_t quick_clock_ns(struct quick_clock *clock)
{
    uint64_t ticks = arch_ticks(), since = ticks - clock->last.ticks;
    if (since >= QUICK_CLOCK_WHILE_TICKS || !clock->ns_per_tick)
        return quick_clock_read_true(clock, ticks);
    return clock->last.ns + (int64_t)(since * clock->ns_per_tick >> QUICK_CLOCK_FRACTION_BITS);
}

// Makes the next reading a true one, and so later than every true one before it.
static inline void quick_clock_expire(struct quick_clock *clock)
{
    clock->last.ticks = 0;
}
