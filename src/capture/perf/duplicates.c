#include "capture/perf/duplicates.h"

enum {
    // Two clocks of one thread take turns, so after this long the id belongs to a new thread.
    LONGEST_SILENCE = 16,
    SILENCE_BITS = 8,
    MOST_THREADS = 1 << 16,
};

bool perf_sample_is_echo(struct perf_echoes *echoes, uint32_t tid, uint64_t source)
{
    if (!echoes->possible)
        return false;
    if (echoes->clocks.count > MOST_THREADS)
        u64_map_deinit(&echoes->clocks);
    uint64_t *clock = u64_map_slot(&echoes->clocks, tid), heard = source << SILENCE_BITS;
    bool is_other = *clock && *clock >> SILENCE_BITS != heard >> SILENCE_BITS;
    if (is_other && ++*clock % (1 << SILENCE_BITS) < LONGEST_SILENCE)
        return true;
    *clock = heard;
    return false;
}

// The kernel writes a report to each of a thread's events in turn, with nothing in between.
bool perf_report_is_echo(struct perf_echoes *echoes, uint32_t tid, uint64_t source, uint32_t kind)
{
    if (echoes->possible && tid == echoes->last_tid && kind == echoes->last_kind &&
        source != echoes->last_source)
        return true;
    echoes->last_tid = tid;
    echoes->last_kind = kind;
    echoes->last_source = source;
    return false;
}
