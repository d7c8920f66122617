#include "profile/timeline.h"

#include "base/clock.h"

enum {
    FIRST_BUDGET = 3 << 20
};

void timeline_init(struct timeline *timeline)
{
    *timeline = (struct timeline){ .slot_ns = NS_PER_MS, .budget = FIRST_BUDGET };
}

void timeline_deinit(struct timeline *timeline)
{
    vec_free(&timeline->ticks);
}

// Widens the slots 2^shift times. A sample's ticks come in order of time, near enough, so each is
// merged into the one before it if they then coincide.
static void merge_ticks(struct timeline *timeline, unsigned shift)
{
    timeline->slot_ns <<= shift;
    size_t samples = 0, metrics = 0, kept = 0;
    vec_for_each (tick, &timeline->ticks) {
        samples = MAX(samples, (size_t)tick->sample + 1);
        metrics = MAX(metrics, (size_t)tick->metric + 1);
    }
    AUTO_FREE uint32_t *latest = xcalloc(samples * metrics, sizeof *latest); // an index, plus 1
    struct tick *ticks = timeline->ticks.items;
    for (size_t i = 0; i < timeline->ticks.len; i++) {
        struct tick tick = ticks[i];
        uint64_t last = ((uint64_t)tick.slot + tick.slots - 1) >> shift;
        tick.slot = (uint32_t)((uint64_t)tick.slot >> shift);
        tick.slots = (uint32_t)(last - tick.slot + 1);
        uint32_t *place = &latest[tick.sample * metrics + tick.metric];
        struct tick *before = *place ? &ticks[*place - 1] : NULL;
        if (before && before->slot == tick.slot && before->slots == tick.slots) {
            before->value = (int64_t)((uint64_t)before->value + (uint64_t)tick.value);
        } else {
            ticks[kept++] = tick;
            *place = (uint32_t)kept;
        }
    }
    timeline->ticks.len = kept;
    timeline->generation++;
}

void timeline_coarsen(struct timeline *timeline, int64_t slot_ns)
{
    unsigned shift = 0;
    while (timeline->slot_ns << shift < MIN(slot_ns, TIMELINE_LAST_NS))
        shift++;
    if (shift)
        merge_ticks(timeline, shift);
}

static uint32_t last_slot(const struct timeline *timeline)
{
    uint32_t last = 0;
    vec_for_each (tick, &timeline->ticks)
        last = MAX(last, tick->slot + tick->slots - 1);
    return last;
}

// Ticks of distinct samples never merge, so at a few hundred slots the budget grows instead.
// A timeline that outgrows that too, as one of a thousand ranks does, keeps a few dozen.
static void make_room(struct timeline *timeline)
{
    uint32_t fewest_slots = timeline->ticks.len > FIRST_BUDGET + FIRST_BUDGET / 4 ? 32 : 256;
    size_t roomy = timeline->budget / 4 * 3;
    for (uint32_t last = last_slot(timeline);
         timeline->ticks.len > roomy && last >= 2 * fewest_slots; last /= 2)
        merge_ticks(timeline, 1);
    if (timeline->ticks.len > roomy)
        timeline->budget = timeline->ticks.len + timeline->ticks.len / 2;
}

void timeline_delay(struct timeline *timeline, int64_t slots)
{
    if (!slots || !timeline->ticks.len)
        return;
    unsigned shift = 0;
    while ((slots + last_slot(timeline)) >> shift >= INT32_MAX - 1)
        shift++;
    if (shift)
        merge_ticks(timeline, shift);
    vec_for_each (tick, &timeline->ticks)
        tick->slot += (uint32_t)(slots >> shift);
    timeline->generation++;
}

void timeline_join(struct timeline *timeline, struct timeline *added)
{
    if (!added->ticks.len)
        return;
    timeline_coarsen(timeline, added->slot_ns);
    timeline_coarsen(added, timeline->slot_ns);
    vec_append(&timeline->ticks, added->ticks.items, added->ticks.len);
    if (timeline->ticks.len >= timeline->budget)
        make_room(timeline);
}

void timeline_add(struct timeline *timeline, uint32_t sample, uint32_t metric, int64_t value,
                  int64_t start_ns, int64_t duration_ns)
{
    if (timeline->ticks.len >= timeline->budget) {
        if (timeline->slot_ns > NS_PER_MS)
            merge_ticks(timeline, 0); // those added since the last widening
        make_room(timeline);
    }
    start_ns = MIN(MAX(start_ns, 0), TIMELINE_LAST_NS);
    int64_t last_ns = start_ns + MIN(MAX(duration_ns, 1), TIMELINE_LAST_NS) - 1;
    while (last_ns / timeline->slot_ns >= INT32_MAX)
        timeline_coarsen(timeline, timeline->slot_ns * 2);
    uint32_t slot = (uint32_t)(start_ns / timeline->slot_ns);
    uint32_t slots = (uint32_t)(last_ns / timeline->slot_ns) - slot + 1;
    vec_push(&timeline->ticks, (struct tick){ slot, slots, sample, metric, value });
}

int64_t timeline_value_before(const struct timeline *timeline, const struct tick *tick,
                              int64_t time_ns)
{
    // A slot counts as before a time once its middle is, so an instant is never split.
    int64_t boundary =
        (MIN(MAX(time_ns, 0), 4 * TIMELINE_LAST_NS) + timeline->slot_ns / 2) / timeline->slot_ns;
    int64_t slots = boundary - tick->slot;
    if (slots <= 0)
        return 0;
    return slots >= tick->slots ? tick->value
                                : (int64_t)((__int128)tick->value * slots / tick->slots);
}
