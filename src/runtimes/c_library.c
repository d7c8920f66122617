// The allocators and locks of native code, which are known by their names.
#include "runtimes/runtime.h"

static unsigned c_library_traits(const struct frame_identity *frame)
{
    static const char *const allocating[] = { "malloc",         "calloc",         "realloc",
                                              "aligned_alloc",  "memalign",       "posix_memalign",
                                              "operator new*",  "__libc_malloc",  "__libc_calloc",
                                              "__libc_realloc", "_int_malloc",    "_int_realloc",
                                              "__rust_alloc*",  "__rust_realloc", NULL };
    static const char *const freeing[] = { "free",        "cfree",     "operator delete*",
                                           "__libc_free", "_int_free", "__rust_dealloc",
                                           NULL };
    static const char *const locking[] = { "pthread_mutex_lock",
                                           "pthread_mutex_timedlock",
                                           "pthread_mutex_unlock*",
                                           "pthread_rwlock_*",
                                           "pthread_spin_lock",
                                           "mtx_lock",
                                           "flock",
                                           "lll_lock_w*",
                                           "GOMP_critical_*",
                                           "GOMP_atomic_*",
                                           "omp_set_lock",
                                           "omp_unset_lock",
                                           "kmpc_critical*",
                                           NULL };
    static const char *const mapping[] = { "mmap", "mmap64",  "munmap", "mremap",
                                           "brk",  "madvise", NULL };
    if (frame->origin == ORIGIN_MANAGED)
        return 0;
    // The C library has several spellings of each name, as in __GI___libc_free.
    const char *name = frame->name + (strncmp(frame->name, "__GI_", 5) == 0 ? 5 : 0);
    const char *bare = name + strspn(name, "_");
    bool locks = name_matches_any(bare, locking) || strstr(name, "::lock_contended");
    return (name_matches_any(name, allocating) ? TRAIT_ALLOCATES : 0) |
           (name_matches_any(name, freeing) ? TRAIT_ALLOCATES | TRAIT_FREES : 0) |
           (locks ? TRAIT_LOCKS : 0) | (name_matches_any(bare, mapping) ? TRAIT_MAPS_MEMORY : 0);
}

const struct runtime c_library_runtime = { .traits = c_library_traits };
