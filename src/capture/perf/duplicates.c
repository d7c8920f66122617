#include "capture/perf/duplicates.h"

enum {
    // Two events of one thread sample in turn. If the counted one misses this many turns, the
    // thread's exit was lost and its id now belongs to another.
    MOST_MISSED_TURNS = 16,
    TURN_BITS = 8,
    MOST_THREADS = 1 << 16, // reached only when exits are lost
};

void duplicate_filter_deinit(struct duplicate_filter *filter)
{
    u64_map_deinit(&filter->counted);
    vec_free(&filter->exited);
}

static uint64_t series_key(uint32_t tid, bool is_fault)
{
    return (uint64_t)is_fault << 32 | tid;
}

bool duplicate_filter_drops_sample(struct duplicate_filter *filter, uint32_t tid, bool is_fault,
                                   uint64_t event_id)
{
    if (!filter->is_needed)
        return false;
    if (filter->counted.count > MOST_THREADS)
        u64_map_deinit(&filter->counted);
    uint64_t *counted = u64_map_slot(&filter->counted, series_key(tid, is_fault));
    uint64_t fresh = event_id << TURN_BITS;
    bool is_other = *counted && *counted >> TURN_BITS != fresh >> TURN_BITS;
    if (is_other && ++*counted % (1 << TURN_BITS) < MOST_MISSED_TURNS)
        return true;
    *counted = fresh;
    return false;
}

// The kernel writes a report to each of a thread's events in turn, with nothing in between.
bool duplicate_filter_drops_report(struct duplicate_filter *filter, uint32_t tid, uint64_t event_id,
                                   uint32_t kind)
{
    if (filter->is_needed && tid == filter->last_tid && kind == filter->last_kind &&
        event_id != filter->last_event_id)
        return true;
    filter->last_tid = tid;
    filter->last_kind = kind;
    filter->last_event_id = event_id;
    return false;
}

void duplicate_filter_forget(struct duplicate_filter *filter, const u32_vec *tids)
{
    vec_for_each (tid, tids) {
        u64_map_remove(&filter->counted, series_key(*tid, false));
        u64_map_remove(&filter->counted, series_key(*tid, true));
    }
}
