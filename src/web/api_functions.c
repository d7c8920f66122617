// The routes about functions: their table, one's neighbours, and one's source.
#include "base/text.h"
#include "report/listing.h"
#include "runtimes/runtimes.h"
#include "web/api.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_NEIGHBOURS = 50,
    MOST_INSTRUCTIONS = 4000,
    // Of a longer function, only the instructions this near to a sampled one are sent.
    NEARBY_INSTRUCTIONS = 12,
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

static json_t *row_json(const struct question *question, const struct diff_row *row)
{
    json_t *result = json_pack("{so sI sI}", "frame", api_frame(question, row->frame), "flat",
                               json_int(row->flat[DIFF_NEW]), "cum", json_int(row->cum[DIFF_NEW]));
    if (question->view->diff) {
        json_object_set_new(result, "base_flat", json_integer(row->flat[DIFF_OLD]));
        json_object_set_new(result, "base_cum", json_integer(row->cum[DIFF_OLD]));
    }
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

json_t *api_top(const struct question *question, struct error *error)
{
    int64_t limit = 200;
    AUTO_VEC diff_row_vec rows = collect_rows(question->view);
    if (!parameter_integer(question->parameters, "limit", 0, INT32_MAX, &limit, error) ||
        !sort_rows(&rows, question->view, parameter_text(question->parameters, "sort"), error))
        return NULL;
    bool searching = *parameter_text(question->parameters, "search");
    json_t *sent = json_array();
    int64_t count = 0;
    vec_for_each (row, &rows)
        if ((!searching || question->matches[row->frame]) && (++count <= limit || !limit))
            json_array_append_new(sent, row_json(question, row));
    return json_pack("{so sI}", "rows", sent, "count", json_int(count));
}

json_t *api_peek(const struct question *question, struct error *error __attribute__((unused)))
{
    const struct web_view *view = question->view;
    uint32_t frame = view_find_frame(view, parameter_text(question->parameters, "function"));
    json_t *callers = json_array(), *callees = json_array();
    if (frame && !view->diff) {
        AUTO_FREE bool *wanted = xcalloc(view->selection->frames.len, sizeof *wanted);
        wanted[frame] = true;
        AUTO_VEC call_vec calls = calls_around(view->selection, wanted);
        vec_for_each (call, &calls) {
            json_t *list = call->callee == frame ? callers : callees;
            uint32_t other = call->callee == frame ? call->caller : call->callee;
            if (json_array_size(list) < MOST_NEIGHBOURS)
                json_array_append_new(list,
                                      json_pack("{so sI}", "frame", api_frame(question, other),
                                                "value", json_int(call->value)));
        }
    }
    return json_pack("{so so so}", "row", api_frame_row(question, frame), "callers", callers,
                     "callees", callees);
}

// The function to show before one is selected: the hottest that has a source file.
static uint32_t hottest_frame(struct web_view *view)
{
    AUTO_VEC diff_row_vec rows = collect_rows(view);
    vec_for_each (row, &rows)
        if (*view->selection->frames.items[row->frame].file)
            return row->frame;
    return rows.len ? rows.items[0].frame : 0;
}

// A comparison's frame in the new profile, or NULL.
static const struct frame *own_frame(const struct web_view *view, uint32_t id)
{
    const struct frame *frame = &view->selection->frames.items[id], *best = NULL;
    if (!view->diff)
        return frame;
    vec_for_each (other, &view_own_selection(view)->frames)
        if (other->name && text_equal(other->name, frame->name) &&
            text_equal(path_basename(other->file), path_basename(frame->file)) &&
            (!best || other->line == frame->line))
            best = other;
    return best;
}

static json_t *lines_json(const struct listed_function *function)
{
    json_t *lines = json_array();
    vec_for_each (line, &function->lines)
        json_array_append_new(lines,
                              json_pack("{sI so sI sI}", "line", json_int(line->number), "text",
                                        line->text ? api_text(line->text) : json_null(), "flat",
                                        json_int(line->flat), "cum", json_int(line->cum)));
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

static json_t *instructions_json(const struct listed_function *function)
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
                                    json_int(at->flat), "cum", json_int(at->cum), "gap", gap));
    }
    return instructions;
}

json_t *api_source(const struct question *question, struct error *error)
{
    struct workspace *workspace = question->workspace;
    const char *key = parameter_text(question->parameters, "function");
    uint32_t frame = *key ? view_find_frame(question->view, key) : hottest_frame(question->view);
    if (!workspace->sources) {
        workspace->source_options.restricted = true;
        workspace->source_options.libraries = &runtimes_library_sources;
        workspace->sources = source_finder_create(workspace->profile, &workspace->source_options);
    }
    struct listing_request request = {
        .frame = frame ? own_frame(question->view, frame) : NULL,
        .with_instructions = parameter_is_on(question->parameters, "assembly"),
        .limit = 1,
        .sources = workspace->sources,
    };
    AUTO_LISTING struct listing *listing = NULL;
    if (request.frame && !request.frame->is_label) {
        listing = listing_create(workspace->profile, view_query(workspace, question->view),
                                 &request, error);
        if (!listing)
            return NULL;
    }
    const struct listed_function none = { .no_source = "It has no source lines in this profile." };
    const struct listed_function *function =
        listing && listing->functions.len ? listing->functions.items : &none;
    return json_pack("{so so so so so}", "row", api_frame_row(question, frame), "lines",
                     lines_json(function), "source_problem", api_text(function->no_source),
                     "instructions", instructions_json(function), "code_problem",
                     api_text(function->no_code));
}
