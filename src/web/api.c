#include "web/api.h"

#include "base/text.h"
#include "report/records.h"
#include "runtimes/runtimes.h"

#include <inttypes.h>

static const struct route routes[] = {
    { "profile", api_profile, false, true, " " },
    { "summary", api_summary, true, true, " " },
    { "search", api_search, true, true, " search " },
    { "findings", api_findings, false, true, " " },
    { "memory", api_memory, false, true, " " },
    { "lists", api_lists, true, true, " search " },
    { "flame", api_flame, true, true, " search inverted zoom width " },
    { "top", api_top, true, true, " search sort limit " },
    { "peek", api_peek, true, true, " function " },
    { "source", api_source, true, true, " function assembly search " },
    { "tree", api_tree, true, true, " search inverted toggle reveal " },
    { "graph", api_graph, true, false, " search nodes " },
    { "ranks", api_ranks, true, true, " across total limit search " },
    { "timeline", api_timeline, false, false,
      " search function window bins first count toggle main " },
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
    vec_for_each (note, &selection->notes)
        json_array_append_new(notes, api_text(*note));
    json_object_set_new(answer, "metric", api_text(selection->metric_name));
    json_object_set_new(answer, "unit", api_text(selection->unit));
    json_object_set_new(answer, "notes", notes);
    json_object_set_new(answer, "total",
                        json_integer(diff ? diff->total[DIFF_NEW] : selection->total));
    json_object_set_new(answer, "shown",
                        json_integer(diff ? diff->selected[DIFF_NEW] : selection->selected));
    if (diff)
        json_object_update_new(
            answer, json_pack("{sI sb}", "base_shown", json_int(diff->selected[DIFF_OLD]),
                              "shown_noise", is_noise(&diff->noise, diff_change(diff->selected))));
}

json_t *api_answer(const struct route *route, struct workspace *workspace,
                   const parameter_vec *parameters, struct error *error)
{
    struct question question = { .workspace = workspace, .parameters = parameters };
    if (!api_check_parameters(route, parameters, error))
        return NULL;
    if (workspace_base(workspace, parameters) && !route->compares) {
        error_format(error, "%s does not compare profiles; open one without --base", route->name);
        return NULL;
    }
    if (!route->filtered)
        return route->answer(&question, error);
    question.view = workspace_view(workspace, parameters, error);
    if (!question.view)
        return NULL;
    AUTO_SEARCH struct search search =
        view_search(question.view, parameter_text(parameters, "search"));
    question.search = search;
    json_t *answer = route->answer(&question, error);
    if (answer)
        add_totals(answer, question.view);
    return answer;
}

json_t *api_text(const char *text)
{
    // Unlike a terminal, a page can show control characters, such as the tabs of source code.
    return json_string(text ?: "") ?: json_text(text);
}

// What to show for a frame that its name alone does not tell from others, or NULL.
static json_t *caption_of(const struct frame *frame, enum granularity granularity)
{
    if (granularity == GRANULARITY_FILES && *frame->file)
        return api_text(path_basename(frame->file));
    if (granularity < GRANULARITY_LINES || !frame->line)
        return NULL;
    AUTO_FREE char *caption = xasprintf("%s:%" PRIu32, frame->name, frame->line);
    return api_text(caption);
}

json_t *api_frame(const struct question *question, uint32_t id)
{
    static const char *const origins[ORIGIN_COUNT] = { "native",  "managed",   "runtime",
                                                       "wrapper", "synthetic", "allocator" };
    const struct frame *frame = &question->view->selection->frames.items[id];
    json_t *result = json_pack(
        "{ss so so sI ss sb}", "key", view_frame_key(question->view, id).text, "name",
        api_text(frame->name), "file", api_text(frame->file), "line", json_int(frame->line),
        "origin", origins[frame->origin % ORIGIN_COUNT], "matched", question->search.matches[id]);
    if (frame->origin == ORIGIN_MANAGED && runtimes_is_standard_file(frame->file))
        json_object_set_new(result, "is_standard", json_true());
    if (frame->is_label)
        json_object_set_new(result, "is_label", json_true());
    if (frame->origin == ORIGIN_SYNTHETIC && text_equal(frame->name, FRAME_SPAWNED))
        json_object_set_new(result, "is_spawn", json_true());
    json_t *caption = caption_of(frame, question->view->selection->granularity);
    if (caption)
        json_object_set_new(result, "caption", caption);
    return result;
}

void api_set_sides(json_t *object, const struct web_view *view, const char *name, int64_t old,
                   int64_t new)
{
    json_object_set_new(object, name, json_integer(new));
    if (!view->diff)
        return;
    AUTO_FREE char *base = xasprintf("base_%s", name), *noise = xasprintf("%s_noise", name);
    json_object_set_new(object, base, json_integer(old));
    json_object_set_new(object, noise, json_boolean(view_is_noise(view, old, new)));
}

json_t *api_key_of_line(const struct profile *profile, const char *file, uint32_t line)
{
    str_id file_id = strtab_find(&profile->strings, file);
    const struct function *functions = profile->functions.items;
    uint32_t innermost = 0;
    vec_for_each (at, &profile->lines)
        if (file_id && at->line == line && functions[at->function].file == file_id &&
            (!innermost || functions[at->function].start_line > functions[innermost].start_line))
            innermost = at->function;
    return api_text(innermost ? frame_key_text(frame_key_of_function(profile, innermost)).text
                              : "");
}
