// Native thread pools, whose idle workers spin for a while before they sleep.
#include "base/text.h"
#include "runtimes/pools.h"
#include "runtimes/runtime.h"

enum pool_kind runtimes_pool_kind(const char *library)
{
    // Python's wheels add a hash to each name.
    static const char *const openmp[] = { "libgomp.*", "libgomp-*", "libomp.*", "libomp-*",
                                          "libomp5*",  "libiomp5*", NULL };
    static const char *const openblas[] = { "libopenblas*", "libscipy_openblas*", NULL };
    if (name_matches_any(library, openmp))
        return POOL_OF_CALLBACKS;
    return name_matches_any(library, openblas) ? POOL_OF_ROUTINES : POOL_NONE;
}

bool runtimes_is_system_library(const char *library)
{
    static const char *const system[] = { "libc.so*",  "libc-2*",    "libpthread*", "ld-musl*",
                                          "ld-linux*", "libstdc++*", "libc++*",     NULL };
    static const char *const windows[] = { "ntdll.dll",      "kernel32.dll",
                                           "kernelbase.dll", "KernelBase.dll",
                                           "msvcrt.dll",     "ucrtbase.dll",
                                           "libwinpthread*", NULL };
    return name_matches_any(library, system) || name_matches_any(library, windows);
}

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

static struct waiting thread_pool_waiting(const struct frame_identity *frame)
{
    static const char *const joins[] = { "__pthread_clockjoin_ex", "pthread_join", "thrd_join",
                                         NULL };
    // Distributions strip these, so only the file tells.
    static const char *const pools[] = {
        "libgomp*",  "libomp*",  "libiomp*",     "libopenblas*", "libscipy_openblas*",
        "libblis*",  "libmkl_*", "libtbb*",      "libuv.*",      "libjemalloc*",
        "libevent*", "libpmix*", "libopen-pal*", "libopen-rte*", "libucs*",
        NULL
    };
    // For pools that are linked statically.
    static const char *const waits[] = { "blas_thread_server", "gomp_thread_start",
                                         "__kmp_fork_barrier", NULL };
    if (name_matches_any(frame->name, joins))
        return (struct waiting){ .role = ROLE_SYSTEM, .category = CATEGORY_WAIT_CHILD };
    if (name_matches_any(frame->name, waits))
        return (struct waiting){ .role = ROLE_POOL_WAIT };
    if (name_matches_any(frame->module, pools) || text_starts_with(frame->name, "gomp_"))
        return (struct waiting){ .role = ROLE_POOL };
    return (struct waiting){ .role = runtimes_is_system_library(frame->module) ? ROLE_SYSTEM
                                                                               : ROLE_PROGRAM };
}

static unsigned thread_pool_traits(const struct frame_identity *frame)
{
    static const char *const forks[] = { "GOMP_parallel*", "__kmpc_fork_call", NULL };
    // The kernel's time in these is that of waiting for work.
    static const char *const waits[] = { "sched_yield", "__sched_yield", "__GI___sched_yield",
                                         "GOMP_barrier", NULL };
    return (name_matches_any(frame->name, forks) ? TRAIT_FORKS : 0) |
           (name_matches_any(frame->name, waits) ? TRAIT_SCHEDULES : 0);
}

static const char *thread_pool_name(const struct frame_identity *frame)
{
    static const char *const blas[] = { "libopenblas*", "libscipy_openblas*", "libblis*",
                                        "libmkl_*", NULL };
    static const char *const openmp[] = { "libgomp*", "libomp*", "libiomp*", NULL };
    if (name_matches_any(frame->module, blas) || text_equal(frame->name, "blas_thread_server"))
        return "BLAS";
    if (name_matches_any(frame->module, openmp) || text_equal(frame->name, "gomp_thread_start"))
        return "OpenMP";
    return text_starts_with(frame->module, "libtbb") ? "TBB" : NULL;
}

const struct runtime thread_pool_runtime = {
    .traits = thread_pool_traits,
    .pool = thread_pool_name,
    .activity = thread_pool_activity,
    .waiting = thread_pool_waiting,
    .schedulers = (const char *const[]){ "libgomp*", "libomp*", "libiomp*", "libtbb*", NULL },
    .plumbing = { [PLUMBING_OF_WAITS] = "(^|/)lib(c|pthread|stdc\\+\\+)\\.so" },
};
