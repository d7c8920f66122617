#include "profile/timeline.h"

#include "os/clock.h"

#include <math.h>

enum {
    FIRST_BUDGET = 3 << 20,
    LOOK_AHEAD = 16
};

void timeline_init(struct timeline *timeline)
{
    *timeline = (struct timeline){ .slot_ns = NS_PER_MS, .budget = FIRST_BUDGET };
}

void timeline_deinit(struct timeline *timeline)
{
    vec_free(&timeline->ticks);
}

// For each sample and metric, one more than the index of its latest tick.
struct series {
    size_t metrics;
    u32_vec latest;
    VEC(double) totals; // by metric
};

static void series_init(struct series *series, const struct timeline *timeline)
{
    *series = (struct series){ 0 };
    size_t samples = 0;
    vec_for_each (tick, &timeline->ticks) {
        samples = MAX(samples, (size_t)tick->sample + 1);
        if (tick->metric >= series->totals.len)
            vec_resize(&series->totals, (size_t)tick->metric + 1);
        series->totals.items[tick->metric] += fabs((double)tick->value);
    }
    series->metrics = series->totals.len;
    vec_resize(&series->latest, samples * series->metrics);
}

static void series_deinit(struct series *series)
{
    vec_free(&series->latest);
    vec_free(&series->totals);
}

static uint32_t *latest_of(const struct series *series, const struct tick *tick)
{
    return &series->latest.items[tick->sample * series->metrics + tick->metric];
}

// Widens the slots 2^shift times. A tick joins the one before it of its sample if they coincide, or
// if together they are at most `share` of their metric. A sample's ticks come in order of time,
// near enough.
static void fold_ticks(struct timeline *timeline, struct series *series, unsigned shift,
                       double share)
{
    timeline->slot_ns <<= shift;
    vec_for_each (latest, &series->latest)
        *latest = 0;
    struct tick *ticks = timeline->ticks.items;
    size_t kept = 0;
    for (size_t i = 0, count = timeline->ticks.len; i < count; i++) {
        // Both tables are read at random, and are larger than the cache.
        if (i + 2 * LOOK_AHEAD < count) {
            __builtin_prefetch(latest_of(series, &ticks[i + 2 * LOOK_AHEAD]));
            __builtin_prefetch(&ticks[MAX(*latest_of(series, &ticks[i + LOOK_AHEAD]), 1) - 1]);
        }
        const struct tick *tick = &ticks[i];
        uint32_t slot = (uint32_t)((uint64_t)tick->slot >> shift);
        uint32_t end = (uint32_t)(((uint64_t)tick->slot + tick->slots - 1) >> shift) + 1;
        uint32_t *latest = latest_of(series, tick);
        struct tick *before = *latest ? &ticks[*latest - 1] : NULL;
        if (before && ((before->slot == slot && before->slots == end - slot) ||
                       fabs((double)before->value) + fabs((double)tick->value) <=
                           share * series->totals.items[tick->metric])) {
            end = MAX(before->slot + before->slots, end);
            before->slot = MIN(before->slot, slot);
            before->slots = end - before->slot;
            before->value = (int64_t)((uint64_t)before->value + (uint64_t)tick->value);
        } else {
            ticks[kept++] =
                (struct tick){ slot, end - slot, tick->sample, tick->metric, tick->value };
            *latest = (uint32_t)kept;
        }
    }
    timeline->ticks.len = kept;
    timeline->generation++;
}

static void merge_ticks(struct timeline *timeline, unsigned shift)
{
    CLEANUP(series_deinit) struct series series;
    series_init(&series, timeline);
    fold_ticks(timeline, &series, shift, 0);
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

static void make_room(struct timeline *timeline)
{
    // A timeline that has outgrown its first budget, as one of a thousand ranks does, keeps fewer.
    uint32_t fewest_slots = timeline->ticks.len > FIRST_BUDGET + FIRST_BUDGET / 4 ? 32 : 512;
    size_t roomy = timeline->budget / 2;
    CLEANUP(series_deinit) struct series series;
    series_init(&series, timeline);
    if (timeline->slot_ns > NS_PER_MS)
        fold_ticks(timeline, &series, 0, 0); // those added since the last widening
    for (uint32_t last = last_slot(timeline);
         timeline->ticks.len > roomy && last >= 2 * fewest_slots; last /= 2)
        fold_ticks(timeline, &series, 1, 0);
    // Wider slots would blur the heavy samples for the sake of the many light ones.
    for (size_t factor = 2; factor <= 16 && timeline->ticks.len > roomy; factor *= 2)
        fold_ticks(timeline, &series, 0,
                   (double)(factor * series.metrics) / (double)timeline->budget);
    // Each sample needs at least one tick, so with very many samples the budget has to grow.
    timeline->budget = MAX(timeline->budget, timeline->ticks.len + timeline->ticks.len / 2);
}

bool timeline_make_room_early(struct timeline *timeline)
{
    if (timeline->ticks.len < timeline->budget / 4 * 3)
        return false;
    make_room(timeline);
    return true;
}

void timeline_delay(struct timeline *timeline, int64_t slots)
{
    if (!slots || !timeline->ticks.len)
        return;
    unsigned shift = 0;
    int64_t last = slots + last_slot(timeline);
    while (last >> shift >= INT32_MAX - 1)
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
    if (timeline->ticks.len >= timeline->budget)
        make_room(timeline);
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
