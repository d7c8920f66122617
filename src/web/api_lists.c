// The route about lists by cost: what was compiled, loaded, called dynamically and allocated, and
// where tasks wait. In a comparison, of the new profile.
#include "base/text.h"
#include "query/groups.h"
#include "report/wait_sites.h"
#include "web/api.h"

enum {
    MOST_ROWS = 200
};

static const struct list {
    const char *name;   // of a label, but for the tasks
    const char *metric; // to use unless the view's has the same unit
    const char *unit;
} lists[] = {
    { LABEL_COMPILING, METRIC_CPU, UNIT_NANOSECONDS },
    { LABEL_PACKAGE, METRIC_CPU, UNIT_NANOSECONDS },
    { "tasks", METRIC_TASK_WALL, NULL },
    { LABEL_TYPE, METRIC_ALLOC_SPACE, UNIT_BYTES },
    { LABEL_CALLEE, METRIC_CPU, UNIT_NANOSECONDS },
};

struct listed {
    const char *search;
    json_t *rows;
    size_t count;
    int64_t sum;
};

// NULL for a row that is left out.
static json_t *add_row(struct listed *listed, const char *name, int64_t value)
{
    if (!strcasestr(name, listed->search))
        return NULL;
    listed->sum = value_sum(listed->sum, value);
    if (++listed->count > MOST_ROWS)
        return NULL;
    json_t *row = json_pack("{so sI}", "name", api_text(name), "value", json_int(value));
    json_array_append_new(listed->rows, row);
    return row;
}

static void add_labels(struct listed *listed, const struct selection *selection, const char *key)
{
    AUTO_VEC label_total_vec totals = label_totals(selection, key);
    vec_for_each (total, &totals)
        add_row(listed, profile_text(selection->profile, total->label->text), total->value);
}

static bool is_parked(const char *category)
{
    return text_starts_with(category, CATEGORY_WAIT_PREFIX) &&
           !text_equal(category, CATEGORY_WAIT_CPU);
}

static void add_waits(struct listed *listed, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE int64_t *ns_of_sample = xcalloc(profile->samples.len, sizeof *ns_of_sample);
    vec_for_each (entry, &selection->entries)
        ns_of_sample[entry->sample] = entry->value;
    AUTO_VEC wait_site_vec sites = { 0 };
    wait_sites_find(profile, ns_of_sample, is_parked, &sites);
    vec_for_each (site, &sites) {
        AUTO_VEC buffer place = { 0 };
        wait_place_add_text(&place, site->place);
        json_t *row = add_row(listed, buffer_text(&place), site->ns);
        if (row)
            json_object_update_new(
                row, json_pack("{so so so sI}", "category", api_text(site->category), "detail",
                               api_text(site->detail), "key",
                               api_key_of_line(profile, site->place.file, site->place.line), "line",
                               json_int(site->place.line)));
    }
}

// NULL when the profile has nothing of the kind.
static json_t *list_json(const struct question *question, const struct list *list)
{
    const struct selection *selection = view_own_selection(question->view);
    const struct profile *profile = selection->profile;
    bool suits_view = list->unit && text_equal(selection->unit, list->unit);
    if ((list->unit && !strtab_find(&profile->strings, list->name)) ||
        (!suits_view && profile_find_metric(profile, list->metric) < 0))
        return NULL;
    struct query query = question->view->query;
    query.metric = (char *)list->metric;
    struct error unused; // a heap's metrics may have no times to filter by
    AUTO_SELECTION struct selection *other =
        suits_view ? NULL : selection_create(profile, &query, &unused);
    selection = suits_view ? selection : other;
    if (!selection)
        return NULL;
    struct listed listed = { .search = question->search.text, .rows = json_array() };
    if (list->unit)
        add_labels(&listed, selection, list->name);
    else
        add_waits(&listed, selection);
    return json_pack("{ss so so sI sI sI so}", "name", list->name, "metric",
                     api_text(selection->metric_name), "unit", api_text(selection->unit), "total",
                     json_int(selection->total), "sum", json_int(listed.sum), "count",
                     json_int(listed.count), "rows", listed.rows);
}

json_t *api_lists(const struct question *question, struct error *error __attribute__((unused)))
{
    json_t *answers = json_array();
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        json_t *list = list_json(question, &lists[i]);
        if (list)
            json_array_append_new(answers, list);
    }
    return json_pack("{so}", "lists", answers);
}
