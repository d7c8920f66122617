#include "web/workspace.h"

#include "base/text.h"
#include "os/large_table.h"
#include "query/search.h"
#include "runtimes/runtimes.h"

#include <ctype.h>
#include <math.h>

static void view_drop_listed(struct web_view *view)
{
    struct selection **all[] = { &view->listed[DIFF_OLD], &view->listed[DIFF_NEW],
                                 &view->listed_heap };
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        if (*all[i])
            selection_destroy(*all[i]);
        *all[i] = NULL;
    }
}

static void view_destroy(struct web_view *view)
{
    if (!view)
        return;
    view_drop_listed(view);
    free(view->filters);
    query_deinit(&view->query);
    if (view->diff)
        diff_destroy(view->diff);
    else if (view->selection)
        selection_destroy(view->selection);
    sampling_deinit(&view->sampling[DIFF_OLD]);
    sampling_deinit(&view->sampling[DIFF_NEW]);
    free(view->frame_keys);
    vec_free(&view->rows);
    for (size_t i = 0; i < ARRAY_LEN(view->ratios); i++)
        ratios_deinit(&view->ratios[i]);
    for (size_t i = 0; i < ARRAY_LEN(view->outline); i++)
        tree_deinit(&view->outline[i]);
    free(view);
}

void workspace_clear(struct workspace *workspace)
{
    for (size_t i = 0; i < ARRAY_LEN(workspace->views); i++) {
        view_destroy(workspace->views[i]);
        workspace->views[i] = NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(workspace->sources); i++) {
        source_finder_destroy(workspace->sources[i]);
        workspace->sources[i] = NULL;
        workspace->sources_of[i] = NULL;
    }
}

struct source_finder *workspace_sources(struct workspace *workspace, enum diff_side side,
                                        const struct profile *profile)
{
    if (workspace->sources_of[side] != profile) {
        workspace->source_options.restricted = true;
        workspace->source_options.libraries = &runtimes_library_sources;
        source_finder_destroy(workspace->sources[side]);
        workspace->sources[side] = source_finder_create(profile, &workspace->source_options);
        workspace->sources_of[side] = profile;
    }
    return workspace->sources[side];
}

const struct profile *workspace_base(const struct workspace *workspace,
                                     const parameter_vec *parameters)
{
    bool is_asked = parameter_has_value(parameters, "compare", "previous");
    return is_asked && workspace->previous ? workspace->previous : workspace->base;
}

bool is_filter_name(const char *name)
{
    return text_equal(name, "normalize") || text_equal(name, "compare") ||
           (query_has_key(name) && !text_equal(name, "limit"));
}

bool query_from_parameters(const parameter_vec *parameters, struct query *query,
                           struct error *error)
{
    query->mine.is_library = runtimes_is_library_file;
    vec_for_each (parameter, parameters)
        if (is_filter_name(parameter->name) && query_has_key(parameter->name) &&
            !query_set(query, parameter->name, parameter->value, error))
            return false;
    return true;
}

static bool view_fill(struct web_view *view, const struct workspace *workspace,
                      const parameter_vec *parameters, struct error *error)
{
    if (!query_from_parameters(parameters, &view->query, error))
        return false;
    const struct query *query = &view->query;
    const struct profile *base = workspace_base(workspace, parameters);
    if (base) {
        struct diff_options options = { .normalize = parameter_is_on(parameters, "normalize"),
                                        .drop_counters = runtimes_drop_counters };
        view->diff = diff_compute(base, workspace->profile, query, options, error);
        view->selection = view->diff ? view->diff->both : NULL;
    } else {
        view->selection = selection_create(workspace->profile, query, error);
    }
    if (!view->selection)
        return false;
    for (int side = DIFF_OLD; view->diff && side <= DIFF_NEW; side++)
        view->sampling[side] = sampling_of(view->diff->sides[side]);
    view->frame_keys = frame_keys_compute(view->selection);
    return true;
}

struct web_view *workspace_view(struct workspace *workspace, const parameter_vec *parameters,
                                struct error *error)
{
    AUTO_VEC buffer filters = { 0 };
    vec_for_each (parameter, parameters)
        if (is_filter_name(parameter->name))
            buffer_printf(&filters, "%s %zu %s", parameter->name, strlen(parameter->value),
                          parameter->value);
    struct web_view **views = workspace->views;
    size_t at = 0;
    while (views[at] && !text_equal(views[at]->filters, buffer_text(&filters))) {
        if (at + 1 < ARRAY_LEN(workspace->views)) {
            at++;
        } else {
            view_destroy(views[at]);
            views[at] = NULL;
        }
    }
    // A new view normally reuses the large tables of the view that it evicts. Until the cache is
    // full there is none to evict, so have fresh tables prepared in the background.
    if (!views[0])
        table_prepare_spares(workspace->is_for_export ? 0 : ARRAY_LEN(workspace->views) - 1);
    struct web_view *view = views[at];
    if (!view) {
        // Each is as large as a whole view.
        for (size_t i = 0; i < at; i++)
            view_drop_listed(views[i]);
        view = xmalloc(sizeof *view);
        *view =
            (struct web_view){ .filters = xstrdup(buffer_text(&filters)), .query = QUERY_DEFAULTS };
        if (!view_fill(view, workspace, parameters, error)) {
            view_destroy(view);
            return NULL;
        }
    }
    memmove(views + 1, views, at * sizeof *views);
    views[0] = view;
    return view;
}

const row_vec *view_rows(struct web_view *view)
{
    if (!view->rows.items)
        view->rows = rows_compute(view->selection, false);
    return &view->rows;
}

const ratio_vec *view_ratios(struct web_view *view, bool cumulative)
{
    const struct selection *selection = view->selection;
    if (!view->diff && !view->ratios[cumulative].len)
        view->ratios[cumulative] =
            ratios_by_key(selection, &view->query, NULL, selection->frames.len, cumulative);
    return &view->ratios[cumulative];
}

uint32_t view_find_frame(struct web_view *view, const char *key)
{
    return *key ? frame_key_find(view->selection, view->frame_keys, view_rows(view), key) : 0;
}

bool view_is_noise(const struct web_view *view, int64_t old, int64_t new)
{
    if (view->sampling[DIFF_OLD].before || view->sampling[DIFF_NEW].before)
        return false;
    double scale = view->diff->scale;
    int64_t as_sampled = (int64_t)fmin(round(fabs((double)new / scale)), 0x1p62);
    struct series sides[2] = { 0 };
    series_add(&sides[DIFF_OLD], (double)old, sampling_variance(&view->sampling[DIFF_OLD], old));
    series_add(&sides[DIFF_NEW], (double)new,
               scale * scale * sampling_variance(&view->sampling[DIFF_NEW], as_sampled));
    struct noise noise = noise_between(&sides[DIFF_OLD], &sides[DIFF_NEW]);
    return is_noise(&noise, value_difference(new, old));
}

struct search view_search(const struct web_view *view, const char *text)
{
    size_t count = view->selection->frames.len;
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    struct search search = { xcalloc(count, sizeof(bool)), false, xstrndup(text, length) };
    if (!length)
        return search;
    search_text(view->selection, search.text, search.matches);
    if (memchr(search.matches, true, count))
        return search;
    // Half a name, such as "solve(", is no expression, and no fault either.
    struct error unused;
    search.is_regex = search_regex(view->selection, search.text, search.matches, &unused) &&
                      memchr(search.matches, true, count);
    if (!search.is_regex)
        memset(search.matches, false, count);
    return search;
}

void search_deinit(struct search *search)
{
    free(search->matches);
    free(search->text);
}
