// Prints the nanoseconds of CPU time and of wall time for one begin and end, of the kind named.
#include "auger.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef WITH_ITT
#include <ittnotify.h>
#endif

// Keeps the compiler from moving a test out of the loop.
#define WORK() __asm__ volatile("" ::: "memory")

static double now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void header_pairs(long count)
{
    for (long i = 0; i < count; i++) {
        auger_region_begin("assembly");
        WORK();
        auger_region_end();
    }
}

static void itt_pairs(long count)
{
    (void)count;
#ifdef WITH_ITT
    __itt_domain *domain = __itt_domain_create("bench");
    __itt_string_handle *name = __itt_string_handle_create("assembly");
    for (long i = 0; i < count; i++) {
        __itt_task_begin(domain, __itt_null, __itt_null, name);
        WORK();
        __itt_task_end(domain);
    }
#endif
}

static void task_pairs(long count)
{
    void *agent = dlopen(getenv("AUGER_LIBRARY"), RTLD_NOW);
    void (*begin)(const char *, uint64_t, uint64_t) = dlsym(agent, "auger_agent_task_begin");
    void (*end)(uint64_t) = dlsym(agent, "auger_agent_task_end");
    uint64_t low = (uint64_t)&agent - 65536;
    for (long i = 0; i < count; i++) {
        begin("assembly", low, low + 69632);
        end(low);
    }
}

static void clock_pairs(long count)
{
    struct timespec now;
    for (long i = 0; i < 2 * count; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void (*run)(long) = strcmp(argv[1], "header") == 0 ? header_pairs
                        : strcmp(argv[1], "itt") == 0  ? itt_pairs
                        : strcmp(argv[1], "task") == 0 ? task_pairs
                                                       : clock_pairs;
    long count = atol(argv[2]);
    run(1);
    double cpu = now_ns(CLOCK_THREAD_CPUTIME_ID), wall = now_ns(CLOCK_MONOTONIC);
    run(count);
    printf("%f %f\n", (now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) / (double)count,
           (now_ns(CLOCK_MONOTONIC) - wall) / (double)count);
    return 0;
}
