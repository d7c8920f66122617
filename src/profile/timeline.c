#include "profile/timeline.h"

#include "os/clock.h"
#include "os/large_table.h"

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

// What is known of all the series.
struct series {
    size_t metrics;
    uint32_t last_slot;
    bool are_in_runs;        // each series is in one piece, as in files and in a merge of ranks
    u32_vec latest;          // if not: for each, one more than the index of its latest tick
    VEC(__uint128_t) totals; // by metric: the weight of its ticks
    u64_vec light;           // by metric: two ticks that together are no heavier are joined
};

static inline uint64_t weight_of(const struct tick *tick)
{
    return tick->value < 0 ? -(uint64_t)tick->value : (uint64_t)tick->value;
}

static void series_init(struct series *series, const struct timeline *timeline)
{
    *series = (struct series){ 0 };
    uint32_t last_sample = 0, last_slot = 0;
    uint64_t key = 0;
    bool is_sorted = true;
    vec_for_each (tick, &timeline->ticks) {
        last_sample = MAX(last_sample, tick->sample);
        last_slot = MAX(last_slot, tick->slot + tick->slots - 1);
        is_sorted &= key <= tick_series(tick);
        key = tick_series(tick);
        if (tick->metric >= series->totals.len)
            vec_resize(&series->totals, (size_t)tick->metric + 1);
        series->totals.items[tick->metric] += weight_of(tick);
    }
    series->metrics = series->totals.len;
    series->last_slot = last_slot;
    series->are_in_runs = is_sorted;
    vec_resize(&series->light, series->metrics);
    vec_resize(&series->latest, is_sorted ? 0 : ((size_t)last_sample + 1) * series->metrics);
}

static void series_deinit(struct series *series)
{
    vec_free(&series->latest);
    vec_free(&series->totals);
    vec_free(&series->light);
}

static uint32_t *latest_of(const struct series *series, const struct tick *tick)
{
    return &series->latest.items[tick->sample * series->metrics + tick->metric];
}

static inline void widen(struct tick *tick, unsigned shift)
{
    uint32_t last = (uint32_t)(((uint64_t)tick->slot + tick->slots - 1) >> shift);
    tick->slot = (uint32_t)((uint64_t)tick->slot >> shift);
    tick->slots = last - tick->slot + 1;
}

// What decides whether two ticks join, in a form that stays in registers.
struct gist {
    uint64_t series, slots, weight;
};

static inline struct gist gist_of(const struct tick *tick)
{
    return (struct gist){ tick_series(tick), tick->slot | (uint64_t)tick->slots << 32,
                          weight_of(tick) };
}

// It has no branch, so that its caller has only one, which is mostly predicted.
static inline bool may_join(struct gist a, struct gist b, uint64_t light)
{
    return (a.series == b.series) & ((a.slots == b.slots) | (a.weight + b.weight <= light));
}

static inline void join(struct tick *before, const struct tick *tick)
{
    uint32_t end = MAX(before->slot + before->slots, tick->slot + tick->slots);
    before->slot = MIN(before->slot, tick->slot);
    before->slots = end - before->slot;
    before->value = (int64_t)((uint64_t)before->value + (uint64_t)tick->value);
}

// These two return how many ticks are left.

static size_t fold_runs(struct tick *ticks, size_t count, const struct series *series)
{
    const uint64_t *light = series->light.items;
    struct tick *last = ticks;
    struct gist before = gist_of(last);
    for (const struct tick *tick = ticks + 1; tick < ticks + count; tick++) {
        struct gist gist = gist_of(tick);
        if (may_join(before, gist, light[tick->metric])) {
            join(last, tick);
            before = gist_of(last);
        } else {
            *++last = *tick;
            before = gist;
        }
    }
    return (size_t)(last + 1 - ticks);
}

static size_t fold_scattered(struct tick *ticks, size_t count, struct series *series)
{
    vec_for_each (latest, &series->latest)
        *latest = 0;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        // Both tables are read at random, and are larger than the cache.
        if (i + 2 * LOOK_AHEAD < count) {
            __builtin_prefetch(latest_of(series, &ticks[i + 2 * LOOK_AHEAD]));
            __builtin_prefetch(&ticks[MAX(*latest_of(series, &ticks[i + LOOK_AHEAD]), 1) - 1]);
        }
        uint32_t *latest = latest_of(series, &ticks[i]);
        if (*latest && may_join(gist_of(&ticks[*latest - 1]), gist_of(&ticks[i]),
                                series->light.items[ticks[i].metric])) {
            join(&ticks[*latest - 1], &ticks[i]);
        } else {
            ticks[kept++] = ticks[i];
            *latest = (uint32_t)kept;
        }
    }
    return kept;
}

// Widens the slots 2^shift times. A tick joins the one before it of its series if they coincide, or
// are light. A series' ticks come in order of time, near enough.
static void fold_ticks(struct timeline *timeline, struct series *series, unsigned shift)
{
    struct tick *ticks = timeline->ticks.items;
    size_t count = timeline->ticks.len;
    timeline->slot_ns <<= shift;
    for (size_t i = 0; shift && i < count; i++)
        widen(&ticks[i], shift);
    if (count)
        timeline->ticks.len = series->are_in_runs ? fold_runs(ticks, count, series)
                                                  : fold_scattered(ticks, count, series);
    timeline->generation++;
}

static void merge_ticks(struct timeline *timeline, unsigned shift)
{
    CLEANUP(series_deinit) struct series series;
    series_init(&series, timeline);
    fold_ticks(timeline, &series, shift);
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
        fold_ticks(timeline, &series, 0); // those added since the last widening
    for (uint32_t last = series.last_slot; timeline->ticks.len > roomy && last >= 2 * fewest_slots;
         last /= 2)
        fold_ticks(timeline, &series, 1);
    // Wider slots would blur the heavy samples for the sake of the many light ones.
    for (size_t factor = 2; factor <= 16 && timeline->ticks.len > roomy; factor *= 2) {
        double share = (double)(factor * series.metrics) / (double)timeline->budget;
        for (size_t metric = 0; metric < series.metrics; metric++)
            series.light.items[metric] =
                (uint64_t)MIN(share * (double)series.totals.items[metric], 0x1p63);
        fold_ticks(timeline, &series, 0);
    }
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

void timeline_expect_more(struct timeline *timeline, size_t count)
{
    size_t ticks = timeline->ticks.len;
    vec_reserve(&timeline->ticks, MIN(ticks + count * (ticks + ticks / 8), timeline->budget));
}

void timeline_join(struct timeline *timeline, const struct timeline *other, const uint32_t *samples,
                   const int *metrics, int64_t delay_slots)
{
    // The copies are worked on where they will stay: in the room after the timeline's own ticks.
    table_grow(&timeline->ticks, timeline->ticks.len + other->ticks.len);
    struct tick *copies = timeline->ticks.items + timeline->ticks.len, *next = copies;
    vec_for_each (tick, &other->ticks) {
        *next = *tick;
        next->sample = samples[tick->sample];
        next->metric = (uint32_t)metrics[tick->metric];
        next += metrics[tick->metric] >= 0;
    }
    struct timeline added = { { copies, (size_t)(next - copies), 0 }, .slot_ns = other->slot_ns };
    if (!added.ticks.len)
        return;
    timeline_delay(&added, delay_slots);
    timeline_coarsen(timeline, added.slot_ns);
    timeline_coarsen(&added, timeline->slot_ns);
    struct tick *end = timeline->ticks.items + timeline->ticks.len;
    if (end != copies)
        memmove(end, copies, added.ticks.len * sizeof *copies);
    timeline->ticks.len += added.ticks.len;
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
