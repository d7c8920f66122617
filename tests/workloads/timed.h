// Lets a workload say how long its waits really took, since a busy machine stretches them.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double clock_seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// How long this thread has been ready to run, with no CPU to run on.
static inline double run_queue_seconds(void)
{
    char line[100], *second_field;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    strtod(line, &second_field);
    return strtod(second_field, NULL) * 1e-9;
}

// Prints the name, the date at the start, the seconds taken, and those of them in the run queue.
#define TIMED(name, call)                                                          \
    do {                                                                           \
        double queued = run_queue_seconds(), date = clock_seconds(CLOCK_REALTIME); \
        double started = clock_seconds(CLOCK_MONOTONIC);                           \
        call;                                                                      \
        double taken = clock_seconds(CLOCK_MONOTONIC) - started;                   \
        printf("%s %f %f %f\n", name, date, taken, run_queue_seconds() - queued);  \
    } while (0)
