#include "query/diff.h"

#include "base/text.h"
#include "profile/merge.h"
#include "query/diff_notes.h"
#include "query/paths.h"
#include "query/rows.h"
#include "query/samples.h"
#include "query/units.h"

#include <math.h>

static int64_t rounded(double value)
{
    return (int64_t)fmax(fmin(round(value), 0x1.fffffp62), -0x1p63);
}

static int64_t scaled(int64_t value, double scale)
{
    return scale == 1 ? value : rounded((double)value * scale);
}

// Appends a run's nodes under the shared root. An entry's sample is its side.
static void add_side(struct selection *both, const struct selection *side, uint32_t number,
                     const uint32_t *frame_ids, double scale)
{
    uint32_t shift = (uint32_t)both->nodes.len - 1;
    for (uint32_t id = 0; id < side->nodes.len; id++) {
        struct path_node node = side->nodes.items[id];
        if (id)
            vec_push(&both->nodes,
                     (struct path_node){ node.parent ? node.parent + shift : 0, node.end + shift,
                                         frame_ids[node.frame], node.inlined });
        // Rounding running sums keeps the errors from adding up.
        int64_t value =
            value_difference(scaled(side->before[id + 1], scale), scaled(side->before[id], scale));
        if (value)
            vec_push(&both->entries, (struct entry){ value, id ? id + shift : 0, number });
    }
    both->nodes.items[0].end = (uint32_t)both->nodes.len;
}

struct row_order {
    const struct selection *selection;
    bool by_cum;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row_order *how = context;
    const struct diff_row *a = left, *b = right;
    int by_flat = larger_first(diff_change(a->flat), diff_change(b->flat));
    int by_cum = larger_first(diff_change(a->cum), diff_change(b->cum));
    int order = how->by_cum ? (by_cum ? by_cum : by_flat) : (by_flat ? by_flat : by_cum);
    return order ? order : frames_compare(how->selection, a->frame, b->frame);
}

// A row's values over the runs, by side.
struct row_series {
    struct series flat[2], cum[2];
    int64_t last_flat[2], last_cum[2];
    bool has_value;
};

// The mean of a single run is kept exact, which a double could not.
static int64_t mean_of(const struct series *series, int64_t last)
{
    return series->count == 1 ? last : rounded(series->mean);
}

// Adds a run to each row's series. Row 0 gets all that was selected, as its cum.
static void add_to_series(struct row_series *series, size_t count, const struct diff_run *run,
                          double scale)
{
    CLEANUP(sampling_deinit) struct sampling sampling = sampling_of(run->selection);
    struct selection by_chance = *run->selection;
    by_chance.before = sampling.before ?: by_chance.before;
    AUTO_FREE struct row *values = rows_by_key(run->selection, run->frame_ids, count);
    AUTO_FREE struct row *of_chance =
        sampling.before ? rows_by_key(&by_chance, run->frame_ids, count) : NULL;
    struct row *chance = of_chance ?: values;
    values[0].cum = run->selection->selected;
    chance[0].cum = by_chance.before[by_chance.nodes.len];
    for (size_t i = 0; i < count; i++) {
        struct row_series *row = &series[i];
        row->has_value |= values[i].flat || values[i].cum;
        row->last_flat[run->side] = scaled(values[i].flat, scale);
        row->last_cum[run->side] = scaled(values[i].cum, scale);
        series_add(&row->flat[run->side], scale * (double)values[i].flat,
                   scale * scale * sampling_variance(&sampling, chance[i].flat));
        series_add(&row->cum[run->side], scale * (double)values[i].cum,
                   scale * scale * sampling_variance(&sampling, chance[i].cum));
    }
}

static struct diff_row finish_row(const struct row_series *series, uint32_t frame, bool is_group)
{
    const struct series *flat = is_group ? series->cum : series->flat, *cum = series->cum;
    const int64_t *last_flat = is_group ? series->last_cum : series->last_flat;
    struct diff_row row = { .frame = frame,
                            .flat_noise = noise_between(&flat[DIFF_OLD], &flat[DIFF_NEW]),
                            .cum_noise = noise_between(&cum[DIFF_OLD], &cum[DIFF_NEW]) };
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        row.flat[side] = mean_of(&flat[side], last_flat[side]);
        row.cum[side] = mean_of(&cum[side], series->last_cum[side]);
    }
    return row;
}

static void add_rows(struct diff *diff, const double *scales, bool by_cum, bool by_group)
{
    size_t count = diff->both->frames.len;
    AUTO_FREE struct row_series *series = xcalloc(count, sizeof *series);
    for (size_t i = 0; i < diff->runs.len; i++)
        add_to_series(series, count, &diff->runs.items[i], scales[i]);
    struct diff_row all = finish_row(&series[0], 0, false);
    memcpy(diff->selected, all.cum, sizeof all.cum);
    diff->noise = all.cum_noise;
    for (uint32_t i = 1; i < count; i++)
        if (series[i].has_value && (!by_group || diff->both->frames.items[i].is_label))
            vec_push(&diff->rows, finish_row(&series[i], i, by_group));
    struct row_order order = { diff->both, by_cum };
    if (diff->rows.len)
        qsort_r(diff->rows.items, diff->rows.len, sizeof(struct diff_row), compare_rows, &order);
}

static void combine(struct diff *diff, const double *scales, struct match_options options)
{
    const struct selection *old = diff->sides[DIFF_OLD];
    struct selection *both = diff->both = xmalloc(sizeof *both);
    *both = (struct selection){ .metric = old->metric,
                                .metric_name = old->metric_name,
                                .unit = old->unit,
                                .granularity = old->granularity };
    strtab_init(&both->texts);
    vec_push(&both->categories, "old");
    vec_push(&both->categories, "new");
    match_frames(&diff->runs, both, options);
    size_t node_count = 0;
    vec_for_each (run, &diff->runs)
        node_count += run->selection->nodes.len;
    vec_reserve(&both->nodes, node_count);
    vec_resize(&both->nodes, 1);
    for (size_t i = 0; i < diff->runs.len; i++) {
        const struct diff_run *run = &diff->runs.items[i];
        double share = scales[i] / (double)diff->run_count[run->side];
        add_side(both, run->selection, run->side, run->frame_ids, share);
        diff->total[run->side] =
            value_sum(diff->total[run->side], scaled(run->selection->total, share));
    }
    both->total = value_sum(diff->total[DIFF_OLD], diff->total[DIFF_NEW]);
    paths_add_up(both);
}

// What turns the run's unit into that of the first old run.
static bool convert_unit(const struct selection *old, const struct selection *run, double *scale)
{
    const char *old_family, *family;
    double old_unit = unit_scale(old->unit, &old_family), unit = unit_scale(run->unit, &family);
    bool are_kin = old_family && family && text_equal(old_family, family);
    *scale = are_kin ? unit / old_unit : 1;
    return are_kin || text_equal(old->unit, run->unit);
}

static bool choose_scales(struct diff *diff, const struct diff_input *inputs, bool normalize,
                          double *scales, struct error *error)
{
    const struct selection *old = diff->sides[DIFF_OLD];
    double old_total = 0;
    for (size_t i = 0; i < diff->runs.len; i++) {
        const struct selection *run = diff->runs.items[i].selection;
        if (!convert_unit(old, run, &scales[i]))
            return error_set(error, "'%s' is in %s in %s and in %s in %s", old->metric_name,
                             old->unit, inputs[0].name, run->unit, inputs[i].name);
        if (inputs[i].side == DIFF_OLD)
            old_total += scales[i] * (double)run->total / (double)diff->run_count[DIFF_OLD];
    }
    double new_scales = 0;
    for (size_t i = 0; i < diff->runs.len; i++) {
        int64_t total = diff->runs.items[i].selection->total;
        scales[i] = normalize && old_total && total ? old_total / (double)total : scales[i];
        new_scales += inputs[i].side == DIFF_NEW ? scales[i] : 0;
    }
    diff->scale = new_scales / (double)diff->run_count[DIFF_NEW];
    return true;
}

static bool is_in_all(const struct diff_input *inputs, size_t count, const char *metric)
{
    for (size_t i = 0; i < count; i++)
        if (profile_find_metric(inputs[i].profile, metric) < 0)
            return false;
    return true;
}

// The first of the profiles' default metrics that all have, else the last metric that they share.
const char *diff_usual_metric(const struct diff_input *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct profile *profile = inputs[i].profile;
        uint32_t usual = 0;
        struct error unused;
        if (!query_find_metric(profile, NULL, &usual, &unused))
            continue;
        const char *name = profile_text(profile, profile->metrics.items[usual].name);
        if (is_in_all(inputs, count, name))
            return name;
    }
    const char *shared = NULL;
    vec_for_each (metric, &inputs[0].profile->metrics) {
        const char *name = profile_text(inputs[0].profile, metric->name);
        shared = is_in_all(inputs, count, name) ? name : shared;
    }
    return shared;
}

static bool select_runs(struct diff *diff, const struct diff_input *inputs, size_t count,
                        const struct query *query, struct error *error)
{
    struct query same = *query;
    same.metric = query->metric ? query->metric : (char *)diff_usual_metric(inputs, count);
    for (const struct diff_input *input = inputs; input < inputs + count; input++) {
        struct selection *selection = selection_create(input->profile, &same, error);
        if (!selection)
            return error_wrap(error, "%s", input->name);
        same.metric = (char *)selection->metric_name;
        vec_push(&diff->runs, (struct diff_run){ selection, input->side, NULL });
        if (!diff->run_count[input->side]++)
            diff->sides[input->side] = selection;
    }
    return true;
}

struct diff *diff_compute_runs(const struct diff_input *inputs, size_t count,
                               const struct query *query, struct diff_options options,
                               struct error *error)
{
    struct diff *diff = xcalloc(1, sizeof *diff);
    AUTO_FREE double *scales = xcalloc(count, sizeof *scales);
    if (!select_runs(diff, inputs, count, query, error) ||
        !choose_scales(diff, inputs, options.normalize, scales, error)) {
        diff_destroy(diff);
        return NULL;
    }
    combine(diff, scales, (struct match_options){ options.drop_counters, &query->mine });
    add_rows(diff, scales, query->sort_by_cum, options.by_group);
    diff_add_notes(diff, inputs);
    return diff;
}

struct diff *diff_compute(const struct profile *old, const struct profile *new,
                          const struct query *query, struct diff_options options,
                          struct error *error)
{
    struct diff_input inputs[] = { { old, DIFF_OLD, "the old profile" },
                                   { new, DIFF_NEW, "the new profile" } };
    return diff_compute_runs(inputs, ARRAY_LEN(inputs), query, options, error);
}

int64_t diff_scaled(const struct diff *diff, enum diff_side side, int64_t value)
{
    return side == DIFF_NEW ? scaled(value, diff->scale) : value;
}

void diff_destroy(struct diff *diff)
{
    if (!diff)
        return;
    selection_destroy(diff->both);
    vec_for_each (run, &diff->runs) {
        selection_destroy(run->selection);
        free(run->frame_ids);
    }
    vec_free(&diff->runs);
    vec_free(&diff->rows);
    string_vec_free(&diff->faults);
    free(diff);
}

void diff_destroy_pointee(struct diff **diff)
{
    diff_destroy(*diff);
}

static void mark_as_base(struct profile *base)
{
    struct label label = { .key = profile_string(base, LABEL_BASE) };
    label.text = profile_string(base, "true");
    vec_for_each (sample, &base->samples)
        sample->label_set = profile_label_set_with(base, sample->label_set, label);
}

bool profile_subtract(struct profile *profile, struct profile *base, bool base_is_total,
                      bool normalize, struct error *error)
{
    for (uint32_t i = 0; normalize && i < profile->metrics.len; i++) {
        const char *name = profile_text(profile, profile->metrics.items[i].name);
        int64_t total = profile_metric_total(profile, name);
        if (total)
            profile_scale(profile, i, (double)profile_metric_total(base, name) / (double)total);
    }
    for (uint32_t i = 0; i < base->metrics.len; i++)
        profile_scale(base, i, -1);
    if (base_is_total)
        mark_as_base(base);
    // The same time range is meant of both.
    base->start_unix_ns = profile->start_unix_ns;
    return profile_merge(profile, base, error);
}
