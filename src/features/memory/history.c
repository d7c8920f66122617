#include "features/memory/history.h"

#include "os/clock.h"

#define SHORTEST_GAP_NS (50 * NS_PER_MS)

enum {
    GAPS_SO_FAR = 40, // a gap is at least this fraction of the time that has passed
    NEW_HIGH_PERCENT = 10
};

void part_history_flush(struct profile *profile, struct part_history *history)
{
    if (!history->is_waiting)
        return;
    for (int part = 0; part < MEMORY_PART_COUNT; part++) {
        if (!history->parts[part])
            continue;
        AUTO_FREE char *name = xasprintf(COUNTER_RSS_PART "%d", part);
        struct counter_point point = { history->time_ns, (double)history->parts[part],
                                       profile_string(profile, name),
                                       profile_string(profile, UNIT_BYTES), history->label_set };
        vec_push(&profile->attached.counters, point);
    }
    history->is_waiting = false;
    history->saved_ns = history->time_ns;
    history->most_saved_bytes = MAX(history->most_saved_bytes, memory_explained(history->parts));
}

static bool is_worth_saving(const struct part_history *history, int64_t now_ns)
{
    int64_t rise = memory_explained(history->parts) - history->most_saved_bytes;
    return now_ns - history->saved_ns >= MAX(SHORTEST_GAP_NS, now_ns / GAPS_SO_FAR) ||
           rise > history->most_saved_bytes / 100 * NEW_HIGH_PERCENT;
}

void part_history_extend(struct profile *profile, struct part_history *history, int64_t time_ns,
                         const int64_t parts[MEMORY_PART_COUNT])
{
    if (time_ns < history->time_ns || !memory_explained(parts))
        return;
    if (time_ns > history->time_ns && is_worth_saving(history, time_ns))
        part_history_flush(profile, history);
    history->is_waiting = true;
    history->time_ns = time_ns;
    memcpy(history->parts, parts, sizeof history->parts);
}

void part_history_settle(struct profile *profile, struct part_history *history)
{
    if (profile->duration_ns - history->time_ns >= NS_PER_S &&
        is_worth_saving(history, profile->duration_ns))
        part_history_flush(profile, history);
}
