// The route about imbalance between ranks, processes or threads.
#include "base/text.h"
#include "query/imbalance.h"
#include "web/api.h"

enum {
    USUAL_FUNCTIONS = 20,
    // To find a search's matches among, or the functions of a comparison's other side.
    CANDIDATES = 1000,
};

struct side {
    const struct question *question;
    enum diff_side side;
    struct imbalance *imbalance;
    uint32_t *frames; // by spread, the view's
};

static void side_deinit(struct side *side)
{
    imbalance_destroy(side->imbalance);
    free(side->frames);
}

static json_int_t scaled(const struct side *side, int64_t value)
{
    return view_scaled(side->question->view, side->side, value);
}

static json_t *members_json(const struct side *side)
{
    json_t *members = json_array();
    vec_for_each (member, &side->imbalance->members)
        json_array_append_new(members,
                              json_pack("{so sI sI sI sb sI}", "name", api_text(member->name),
                                        "computing", scaled(side, member->computing),
                                        "communication", scaled(side, member->communication),
                                        "idle", scaled(side, member->idle), "peer", member->is_peer,
                                        "compared", scaled(side, member->compared)));
    return members;
}

static json_t *spread_json(const struct side *side, const struct spread *spread)
{
    return json_pack("{sI sI sI sI sI}", "min", scaled(side, spread->least), "mean",
                     scaled(side, spread->mean), "max", scaled(side, spread->most), "slowest",
                     json_int(spread->slowest), "saving", scaled(side, spread->saving));
}

static uint64_t identity(const struct frame *frame)
{
    uint64_t place = hash_mix(hash_mix(frame->function, frame->line), frame->address);
    return hash_mix_text(place, frame->name) >> 1;
}

// The imbalance numbers its frames differently from the view, so they are matched up.
static void find_frames(struct side *side)
{
    const struct web_view *view = side->question->view;
    const struct selection *own = view_side(view, side->side);
    const struct imbalance *imbalance = side->imbalance;
    CLEANUP(u64_map_deinit) struct u64_map ids = { 0 };
    for (uint32_t id = 1; id < own->frames.len; id++)
        *u64_map_slot(&ids, identity(&own->frames.items[id])) =
            view_shared_frame(view, side->side, id);
    side->frames = xcalloc(imbalance->spreads.len, sizeof *side->frames);
    for (size_t i = 0; i < imbalance->spreads.len; i++)
        side->frames[i] = (uint32_t)*u64_map_slot(
            &ids, identity(&imbalance->selection->frames.items[imbalance->spreads.items[i].frame]));
}

static bool compute_side(struct side *side, const struct query *query, struct error *problem)
{
    const struct profile *profile = view_side(side->question->view, side->side)->profile;
    side->imbalance = imbalance_create(profile, query, problem);
    if (side->imbalance)
        find_frames(side);
    return side->imbalance;
}

// Marks the frames of the side's first spreads that the search lets pass.
static void choose_frames(const struct side *side, int64_t limit, bool *is_chosen)
{
    const struct search *search = &side->question->search;
    for (size_t i = 0; i < side->imbalance->spreads.len && limit; i++) {
        if (!*search->text || search->matches[side->frames[i]]) {
            is_chosen[side->frames[i]] = true;
            limit--;
        }
    }
}

static json_t *functions_json(const struct side *side, const bool *is_chosen)
{
    const struct imbalance *imbalance = side->imbalance;
    json_t *functions = json_array();
    for (size_t i = 0, width = imbalance->members.len; i < imbalance->spreads.len; i++) {
        if (!is_chosen[side->frames[i]])
            continue;
        json_t *function = spread_json(side, &imbalance->spreads.items[i]), *values = json_array();
        for (size_t member = 0; member < width; member++)
            json_array_append_new(
                values, json_integer(scaled(side, imbalance->matrix.items[i * width + member])));
        json_object_set_new(function, "frame", api_frame(side->question, side->frames[i]));
        json_object_set_new(function, "values", values);
        json_array_append_new(functions, function);
    }
    return functions;
}

static json_t *side_json(const struct side *side, const bool *is_chosen)
{
    const struct imbalance *imbalance = side->imbalance;
    const struct selection *selection = imbalance->selection;
    const char *unit =
        side->question->view->diff ? side->question->view->selection->unit : selection->unit;
    return json_pack("{so so so so so so sb sI sb sb}", "across", api_text(imbalance->key),
                     "member_metric", api_text(selection->metric_name), "member_unit",
                     api_text(unit), "members", members_json(side), "overall",
                     spread_json(side, &imbalance->overall), "functions",
                     functions_json(side, is_chosen), "idle_is_estimated",
                     imbalance->idle_is_estimated, "peers", json_int(imbalance->peer_count),
                     "balanced", imbalance->is_balanced, "is_time", imbalance->is_time);
}

// Adds to each function of the new side, and to the whole, how its largest value changed.
static void add_change(json_t *new, const json_t *old, const struct web_view *view)
{
    api_set_sides(new, view, "max", json_integer_value(json_object_get(old, "max")),
                  json_integer_value(json_object_get(new, "max")));
}

static void add_changes(json_t *answer, const json_t *base, const struct web_view *view)
{
    add_change(json_object_get(answer, "overall"), json_object_get(base, "overall"), view);
    const json_t *news = json_object_get(answer, "functions");
    const json_t *olds = json_object_get(base, "functions");
    for (size_t i = 0; i < json_array_size(news); i++) {
        json_t *new = json_array_get(news, i);
        size_t at = 0;
        while (at < json_array_size(olds) &&
               !json_equal(json_object_get(json_array_get(olds, at), "frame"),
                           json_object_get(new, "frame")))
            at++;
        add_change(new, json_array_get(olds, at), view);
    }
}

json_t *api_ranks(const struct question *question, struct error *error)
{
    const parameter_vec *parameters = question->parameters;
    const struct web_view *view = question->view;
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    int64_t limit = USUAL_FUNCTIONS;
    if (!query_set(&query, "by", parameter_text(parameters, "across"), error) ||
        !query_from_parameters(parameters, &query, error) ||
        !parameter_integer(parameters, "limit", 1, 200, &limit, error) ||
        (view->diff && !query_set(&query, "metric", view->selection->metric_name, error)))
        return NULL;
    query.sort_by_cum = parameter_is_on(parameters, "total");
    query.limit = view->diff || *question->search.text ? CANDIDATES : limit;
    CLEANUP(side_deinit) struct side new = { .question = question, .side = DIFF_NEW };
    CLEANUP(side_deinit) struct side old = { .question = question, .side = DIFF_OLD };
    // The profile may simply have nothing to compare, which is no fault of the request.
    struct error problem;
    if (!compute_side(&new, &query, &problem) ||
        (view->diff && (!query_set(&query, "by", new.imbalance->key, &problem) ||
                        !compute_side(&old, &query, &problem))))
        return json_pack("{so}", "problem", api_text(problem.message));
    AUTO_FREE bool *is_chosen = xcalloc(view->selection->frames.len, sizeof *is_chosen);
    choose_frames(&new, limit, is_chosen);
    if (!view->diff)
        return side_json(&new, is_chosen);
    choose_frames(&old, limit, is_chosen);
    json_t *answer = side_json(&new, is_chosen), *base = side_json(&old, is_chosen);
    add_changes(answer, base, view);
    json_object_set_new(answer, "base", base);
    return answer;
}
