// Julia's table has its own threads and the collector's. The others are known by the function in
// which they start.
#include "runtimes/julia/thread_names.h"

#include "base/text.h"
#include "os/clock.h"
#include "runtimes/runtime.h"

#define LIST_EVERY_NS (20 * NS_PER_MS)

enum {
    FRAMES_TO_START = 3, // the C library has two below a thread's function
    MOST_NAMED = 1 << 14
};

void thread_names_note_runtime(struct thread_names *names, const struct module *runtime)
{
    names->runtime = runtime;
    module_find_symbol(runtime, "signal_listener", true, &names->signal_listener);
}

void thread_names_deinit(struct thread_names *names)
{
    vec_free(&names->threads);
    u64_map_deinit(&names->named);
}

static void tell_name(struct thread_names *names, struct live_process *process, uint32_t tid,
                      const char *part)
{
    if (tid && names->named.count < MOST_NAMED && !(*u64_map_slot(&names->named, tid))++)
        process->tell_part(process, tid, part);
}

// The table has the interactive threads, the default ones, the collector's, and then those that
// other code started and Julia adopted.
struct pool_sizes {
    uint32_t interactive, usual, collecting;
};

static bool read_pool_sizes(struct julia_reader *reader, struct pool_sizes *sizes)
{
    uint64_t pools = julia_word(reader, julia_c_symbol(reader, "jl_n_threads_per_pool"));
    return julia_read(reader, pools, sizes, offsetof(struct pool_sizes, collecting)) &&
           julia_read(reader, julia_c_symbol(reader, "jl_n_gcthreads"), &sizes->collecting,
                      sizeof sizes->collecting);
}

static void tell_listed(struct thread_names *names, struct julia_reader *reader,
                        struct live_process *process)
{
    if (!names->has_layout) {
        struct layouts *layouts = layouts_open(names->runtime);
        names->layout = julia_thread_layout_of(layouts);
        layouts_close(layouts);
        names->has_layout = true;
    }
    size_t before = names->threads.len;
    struct pool_sizes sizes;
    julia_threads_update(reader, &names->layout, &names->threads);
    if (names->threads.len == before || !read_pool_sizes(reader, &sizes))
        return;
    vec_for_each (thread, &names->threads) {
        uint64_t running = (uint64_t)sizes.interactive + sizes.usual;
        bool collects = thread->index >= running && thread->index < running + sizes.collecting;
        const char *pool = thread->index < sizes.interactive ? "interactive"
                           : thread->index < running         ? "default"
                                                             : "foreign";
        AUTO_FREE char *part = xasprintf("thread %u :%s", thread->index + 1, pool);
        tell_name(names, process, thread->tid, collects ? "GC" : part);
    }
}

static const char *part_by_start(const struct thread_names *names, const struct trace *trace)
{
    static const char *const algebra[] = { "libopenblas*", "libblis*", NULL };
    if (trace->end != WALK_WHOLE || trace->frames.len < FRAMES_TO_START)
        return NULL;
    const struct site *start = trace->frames.items[trace->frames.len - FRAMES_TO_START].site;
    const struct module *module = start->code->owner;
    if (module == names->runtime)
        return start->function_start == names->signal_listener ? "signals" : NULL;
    return module && name_matches_any(path_basename(module_path(module)), algebra) ? "BLAS" : NULL;
}

void thread_names_tell(struct thread_names *names, struct julia_reader *reader,
                       struct live_process *process, uint32_t tid, int64_t time_ns,
                       const struct trace *trace)
{
    if (!names->runtime)
        return;
    // A thread that is never sampled still has time, in the kernel.
    if (time_ns - names->listed_ns >= LIST_EVERY_NS) {
        names->listed_ns = time_ns;
        tell_listed(names, reader, process);
    }
    bool is_named = u64_map_find(&names->named, tid);
    const char *part = is_named || tid == process->pid ? NULL : part_by_start(names, trace);
    if (part)
        tell_name(names, process, tid, part);
}
