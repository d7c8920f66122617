#include "web/api.h"

#include "base/text.h"
#include "report/records.h"
#include "runtimes/runtimes.h"

static const struct route routes[] = {
    { "profile", api_profile, false, true, " " },
    { "summary", api_summary, true, true, " " },
    { "flame", api_flame, true, true, " search inverted zoom width " },
    { "top", api_top, true, true, " search sort limit " },
    { "peek", api_peek, true, true, " function " },
    { "source", api_source, true, true, " function assembly " },
    { "tree", api_tree, true, false, " search inverted toggle " },
    { "graph", api_graph, true, false, " search nodes " },
    { "ranks", api_ranks, true, false, " across total limit search " },
    { "timeline", api_timeline, false, false, " search function window bins first count toggle " },
};

const struct route *api_find_route(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(routes); i++)
        if (text_equal(routes[i].name, name))
            return &routes[i];
    return NULL;
}

bool api_check_parameters(const struct route *route, const parameter_vec *parameters,
                          struct error *error)
{
    vec_for_each (parameter, parameters) {
        AUTO_FREE char *word = xasprintf(" %s ", parameter->name);
        if (!is_filter_name(parameter->name) && !strstr(route->parameters, word))
            return error_set(error, "%s has no parameter '%s'", route->name, parameter->name);
    }
    return true;
}

static void add_totals(json_t *answer, const struct web_view *view)
{
    const struct selection *selection = view->selection;
    const struct diff *diff = view->diff;
    json_t *notes = json_array();
    vec_for_each (note, &view_own_selection(view)->notes)
        json_array_append_new(notes, api_text(*note));
    json_object_set_new(answer, "metric", api_text(selection->metric_name));
    json_object_set_new(answer, "unit", api_text(selection->unit));
    json_object_set_new(answer, "notes", notes);
    json_object_set_new(answer, "total",
                        json_integer(diff ? diff->total[DIFF_NEW] : selection->total));
    json_object_set_new(answer, "shown",
                        json_integer(diff ? diff->selected[DIFF_NEW] : selection->selected));
    if (diff)
        json_object_set_new(answer, "base_shown", json_integer(diff->selected[DIFF_OLD]));
}

json_t *api_answer(const struct route *route, struct workspace *workspace,
                   const parameter_vec *parameters, struct error *error)
{
    struct question question = { .workspace = workspace, .parameters = parameters };
    if (!api_check_parameters(route, parameters, error))
        return NULL;
    if (workspace->base && !route->compares) {
        error_format(error, "%s does not compare profiles; open one without --base", route->name);
        return NULL;
    }
    if (!route->filtered)
        return route->answer(&question, error);
    question.view = workspace_view(workspace, parameters, error);
    if (!question.view)
        return NULL;
    AUTO_FREE bool *matches =
        view_search(question.view, parameter_text(parameters, "search"), error);
    question.matches = matches;
    json_t *answer = matches ? route->answer(&question, error) : NULL;
    if (answer)
        add_totals(answer, question.view);
    return answer;
}

json_t *api_text(const char *text)
{
    // Unlike a terminal, a page can show control characters, such as the tabs of source code.
    return json_string(text ?: "") ?: json_text(text);
}

json_t *api_frame(const struct question *question, uint32_t id)
{
    static const char *const origins[ORIGIN_COUNT] = { "native",  "managed",   "runtime",
                                                       "wrapper", "synthetic", "allocator" };
    const struct frame *frame = &question->view->selection->frames.items[id];
    json_t *result = json_pack(
        "{ss so so sI ss sb}", "key", view_frame_key(question->view, id).text, "name",
        api_text(frame->name), "file", api_text(frame->file), "line", json_int(frame->line),
        "origin", origins[frame->origin % ORIGIN_COUNT], "matched", question->matches[id]);
    if (frame->origin == ORIGIN_MANAGED && runtimes_is_standard_file(frame->file))
        json_object_set_new(result, "is_standard", json_true());
    if (frame->is_label)
        json_object_set_new(result, "is_label", json_true());
    return result;
}
