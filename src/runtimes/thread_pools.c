// Native thread pools, whose idle workers spin for a while before they sleep.
#include "runtimes/runtime.h"

static struct activity thread_pool_activity(const struct frame_identity *frame)
{
    // Most of these also call the real work, which is not spinning.
    static const char *const waits[] = {
        "blas_thread_server", "exec_blas_async_wait",    "sched_yield",        "sched_yield@plt",
        "gomp_barrier_wait*", "gomp_team_barrier_wait*", "GOMP_barrier",       "__kmp_wait*",
        "__kmp_yield",        "__kmp_fork_barrier",      "__kmp_join_barrier", NULL
    };
    if (frame->origin == ORIGIN_NATIVE && name_matches_any(frame->name, waits))
        return (struct activity){ CATEGORY_SPIN, REACH_SELF, false };
    return (struct activity){ 0 };
}

const struct runtime thread_pool_runtime = { .activity = thread_pool_activity };
