// The route about one function's source and machine code.
#include "base/text.h"
#include "report/annotated.h"
#include "web/api.h"
#include "web/line_labels.h"
#include "web/line_pairs.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_INSTRUCTIONS = 4000,
    // Of a longer function, only the instructions this near to a sampled one are sent.
    NEARBY_INSTRUCTIONS = 12,
};

// The function to show before one is selected: the best match, or the hottest that has a source
// file. In a comparison, the one that changed most.
static uint32_t first_frame(const struct question *question)
{
    struct web_view *view = question->view;
    uint32_t match = api_best_match(question);
    if (match)
        return match;
    const row_vec *rows = view_rows(view);
    for (size_t i = 0; i < (view->diff ? view->diff->rows.len : rows->len); i++) {
        uint32_t frame = view->diff ? view->diff->rows.items[i].frame : rows->items[i].frame;
        if (*view->selection->frames.items[frame].file)
            return frame;
    }
    return rows->len ? rows->items[0].frame : 0;
}

// The view's frame as one side has it, or NULL.
static const struct frame *frame_on_side(const struct web_view *view, enum diff_side side,
                                         uint32_t frame)
{
    const struct selection *selection = view_side(view, side);
    for (uint32_t id = 1; frame && id < selection->frames.len; id++)
        if (view_shared_frame(view, side, id) == frame)
            return &selection->frames.items[id];
    return NULL;
}

static json_t *causes_json(const struct web_view *view, enum diff_side side,
                           const struct causes *causes)
{
    json_t *shares = json_array();
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (causes->of[cause])
            json_array_append_new(shares,
                                  json_pack("{ss sI}", "name", cause_names[cause], "value",
                                            json_int(view_scaled(view, side, causes->of[cause]))));
    return shares;
}

static json_t *lines_json(const struct web_view *view, enum diff_side side,
                          const struct listed_function *function)
{
    json_t *lines = json_array();
    vec_for_each (line, &function->lines)
        json_array_append_new(lines,
                              json_pack("{sI so sI sI so}", "line", json_int(line->number), "text",
                                        line->text ? api_text(line->text) : json_null(), "flat",
                                        json_int(view_scaled(view, side, line->flat)), "cum",
                                        json_int(view_scaled(view, side, line->cum)), "causes",
                                        causes_json(view, side, &line->causes)));
    return lines;
}

static bool is_near_cost(const struct listed_function *function, size_t index)
{
    size_t end = MIN(index + NEARBY_INSTRUCTIONS + 1, function->instructions.len);
    for (size_t i = index - MIN(index, NEARBY_INSTRUCTIONS); i < end; i++)
        if (function->instructions.items[i].cum)
            return true;
    return false;
}

static json_t *instructions_json(const struct web_view *view,
                                 const struct listed_function *function)
{
    enum {
        LONGEST_INSTRUCTION = 15
    };
    json_t *instructions = json_array();
    uint64_t last_address = 0;
    for (size_t i = 0; i < function->instructions.len; i++) {
        const struct listed_instruction *at = &function->instructions.items[i];
        if (function->instructions.len > MOST_INSTRUCTIONS && !is_near_cost(function, i))
            continue;
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, at->address);
        bool gap = last_address && at->address - last_address > LONGEST_INSTRUCTION;
        last_address = at->address;
        json_array_append_new(
            instructions, json_pack("{ss so so sI sI sI sI sb}", "address", address, "text",
                                    api_text(at->text), "file", api_text(at->file), "line",
                                    json_int(at->line), "own_line", json_int(at->own_line), "flat",
                                    json_int(view_scaled(view, DIFF_NEW, at->flat)), "cum",
                                    json_int(view_scaled(view, DIFF_NEW, at->cum)), "gap", gap));
    }
    return instructions;
}

static json_t *loops_json(const struct listing *listing)
{
    json_auto_t *described = listing_loops_json(listing);
    json_t *loops = json_object_get(described, "loops");
    for (size_t i = 0; i < json_array_size(loops); i++) {
        AUTO_VEC buffer text = { 0 };
        const struct hot_loop *loop = &listing->functions.items->loops.items[i].loop;
        hot_loop_describe(listing->selection->profile, loop, &text);
        buffer_printf(&text, ".%s", loop_remark(loop->shape));
        json_object_set_new(json_array_get(loops, i), "text", api_text(buffer_text(&text)));
    }
    return json_incref(loops);
}

// Types come with the heap's samples, whichever metric is shown.
static json_t *types_json(struct web_view *view, const struct listing *listing,
                          struct listing_request request)
{
    const struct profile *profile = listing->selection->profile;
    if (text_equal(listing->selection->unit, UNIT_BYTES))
        return line_labels_json(listing, LABEL_TYPE);
    struct query of_heap = view->query;
    of_heap.metric = METRIC_ALLOC_SPACE;
    struct error unused;
    if (!view->listed_heap && profile_find_metric(profile, METRIC_ALLOC_SPACE) >= 0)
        view->listed_heap = listing_select(profile, &of_heap, &unused);
    request.selection = view->listed_heap;
    request.with_instructions = request.with_loops = false;
    AUTO_LISTING struct listing *allocations =
        request.selection ? listing_create(profile, &of_heap, &request, &unused) : NULL;
    return allocations ? line_labels_json(allocations, LABEL_TYPE) : json_array();
}

static const char *code_problem(const struct listing_request *request,
                                const struct listed_function *function)
{
    if (request->whole_file)
        return "Machine code is shown for one function at a time.";
    bool is_missing = request->with_instructions && !function->instructions.len;
    return function->no_code ?: is_missing ? "The profile has no machine code for it." : "";
}

static json_t *side_json(const struct question *question, enum diff_side side, uint32_t frame,
                         struct error *error)
{
    struct web_view *view = question->view;
    const struct selection *selection = view_side(view, side);
    const struct frame *own = frame_on_side(view, side, frame);
    bool whole_file = own && *own->file && selection->granularity == GRANULARITY_FILES;
    struct listing_request request = {
        .frame = own,
        .whole_file = whole_file,
        .with_instructions =
            side == DIFF_NEW && !whole_file && parameter_is_on(question->parameters, "assembly"),
        .with_loops = !view->diff && !whole_file,
        .limit = 1,
        .sources = workspace_sources(question->workspace, side, selection->profile),
    };
    struct query query = view->query;
    query.metric = (char *)selection->metric_name;
    AUTO_LISTING struct listing *listing = NULL;
    if (own && !own->is_label) {
        view->listed[side] =
            view->listed[side] ?: listing_select(selection->profile, &query, error);
        request.selection = view->listed[side];
        if (request.selection)
            listing = listing_create(selection->profile, &query, &request, error);
        if (!listing)
            return NULL;
    }
    bool is_code = !own || own->origin != ORIGIN_SYNTHETIC;
    const struct listed_function none = { .no_source =
                                              view->diff && is_code
                                                  ? "It has no samples in this profile."
                                                  : "It has no source lines in this profile." };
    bool is_listed = listing && listing->functions.len;
    const struct listed_function *function = is_listed ? listing->functions.items : &none;
    return json_pack(
        "{so so so so so so so so so}", "file", api_text(own ? own->file : ""), "lines",
        lines_json(view, side, function), "source_problem", api_text(function->no_source), "doubt",
        api_text(function->doubt), "instructions", instructions_json(view, function),
        "code_problem", api_text(code_problem(&request, function)), "loops",
        is_listed ? loops_json(listing) : json_array(), "callees",
        is_listed && !view->diff ? line_labels_json(listing, LABEL_CALLEE) : json_array(), "types",
        is_listed && !view->diff ? types_json(view, listing, request) : json_array());
}

json_t *api_source(const struct question *question, struct error *error)
{
    const char *key = parameter_text(question->parameters, "function");
    uint32_t frame = *key ? view_find_frame(question->view, key) : first_frame(question);
    json_auto_t *answer = side_json(question, DIFF_NEW, frame, error);
    if (!answer)
        return NULL;
    json_object_set_new(answer, "row", api_frame_row(question, frame));
    if (!question->view->diff)
        return json_incref(answer);
    json_t *base = side_json(question, DIFF_OLD, frame, error);
    if (!base)
        return NULL;
    json_object_set_new(answer, "base", base);
    json_object_set_new(answer, "pairs",
                        line_pairs_json(question->view, json_object_get(base, "lines"),
                                        json_object_get(answer, "lines")));
    return json_incref(answer);
}
