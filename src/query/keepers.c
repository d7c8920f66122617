#include "query/keepers.h"

#include "base/text.h"
#include "os/clock.h"
#include "query/growth.h"
#include "query/rows.h"
#include "query/tracks.h"

enum {
    // Growth is judged only for a keeper with this part of all that is held, and this many samples.
    SMALLEST_GROWING_PART = 100,
    FEWEST_GROWING_SAMPLES = 8
};

struct gathering {
    struct keepers *keepers;
    const struct profile *profile;
    str_id type_key, holder_key;
    struct u64_map indices[KEEPER_KINDS]; // a frame or a text to 1 + an index of the keepers
    // By sample: the same for each kind, or 0.
    uint32_t (*of_sample)[KEEPER_KINDS];
};

static str_id text_of(const struct gathering *gathering, uint32_t sample, str_id key)
{
    const struct profile *profile = gathering->profile;
    const struct label *label =
        key ? profile_find_label(profile, profile->samples.items[sample].label_set, key) : NULL;
    return label ? label->text : 0;
}

static void assign(struct gathering *gathering, uint32_t sample, enum keeper_kind kind,
                   uint64_t key, struct keeper fresh)
{
    keeper_vec *keepers = &gathering->keepers->of_kind[kind];
    uint64_t *index = u64_map_slot(&gathering->indices[kind], key);
    if (!*index) {
        vec_push(keepers, fresh);
        *index = keepers->len;
    }
    gathering->of_sample[sample][kind] = (uint32_t)*index;
}

static struct keeper *keeper_of(const struct gathering *gathering, uint32_t sample, int kind)
{
    uint32_t index = gathering->of_sample[sample][kind];
    return index ? &gathering->keepers->of_kind[kind].items[index - 1] : NULL;
}

// All objects of a type come from its constructor, so the line that called that tells more.
static bool is_constructor(const char *function, const char *type)
{
    size_t length = strcspn(type, "{");
    return strcspn(function, "{(") == length && strncmp(function, type, length) == 0;
}

// Frames have the same ids in every selection of one query.
static void assign_samples(struct gathering *gathering, const struct selection *selection)
{
    const struct profile *profile = gathering->profile;
    const struct frame *frames = gathering->keepers->selection->frames.items;
    vec_for_each (entry, &selection->entries) {
        str_id type = text_of(gathering, entry->sample, gathering->type_key);
        str_id holder = text_of(gathering, entry->sample, gathering->holder_key);
        const struct path_node *node = &selection->nodes.items[entry->node];
        uint32_t frame = node->frame, caller = selection->nodes.items[node->parent].frame;
        if (type && caller && is_constructor(frames[frame].name, profile_text(profile, type)))
            frame = caller;
        if (frame)
            assign(gathering, entry->sample, KEEPER_LINE, frame,
                   (struct keeper){ .name = frames[frame].name, .frame = frame });
        if (type)
            assign(gathering, entry->sample, KEEPER_TYPE, type,
                   (struct keeper){ .name = profile_text(profile, type) });
        // The recordings that sought no holders are those that have no growth either.
        if (holder || (type && gathering->keepers->has_growth))
            assign(
                gathering, entry->sample, KEEPER_HOLDER, holder,
                (struct keeper){ .name = holder ? profile_text(profile, holder) : HOLDER_UNKNOWN });
    }
}

static void add_amounts(struct gathering *gathering, const struct selection *selection,
                        bool is_peak)
{
    assign_samples(gathering, selection);
    vec_for_each (entry, &selection->entries) {
        for (int kind = 0; kind < KEEPER_KINDS; kind++) {
            struct keeper *keeper = keeper_of(gathering, entry->sample, kind);
            int64_t *amount = !keeper ? NULL : is_peak ? &keeper->at_peak : &keeper->at_end;
            if (amount)
                *amount = value_sum(*amount, entry->value);
        }
    }
}

// Gives each line the type, or the holder, that has most of its bytes at the peak and the end.
static void name_usual(struct gathering *gathering, const struct selection *peak,
                       enum keeper_kind kind)
{
    const struct selection *selections[] = { gathering->keepers->selection, peak };
    AUTO_FREE int64_t *most =
        xcalloc(gathering->keepers->of_kind[KEEPER_LINE].len + 1, sizeof *most);
    CLEANUP(u64_map_deinit) struct u64_map sums = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(selections) && selections[i]; i++) {
        vec_for_each (entry, &selections[i]->entries) {
            const uint32_t *indices = gathering->of_sample[entry->sample];
            if (!indices[KEEPER_LINE])
                continue;
            uint64_t *sum =
                u64_map_slot(&sums, (uint64_t)indices[KEEPER_LINE] << 32 | indices[kind]);
            *sum += (uint64_t)entry->value;
            if ((int64_t)*sum <= most[indices[KEEPER_LINE]])
                continue;
            most[indices[KEEPER_LINE]] = (int64_t)*sum;
            struct keeper *line = keeper_of(gathering, entry->sample, KEEPER_LINE);
            const struct keeper *usual = keeper_of(gathering, entry->sample, kind);
            *(kind == KEEPER_TYPE ? &line->type : &line->holder) = usual ? usual->name : NULL;
        }
    }
}

static double least_growth(const struct gathering *gathering)
{
    const struct keepers *keepers = gathering->keepers;
    double interval = strtod(profile_fact(gathering->profile, FACT_HEAP_INTERVAL) ?: "", NULL);
    double held = (double)MAX(keepers->peak_total, keepers->selection->total);
    return MAX(held / SMALLEST_GROWING_PART, interval * FEWEST_GROWING_SAMPLES);
}

static void add_rates(struct gathering *gathering, enum keeper_kind kind)
{
    const struct profile *profile = gathering->profile;
    keeper_vec *keepers = &gathering->keepers->of_kind[kind];
    uint32_t metric = (uint32_t)profile_find_metric(profile, METRIC_GROWTH_SPACE);
    double least = least_growth(gathering);
    double step_ns = (double)(profile_end_ns(profile) + 1) / GROWTH_STEPS;
    AUTO_FREE double **changes = xcalloc(keepers->len, sizeof *changes);
    vec_for_each (tick, &profile->timeline.ticks) {
        const struct keeper *keeper =
            tick->metric == metric ? keeper_of(gathering, tick->sample, kind) : NULL;
        if (!keeper || (double)keeper_most(keeper) < least)
            continue;
        double **own = &changes[keeper - keepers->items];
        *own = *own ? *own : xcalloc(GROWTH_STEPS, sizeof **own);
        double step =
            (tick->slot + tick->slots / 2.0) * (double)profile->timeline.slot_ns / step_ns;
        (*own)[(int)MIN(MAX(step, 0), GROWTH_STEPS - 1)] += (double)tick->value;
    }
    for (size_t i = 0; i < keepers->len; i++) {
        double rate = changes[i] ? growth_per_step(changes[i], least) / step_ns * NS_PER_S : 0;
        keepers->items[i].bytes_per_second = (int64_t)MIN(rate, (double)MEMORY_MOST_BYTES);
        if (rate > 0)
            keepers->items[i].near_end =
                (int64_t)MIN(growth_late_level(changes[i]), (double)MEMORY_MOST_BYTES);
        free(changes[i]);
    }
}

static int keeps_more_first(const void *left, const void *right)
{
    const struct keeper *a = left, *b = right;
    return larger_first(keeper_most(a), keeper_most(b)) ?: strcmp(a->name, b->name) ?: COMPARE(a->frame, b->frame);
}

static void rank(keeper_vec *keepers)
{
    size_t kept = 0;
    vec_for_each (keeper, keepers)
        if (keeper->at_peak || keeper->at_end)
            keepers->items[kept++] = *keeper;
    keepers->len = kept;
    vec_sort(keepers, keeps_more_first);
}

// Leaves `*selection` NULL for a metric that the profile lacks.
static bool select_metric(const struct profile *profile, const struct query *query,
                          const char *metric, struct selection **selection, struct error *error)
{
    struct query of_metric = *query;
    of_metric.metric = (char *)metric;
    return profile_find_metric(profile, metric) < 0 ||
           (*selection = selection_create(profile, &of_metric, error));
}

bool keepers_compute(struct keepers *keepers, const struct profile *profile,
                     const struct query *query, struct error *error)
{
    *keepers =
        (struct keepers){ .has_growth = profile_find_metric(profile, METRIC_GROWTH_SPACE) >= 0 };
    AUTO_SELECTION struct selection *peak = NULL;
    AUTO_SELECTION struct selection *allocated = NULL;
    if (!select_metric(profile, query, METRIC_INUSE_SPACE, &keepers->selection, error) ||
        !select_metric(profile, query, METRIC_PEAK_SPACE, &peak, error) ||
        (keepers->has_growth &&
         !select_metric(profile, query, METRIC_ALLOC_SPACE, &allocated, error)))
        return false;
    if (!keepers->selection)
        return true;
    keepers->has_peak = peak;
    keepers->peak_total = peak ? peak->total : 0;

    struct gathering gathering = { .keepers = keepers,
                                   .profile = profile,
                                   .type_key = strtab_find(&profile->strings, LABEL_TYPE),
                                   .holder_key = strtab_find(&profile->strings, LABEL_HOLDER) };
    gathering.of_sample = xcalloc(profile->samples.len, sizeof *gathering.of_sample);
    add_amounts(&gathering, keepers->selection, false);
    if (peak)
        add_amounts(&gathering, peak, true);
    name_usual(&gathering, peak, KEEPER_TYPE);
    name_usual(&gathering, peak, KEEPER_HOLDER);
    // A growing array's earlier buffers are part of its growth, though they hold nothing now.
    if (allocated)
        assign_samples(&gathering, allocated);
    for (int kind = 0; kind < KEEPER_KINDS; kind++) {
        if (keepers->has_growth)
            add_rates(&gathering, kind);
        u64_map_deinit(&gathering.indices[kind]);
        rank(&keepers->of_kind[kind]);
    }
    free(gathering.of_sample);
    return true;
}

// Whether the user's own lines account for most of what is held.
static bool is_mostly_mine(const struct keepers *keepers)
{
    int64_t mine = 0, all = 0;
    vec_for_each (line, &keepers->of_kind[KEEPER_LINE]) {
        all = value_sum(all, keeper_most(line));
        mine = value_sum(mine, text_equal(line->name, FRAME_NOT_MINE) ? 0 : keeper_most(line));
    }
    return mine > all / 2;
}

bool keepers_find(struct keepers *keepers, const struct profile *profile, const struct query *query,
                  struct error *error)
{
    struct query own = *query;
    bool is_chosen = own.only_mine || own.hide.len || own.show.len || own.native != NATIVE_FOLDED;
    own.only_mine = own.only_mine || !is_chosen;
    if (!keepers_compute(keepers, profile, &own, error))
        return false;
    if (is_chosen || is_mostly_mine(keepers))
        return true;
    keepers_deinit(keepers);
    return keepers_compute(keepers, profile, query, error);
}

void keepers_deinit(struct keepers *keepers)
{
    selection_destroy(keepers->selection);
    for (int kind = 0; kind < KEEPER_KINDS; kind++)
        vec_free(&keepers->of_kind[kind]);
}
