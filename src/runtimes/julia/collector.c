// Julia's garbage collector, as `--heap` hooks it. The agent's half is agent/heap/julia.
#include "runtimes/collector.h"

#include "base/text.h"
#include "runtimes/julia/holders.h"

#define NAMES(...)        \
    (const char *const[]) \
    {                     \
        __VA_ARGS__, NULL \
    }

enum {
    OLDEST_MINOR = 10,
    NEWEST_MINOR = 12
};

// 12 from libjulia-internal.so.1.12.5.
static uint64_t minor_version(const char *library)
{
    static const char mark[] = ".so.1.";
    const char *version = strstr(library, mark);
    uint64_t minor = version ? strtoul(version + strlen(mark), NULL, 10) : 0;
    return minor >= OLDEST_MINOR && minor <= NEWEST_MINOR ? minor : 0;
}

static bool is_allocator(const char *name)
{
    name += name[0] == 'i'; // the spelling of exported functions
    return text_starts_with(name, "jl_gc_") && strstr(name, "alloc");
}

static char *describe_unknown(const char *library)
{
    return xasprintf("the internals of its Julia (%s) are not recognised, so GC objects are "
                     "missing and only native allocations are shown; use Julia 1.%d to 1.%d, with "
                     "that library not stripped",
                     library, OLDEST_MINOR, NEWEST_MINOR);
}

const struct collector julia_collector = {
    .library = "libjulia-internal",
    .symbols = { [COLLECTOR_REPORT] = NAMES("_maybe_record_alloc_to_profile"),
                 [COLLECTOR_START] = NAMES("jl_start_alloc_profile"),
                 [COLLECTOR_STOP] = NAMES("jl_stop_alloc_profile"),
                 [COLLECTOR_ENABLED] = NAMES("g_alloc_profile_enabled"),
                 [COLLECTOR_TYPE_TABLE] = NAMES("ijl_small_typeof"),
                 [COLLECTOR_POOL] = NAMES("ijl_gc_small_alloc", "ijl_gc_pool_alloc_instrumented",
                                          "ijl_gc_pool_alloc"),
                 [COLLECTOR_SWEEP] =
                     NAMES("jl_gc_sweep_stack_pools_and_mtarraylist_buffers", "sweep_stack_pools"),
                 [COLLECTOR_CALLBACKS] = NAMES("gc_cblist_post_gc") },
    .version = minor_version,
    .is_allocator = is_allocator,
    .is_library = julia_is_library,
    .find_holders = julia_find_holders,
    .objects = "Julia objects",
    .describe_unknown = describe_unknown,
    .only_objects = "it was already running, so only Julia's GC objects are shown; "
                    "for the rest, start it under auger record --heap",
    .attached_note = "The in-use and peak metrics leave out what Julia allocated before the "
                     "recording began.",
};
