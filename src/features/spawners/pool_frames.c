#include "features/spawners/pool_frames.h"

#include "arch/code.h"
#include "base/text.h"

enum {
    THREAD_START_FRAMES = 3 // the C library's, at most
};

static const struct site *site_of(const struct trace *trace, size_t frame)
{
    return trace->frames.items[frame].site;
}

static bool is_in(const struct trace *trace, size_t frame, struct pool_library pool)
{
    return site_of(trace, frame)->code->owner == pool.module;
}

static bool is_system(const struct trace *trace, size_t frame)
{
    const struct module *module = site_of(trace, frame)->code->owner;
    return module && runtimes_is_system_library(path_basename(module_path(module)));
}

static bool begins_thread(const struct trace *trace, size_t frame)
{
    size_t outer = trace->frames.len - frame - 1;
    bool begins = trace->end == WALK_WHOLE && outer && outer <= THREAD_START_FRAMES;
    while (begins && ++frame < trace->frames.len)
        begins = is_system(trace, frame);
    return begins;
}

bool pool_began_thread(const struct trace *trace, struct pool_library pool)
{
    for (size_t outer = 1; outer <= THREAD_START_FRAMES && outer < trace->frames.len; outer++)
        if (is_in(trace, trace->frames.len - 1 - outer, pool))
            return begins_thread(trace, trace->frames.len - 1 - outer);
    return false;
}

// Work is handed over as a pointer to a function. A pool's own waiting makes no such call.
static bool calls_a_pointer(const struct trace *trace, size_t frame)
{
    const struct site *site = site_of(trace, frame);
    uint64_t target;
    return frame && code_call_before(tables_code(site->code->tables), site->address + 1, &target) ==
                        CALL_INDIRECT;
}

static void add_function(const struct trace *trace, size_t frame, struct pool_call *call)
{
    const struct site *site = site_of(trace, frame);
    if (call->count < MOST_POOL_FUNCTIONS)
        call->functions[call->count++] =
            hash_mix(hash_u64((uintptr_t)site->code), site->function_start) | 1;
}

// `last` is the run's innermost frame.
static void list_callbacks(const struct trace *trace, struct pool_library pool, size_t last,
                           struct pool_call *call)
{
    if (!last || (is_system(trace, last - 1) && !calls_a_pointer(trace, last)))
        return;
    for (size_t frame = last; frame && !is_in(trace, frame - 1, pool); frame--)
        add_function(trace, frame - 1, call);
}

static void list_routines(const struct trace *trace, size_t last, struct pool_call *call)
{
    size_t frame = call->entry;
    while (call->is_worker && frame > last && !calls_a_pointer(trace, frame))
        frame--;
    for (; frame > last; frame--)
        add_function(trace, frame - 1, call);
}

bool pool_next_call(const struct trace *trace, struct pool_library pool, size_t *limit,
                    struct pool_call *call)
{
    while (*limit && !is_in(trace, *limit - 1, pool))
        --*limit;
    if (!*limit)
        return false;
    *call =
        (struct pool_call){ .entry = *limit - 1, .is_worker = begins_thread(trace, *limit - 1) };
    while (*limit && is_in(trace, *limit - 1, pool))
        --*limit;
    if (pool.kind == POOL_OF_CALLBACKS)
        list_callbacks(trace, pool, *limit, call);
    else
        list_routines(trace, *limit, call);
    return true;
}
