// Work of a known cost, for workloads whose answer a test asserts.
#pragma once

#include <stdint.h>
#include <time.h>

// Keeps a function whole, under its own name, and out of tail calls.
#if defined(__clang__)
#define SEPARATE __attribute__((noinline, disable_tail_calls))
#else
#define SEPARATE __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline __attribute__((always_inline)) double thread_cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) void burn_steps(long steps)
{
    uint64_t state = 1;
    for (long i = 0; i < steps; i++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

// Runs `work`, a statement that does `steps` units of it, for this much of the thread's CPU time,
// however busy the machine is. It reads the clock seldom, since each reading lets the scheduler end
// a turn before a tick has seen it.
#define BURN(seconds, fewest_steps, work)                                            \
    do {                                                                             \
        long steps = 2L * (fewest_steps);                                            \
        for (double now = thread_cpu_seconds(), end = now + (seconds); now < end;) { \
            double before = now;                                                     \
            work;                                                                    \
            now = thread_cpu_seconds();                                              \
            double growth = 0.6 * (end - now) / (now - before + 1e-9);               \
            steps = (long)((double)steps * (growth < 16 ? growth : 16));             \
            steps = steps < (fewest_steps) ? (fewest_steps) : steps;                 \
        }                                                                            \
    } while (0)

// The time is spent in the caller.
static inline __attribute__((always_inline)) void burn_seconds(double seconds)
{
    BURN(seconds, 100000, burn_steps(steps));
}

// Works until one of the kernel's ticks has found this thread in the caller. A CPU timer fires only
// at a tick, and on a crowded machine a short thread can get all of its turns between them.
static inline __attribute__((always_inline)) void burn_until_tick(void)
{
    const clockid_t user_time_by_ticks = -3; // of this thread, as Linux encodes it
    struct timespec before, now;
    clock_gettime(user_time_by_ticks, &before);
    do {
        burn_steps(100000);
        clock_gettime(user_time_by_ticks, &now);
    } while (now.tv_nsec == before.tv_nsec);
}
