// The routes about functions: their table, and one's neighbours.
#include "base/text.h"
#include "web/api.h"

#include <math.h>

enum {
    MOST_NEIGHBOURS = 50
};

// The rows of a plain view have the shape of a comparison's, with nothing on the old side.
typedef VEC(struct diff_row) diff_row_vec;

static diff_row_vec collect_rows(struct web_view *view)
{
    diff_row_vec rows = { 0 };
    if (view->diff)
        vec_append(&rows, view->diff->rows.items, view->diff->rows.len);
    else
        vec_for_each (row, view_rows(view))
            vec_push(&rows, (struct diff_row){ .flat = { 0, row->flat },
                                               .cum = { 0, row->cum },
                                               .frame = row->frame });
    return rows;
}

static json_t *margin_json(const struct noise *noise)
{
    return noise->margin < 0 ? json_null()
                             : json_integer(json_int(fmin(round(noise->margin), 0x1p62)));
}

static json_t *row_json(const struct question *question, const struct diff_row *row)
{
    json_t *result = json_pack("{so sI sI}", "frame", api_frame(question, row->frame), "flat",
                               json_int(row->flat[DIFF_NEW]), "cum", json_int(row->cum[DIFF_NEW]));
    if (question->view->diff)
        json_object_update_new(
            result,
            json_pack("{sI sI sb sb so so}", "base_flat", json_int(row->flat[DIFF_OLD]), "base_cum",
                      json_int(row->cum[DIFF_OLD]), "flat_noise",
                      is_noise(&row->flat_noise, diff_change(row->flat)), "cum_noise",
                      is_noise(&row->cum_noise, diff_change(row->cum)), "flat_margin",
                      margin_json(&row->flat_noise), "cum_margin", margin_json(&row->cum_noise)));
    return result;
}

json_t *api_frame_row(const struct question *question, uint32_t frame)
{
    AUTO_VEC diff_row_vec rows = collect_rows(question->view);
    vec_for_each (row, &rows)
        if (row->frame == frame)
            return row_json(question, row);
    return json_null();
}

static uint64_t change_of(const int64_t sides[2])
{
    return value_magnitude(value_difference(sides[DIFF_NEW], sides[DIFF_OLD]));
}

static int compare_names(const void *a, const void *b, void *frames)
{
    const struct frame *left = (struct frame *)frames + ((const struct diff_row *)a)->frame;
    const struct frame *right = (struct frame *)frames + ((const struct diff_row *)b)->frame;
    return strcasecmp(left->name, right->name) ?: COMPARE(left, right);
}

static int compare_files(const void *a, const void *b, void *frames)
{
    const struct frame *left = (struct frame *)frames + ((const struct diff_row *)a)->frame;
    const struct frame *right = (struct frame *)frames + ((const struct diff_row *)b)->frame;
    return COMPARE(!*left->file, !*right->file)
               ?: strcasecmp(path_basename(left->file), path_basename(right->file))
               ?: COMPARE(left->line, right->line)
               ?: compare_names(a, b, frames);
}

static int compare_cums(const void *a, const void *b, void *frames)
{
    const struct diff_row *left = a, *right = b;
    return COMPARE(change_of(right->cum), change_of(left->cum)) ?: compare_names(a, b, frames);
}

static int compare_flats(const void *a, const void *b, void *frames)
{
    const struct diff_row *left = a, *right = b;
    return COMPARE(change_of(right->flat), change_of(left->flat)) ?: compare_cums(a, b, frames);
}

static bool sort_rows(diff_row_vec *rows, const struct web_view *view, const char *order,
                      struct error *error)
{
    static const struct {
        const char *name;
        int (*compare)(const void *, const void *, void *);
    } orders[] = { { "flat", compare_flats },
                   { "cum", compare_cums },
                   { "name", compare_names },
                   { "file", compare_files } };
    for (size_t i = 0; i < ARRAY_LEN(orders); i++) {
        if (!text_equal(orders[i].name, *order ? order : "flat"))
            continue;
        if (rows->len)
            qsort_r(rows->items, rows->len, sizeof *rows->items, orders[i].compare,
                    view->selection->frames.items);
        return true;
    }
    return error_set(error, "sort must be flat, cum, name or file, not '%s'", order);
}

static json_t *ratios_json(const ratio_vec *ratios, uint32_t frame)
{
    json_t *values = json_array();
    vec_for_each (ratio, ratios)
        json_array_append_new(values, json_real(ratio->of_key[frame]) ?: json_null());
    return values;
}

static json_t *top_row_json(const struct question *question, const struct diff_row *row)
{
    json_t *result = row_json(question, row);
    const ratio_vec *of_flat = view_ratios(question->view, false);
    if (of_flat->len) {
        json_object_set_new(result, "flat_ratios", ratios_json(of_flat, row->frame));
        json_object_set_new(result, "cum_ratios",
                            ratios_json(view_ratios(question->view, true), row->frame));
    }
    return result;
}

static json_t *ratio_columns_json(const ratio_vec *ratios)
{
    json_t *columns = json_array();
    vec_for_each (ratio, ratios)
        json_array_append_new(columns, json_pack("{so sb}", "metric",
                                                 api_text(ratio->metric ?: METRIC_CYCLES), "scaled",
                                                 ratio->is_rough));
    return columns;
}

json_t *api_top(const struct question *question, struct error *error)
{
    int64_t limit = 200;
    AUTO_VEC diff_row_vec rows = collect_rows(question->view);
    if (!parameter_integer(question->parameters, "limit", 0, INT32_MAX, &limit, error) ||
        !sort_rows(&rows, question->view, parameter_text(question->parameters, "sort"), error))
        return NULL;
    bool searching = *question->search.text;
    json_t *sent = json_array();
    int64_t count = 0;
    vec_for_each (row, &rows)
        if ((!searching || question->search.matches[row->frame]) && (++count <= limit || !limit))
            json_array_append_new(sent, top_row_json(question, row));
    return json_pack("{so sI so}", "rows", sent, "count", json_int(count), "ratios",
                     ratio_columns_json(view_ratios(question->view, false)));
}

// A comparison's stacks with the values of the old side alone. The caller frees `before`.
static struct selection old_side(const struct selection *both)
{
    struct selection old = *both;
    old.before = xcalloc(both->nodes.len + 1, sizeof *old.before);
    vec_for_each (entry, &both->entries)
        if (entry_category(both, entry) == DIFF_OLD)
            old.before[entry->node + 1] = value_sum(old.before[entry->node + 1], entry->value);
    for (size_t i = 1; i <= both->nodes.len; i++)
        old.before[i] = value_sum(old.before[i], old.before[i - 1]);
    return old;
}

static int64_t value_of_call(const call_vec *calls, const struct call *wanted)
{
    vec_for_each (call, calls)
        if (call->caller == wanted->caller && call->callee == wanted->callee)
            return call->value;
    return 0;
}

static void add_neighbours(const struct question *question, uint32_t frame, json_t *callers,
                           json_t *callees)
{
    const struct web_view *view = question->view;
    AUTO_FREE bool *wanted = xcalloc(view->selection->frames.len, sizeof *wanted);
    wanted[frame] = true;
    AUTO_VEC call_vec calls = calls_around(view->selection, wanted), old_calls = { 0 };
    if (view->diff) {
        struct selection old = old_side(view->selection);
        old_calls = calls_around(&old, wanted);
        free(old.before);
    }
    vec_for_each (call, &calls) {
        json_t *list = call->callee == frame ? callers : callees;
        if (json_array_size(list) >= MOST_NEIGHBOURS)
            continue;
        uint32_t other = call->callee == frame ? call->caller : call->callee;
        json_t *neighbour = json_pack("{so}", "frame", api_frame(question, other));
        int64_t old = value_of_call(&old_calls, call);
        api_set_sides(neighbour, view, "value", old, value_difference(call->value, old));
        json_array_append_new(list, neighbour);
    }
}

json_t *api_peek(const struct question *question, struct error *error __attribute__((unused)))
{
    uint32_t frame =
        view_find_frame(question->view, parameter_text(question->parameters, "function"));
    json_t *callers = json_array(), *callees = json_array();
    if (frame)
        add_neighbours(question, frame, callers, callees);
    return json_pack("{so so so}", "row", api_frame_row(question, frame), "callers", callers,
                     "callees", callees);
}
