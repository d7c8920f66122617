// The route about imbalance between ranks, processes or threads.
#include "base/text.h"
#include "query/imbalance.h"
#include "web/api.h"

static json_t *members_json(const struct imbalance *imbalance)
{
    json_t *members = json_array();
    vec_for_each (member, &imbalance->members)
        json_array_append_new(
            members, json_pack("{so sI sI sI sb sI}", "name", api_text(member->name), "computing",
                               json_int(member->computing), "communication",
                               json_int(member->communication), "idle", json_int(member->idle),
                               "peer", member->is_peer, "compared", json_int(member->compared)));
    return members;
}

static json_t *spread_json(const struct spread *spread)
{
    return json_pack("{sI sI sI sI sI}", "min", json_int(spread->least), "mean",
                     json_int(spread->mean), "max", json_int(spread->most), "slowest",
                     json_int(spread->slowest), "saving", json_int(spread->saving));
}

// The imbalance numbers its frames differently from the view, so they are matched up.
static uint32_t view_frame(const struct web_view *view, const struct frame *wanted)
{
    for (uint32_t id = 1; id < view->selection->frames.len; id++) {
        const struct frame *frame = &view->selection->frames.items[id];
        if (frame->function == wanted->function && frame->line == wanted->line &&
            frame->address == wanted->address && text_equal(frame->name, wanted->name))
            return id;
    }
    return 0;
}

static json_t *functions_json(const struct question *question, const struct imbalance *imbalance)
{
    json_t *functions = json_array();
    const int64_t *value = imbalance->matrix.items;
    vec_for_each (spread, &imbalance->spreads) {
        json_t *function = spread_json(spread), *values = json_array();
        for (size_t i = 0; i < imbalance->members.len; i++)
            json_array_append_new(values, json_integer(*value++));
        uint32_t frame =
            view_frame(question->view, &imbalance->selection->frames.items[spread->frame]);
        json_object_set_new(function, "frame", api_frame(question, frame));
        json_object_set_new(function, "values", values);
        json_array_append_new(functions, function);
    }
    return functions;
}

json_t *api_ranks(const struct question *question, struct error *error)
{
    const parameter_vec *parameters = question->parameters;
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    if (!query_set(&query, "by", parameter_text(parameters, "across"), error) ||
        !query_from_parameters(parameters, &query, error) ||
        !parameter_integer(parameters, "limit", 1, 200, &query.limit, error))
        return NULL;
    query.sort_by_cum = parameter_is_on(parameters, "total");
    // The profile may simply have nothing to compare, which is no fault of the request.
    struct error problem;
    AUTO_IMBALANCE struct imbalance *imbalance =
        imbalance_create(question->workspace->profile, &query, &problem);
    if (!imbalance)
        return json_pack("{so}", "problem", api_text(problem.message));
    return json_pack("{so so so so so sb sI sb sb}", "across", api_text(imbalance->key),
                     "member_unit", api_text(imbalance->selection->unit), "members",
                     members_json(imbalance), "overall", spread_json(&imbalance->overall),
                     "functions", functions_json(question, imbalance), "idle_is_estimated",
                     imbalance->idle_is_estimated, "peers", json_int(imbalance->peer_count),
                     "balanced", imbalance->is_balanced, "is_time", imbalance->is_time);
}
