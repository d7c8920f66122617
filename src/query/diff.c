#include "query/diff.h"

#include "base/text.h"
#include "profile/merge.h"
#include "query/paths.h"
#include "query/rows.h"
#include "query/samples.h"
#include "query/units.h"

#include <math.h>

static int64_t scaled(int64_t value, double scale)
{
    double product = round((double)value * scale);
    return scale == 1 ? value : (int64_t)fmax(fmin(product, 0x1.fffffp62), -0x1p63);
}

// Appends a side's nodes under the shared root. An entry's sample is its side.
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

static void add_rows(struct diff *diff, uint32_t *const frame_ids[2], bool by_cum)
{
    size_t count = diff->both->frames.len;
    AUTO_FREE struct row *old = rows_by_key(diff->sides[DIFF_OLD], frame_ids[DIFF_OLD], count);
    AUTO_FREE struct row *new = rows_by_key(diff->sides[DIFF_NEW], frame_ids[DIFF_NEW], count);
    for (uint32_t i = 1; i < count; i++)
        if (old[i].flat || old[i].cum || new[i].flat || new[i].cum)
            vec_push(&diff->rows,
                     (struct diff_row){ { old[i].flat, scaled(new[i].flat, diff->scale) },
                                        { old[i].cum, scaled(new[i].cum, diff->scale) },
                                        i });
    struct row_order order = { diff->both, by_cum };
    if (diff->rows.len)
        qsort_r(diff->rows.items, diff->rows.len, sizeof(struct diff_row), compare_rows, &order);
}

static bool has_note(const struct selection *selection, const char *text)
{
    vec_for_each (note, &selection->notes)
        if (text_equal(*note, text))
            return true;
    return false;
}

static void add_notes(struct diff *diff)
{
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        vec_for_each (note, &diff->sides[side]->notes) {
            if (!has_note(diff->sides[!side], *note))
                vec_push(&diff->both->notes, xasprintf("%s: %s", side ? "New" : "Old", *note));
            else if (side == DIFF_OLD)
                vec_push(&diff->both->notes, xstrdup(*note));
        }
    }
}

static void combine(struct diff *diff, const struct query *query, counter_dropper *drop_counters)
{
    const struct selection *old = diff->sides[DIFF_OLD], *new = diff->sides[DIFF_NEW];
    struct selection *both = diff->both = xmalloc(sizeof *both);
    *both = (struct selection){ .metric = old->metric,
                                .metric_name = old->metric_name,
                                .unit = old->unit,
                                .granularity = old->granularity };
    strtab_init(&both->texts);
    vec_push(&both->categories, "old");
    vec_push(&both->categories, "new");
    AUTO_FREE uint32_t *old_ids = xcalloc(old->frames.len, sizeof *old_ids);
    AUTO_FREE uint32_t *new_ids = xcalloc(new->frames.len, sizeof *new_ids);
    uint32_t *const ids[2] = { old_ids, new_ids };
    match_frames(diff->sides, both, ids, drop_counters);
    vec_reserve(&both->nodes, old->nodes.len + new->nodes.len);
    vec_resize(&both->nodes, 1);
    for (uint32_t side = DIFF_OLD; side <= DIFF_NEW; side++) {
        double scale = side == DIFF_NEW ? diff->scale : 1;
        add_side(both, diff->sides[side], side, ids[side], scale);
        diff->total[side] = scaled(diff->sides[side]->total, scale);
        diff->selected[side] = scaled(diff->sides[side]->selected, scale);
    }
    both->total = value_sum(diff->total[DIFF_OLD], diff->total[DIFF_NEW]);
    paths_add_up(both);
    add_rows(diff, ids, query->sort_by_cum);
    add_notes(diff);
}

static bool choose_scale(struct diff *diff, bool normalize, struct error *error)
{
    const struct selection *old = diff->sides[DIFF_OLD], *new = diff->sides[DIFF_NEW];
    const char *old_family, *new_family;
    double old_unit = unit_scale(old->unit, &old_family);
    double new_unit = unit_scale(new->unit, &new_family);
    if (old_family && new_family && text_equal(old_family, new_family))
        diff->scale = new_unit / old_unit;
    else if (text_equal(old->unit, new->unit))
        diff->scale = 1;
    else
        return error_set(error, "'%s' is in %s in the old profile and in %s in the new one",
                         old->metric_name, old->unit, new->unit);
    if (normalize && old->total && new->total)
        diff->scale = (double)old->total / (double)new->total;
    return true;
}

// The old profile's default metric if the new one has it, else the last that they share.
static const char *shared_metric(const struct profile *old, const struct profile *new)
{
    uint32_t preferred = 0;
    struct error unused;
    query_find_metric(old, NULL, &preferred, &unused);
    const char *shared = NULL;
    for (uint32_t i = 0; i < old->metrics.len; i++) {
        const char *name = profile_text(old, old->metrics.items[i].name);
        bool in_both = profile_find_metric(new, name) >= 0;
        if (i == preferred && in_both)
            return name;
        shared = in_both ? name : shared;
    }
    return shared;
}

static bool select_sides(struct diff *diff, const struct profile *old, const struct profile *new,
                         const struct query *query, struct error *error)
{
    struct query same = *query;
    same.metric = query->metric ? query->metric : (char *)shared_metric(old, new);
    diff->sides[DIFF_OLD] = selection_create(old, &same, error);
    if (!diff->sides[DIFF_OLD])
        return error_wrap(error, "the old profile");
    same.metric = (char *)diff->sides[DIFF_OLD]->metric_name;
    diff->sides[DIFF_NEW] = selection_create(new, &same, error);
    return diff->sides[DIFF_NEW] || error_wrap(error, "the new profile");
}

struct diff *diff_compute(const struct profile *old, const struct profile *new,
                          const struct query *query, struct diff_options options,
                          struct error *error)
{
    struct diff *diff = xcalloc(1, sizeof *diff);
    if (!select_sides(diff, old, new, query, error) ||
        !choose_scale(diff, options.normalize, error)) {
        diff_destroy(diff);
        return NULL;
    }
    combine(diff, query, options.drop_counters);
    return diff;
}

void diff_destroy(struct diff *diff)
{
    if (!diff)
        return;
    selection_destroy(diff->both);
    selection_destroy(diff->sides[DIFF_OLD]);
    selection_destroy(diff->sides[DIFF_NEW]);
    vec_free(&diff->rows);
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
