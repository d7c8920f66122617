#include "web/workspace.h"

#include "base/text.h"
#include "os/large_table.h"
#include "runtimes/runtimes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static void view_destroy(struct web_view *view)
{
    if (!view)
        return;
    free(view->filters);
    query_deinit(&view->query);
    if (view->diff)
        diff_destroy(view->diff);
    else if (view->selection)
        selection_destroy(view->selection);
    free(view->frame_keys);
    vec_free(&view->rows);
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
    if (workspace->sources)
        source_finder_destroy(workspace->sources);
    workspace->sources = NULL;
}

bool is_filter_name(const char *name)
{
    return text_equal(name, "normalize") || (query_has_key(name) && !text_equal(name, "limit"));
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

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static uint64_t *compute_frame_keys(const struct selection *selection)
{
    uint64_t *keys = xcalloc(selection->frames.len, sizeof *keys);
    struct u64_map taken = { 0 };
    for (size_t i = 1; i < selection->frames.len; i++) {
        const struct frame *frame = &selection->frames.items[i];
        uint64_t key = hash_mix(hash_mix(hash_text(frame->name), hash_text(frame->file)),
                                hash_mix(frame->line, frame->address)) >>
                       16;
        while ((*u64_map_slot(&taken, key))++)
            key++;
        keys[i] = key;
    }
    u64_map_deinit(&taken);
    return keys;
}

static bool view_fill(struct web_view *view, const struct workspace *workspace,
                      const parameter_vec *parameters, struct error *error)
{
    if (!query_from_parameters(parameters, &view->query, error))
        return false;
    const struct query *query = view_query(workspace, view);
    if (workspace->base) {
        struct diff_options options = { .normalize = parameter_is_on(parameters, "normalize"),
                                        .drop_counters = runtimes_drop_counters };
        view->diff = diff_compute(workspace->base, workspace->profile, query, options, error);
        view->selection = view->diff ? view->diff->both : NULL;
    } else {
        view->selection = selection_create(workspace->profile, query, error);
    }
    if (!view->selection)
        return false;
    view->frame_keys = compute_frame_keys(view->selection);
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
        table_prepare_spares(workspace->fixed_query ? 0 : ARRAY_LEN(workspace->views) - 1);
    struct web_view *view = views[at];
    if (!view) {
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

struct key_text view_frame_key(const struct web_view *view, uint32_t frame)
{
    struct key_text key;
    snprintf(key.text, sizeof key.text, "%012" PRIx64, view->frame_keys[frame]);
    return key;
}

uint32_t view_find_frame(const struct web_view *view, const char *key)
{
    uint64_t wanted = strtoull(key, NULL, 16);
    for (uint32_t frame = 1; *key && frame < view->selection->frames.len; frame++)
        if (view->frame_keys[frame] == wanted)
            return frame;
    return 0;
}

static struct pattern *search_pattern(const char *search, struct error *error)
{
    AUTO_VEC buffer source = { 0 };
    buffer_add_text(&source, "(?i)");
    for (const char *at = search; *at; at++)
        buffer_printf(&source, "%s%c", ispunct((unsigned char)*at) ? "\\" : "", *at);
    AUTO_FREE char *either = xasprintf("%s|%s", buffer_text(&source), search);
    struct pattern *pattern = pattern_create(either, error);
    return pattern ? pattern : pattern_create(buffer_text(&source), error);
}

bool *view_search(const struct web_view *view, const char *search, struct error *error)
{
    const struct selection *selection = view->selection;
    AUTO_PATTERN struct pattern *pattern = *search ? search_pattern(search, error) : NULL;
    if (*search && !pattern)
        return NULL;
    bool *matches = xcalloc(selection->frames.len, sizeof *matches);
    for (size_t i = 1; pattern && i < selection->frames.len; i++) {
        const struct frame *frame = &selection->frames.items[i];
        matches[i] = frame_name_matches(frame, pattern) ||
                     (*frame->file && pattern_matches(pattern, path_basename(frame->file)));
    }
    if (pattern && !pattern_check(pattern, error)) {
        free(matches);
        return NULL;
    }
    return matches;
}
