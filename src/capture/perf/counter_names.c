#include "capture/perf/counter_names.h"

#include <linux/perf_event.h>
#include <strings.h>

#define HARDWARE(name, alias, event, period)                                  \
    {                                                                         \
        name, alias, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event, period, false \
    }
#define SOFTWARE(name, alias, event, period, only_in_kernel)                           \
    {                                                                                  \
        name, alias, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event, period, only_in_kernel \
    }
#define CACHE_RESULT(name, cache, operation, result, period)                        \
    {                                                                               \
        name, NULL, PERF_TYPE_HW_CACHE,                                             \
            PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                PERF_COUNT_HW_CACHE_RESULT_##result << 16,                          \
            period, false                                                           \
    }
#define CACHE(name, plural, cache, operation, accesses, misses)    \
    CACHE_RESULT(name plural, cache, operation, ACCESS, accesses), \
        CACHE_RESULT(name "-misses", cache, operation, MISS, misses)

const struct generic_counter generic_counters[] = {
    HARDWARE("cycles", "cpu-cycles", CPU_CYCLES, 3000000),
    HARDWARE("instructions", NULL, INSTRUCTIONS, 4000000),
    HARDWARE("cache-references", NULL, CACHE_REFERENCES, 100000),
    HARDWARE("cache-misses", NULL, CACHE_MISSES, 40000),
    HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS, 1000000),
    HARDWARE("branch-misses", NULL, BRANCH_MISSES, 40000),
    HARDWARE("bus-cycles", NULL, BUS_CYCLES, 1000000),
    HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND, 2000000),
    HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND, 2000000),
    HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES, 3000000),

    CACHE("L1-dcache-load", "s", L1D, READ, 2000000, 200000),
    CACHE("L1-dcache-store", "s", L1D, WRITE, 1000000, 100000),
    CACHE("L1-dcache-prefetch", "es", L1D, PREFETCH, 200000, 100000),
    CACHE("L1-icache-load", "s", L1I, READ, 1000000, 50000),
    CACHE("L1-icache-prefetch", "es", L1I, PREFETCH, 200000, 50000),
    CACHE("LLC-load", "s", LL, READ, 50000, 20000),
    CACHE("LLC-store", "s", LL, WRITE, 50000, 20000),
    CACHE("LLC-prefetch", "es", LL, PREFETCH, 50000, 20000),
    CACHE("dTLB-load", "s", DTLB, READ, 2000000, 20000),
    CACHE("dTLB-store", "s", DTLB, WRITE, 1000000, 20000),
    CACHE("dTLB-prefetch", "es", DTLB, PREFETCH, 200000, 20000),
    CACHE("iTLB-load", "s", ITLB, READ, 1000000, 10000),
    CACHE("branch-load", "s", BPU, READ, 1000000, 40000),
    CACHE("node-load", "s", NODE, READ, 20000, 20000),
    CACHE("node-store", "s", NODE, WRITE, 20000, 20000),
    CACHE("node-prefetch", "es", NODE, PREFETCH, 20000, 20000),

    SOFTWARE("page-faults", "faults", PAGE_FAULTS, 200, false),
    SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN, 200, false),
    SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ, 5, false),
    SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS, 100, false),
    SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS, 100, false),
    SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES, 20, true),
    SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS, 1, true),
    SOFTWARE("cpu-clock", NULL, CPU_CLOCK, 1000000, false),
    SOFTWARE("task-clock", NULL, TASK_CLOCK, 1000000, false),
    { 0 },
};

const struct generic_counter *generic_counter_find(const char *name)
{
    for (const struct generic_counter *known = generic_counters; known->name; known++)
        if (strcasecmp(name, known->name) == 0 ||
            (known->alias && strcasecmp(name, known->alias) == 0))
            return known;
    return NULL;
}
