// The JSON API, apart from HTTP. docs/web.md describes the routes, and each api_*.c has a few. A
// route reads the workspace, and returns a new JSON value that the caller owns.
#pragma once

#include "web/workspace.h"

#include <jansson.h>

// What a route works from.
struct question {
    struct workspace *workspace;
    const parameter_vec *parameters;
    struct web_view *view; // NULL for a route that applies no filters, or applies them itself
    struct search search;  // of the `search` parameter; empty without a view
};

struct route {
    const char *name;
    json_t *(*answer)(const struct question *question, struct error *error);
    bool filtered;          // it gets a view, and its answer gets the view's totals
    bool compares;          // it works on a comparison
    const char *parameters; // its own, each between spaces
};

// NULL when there is none of that name.
const struct route *api_find_route(const char *name);
// A misspelt filter must not give unfiltered numbers.
bool api_check_parameters(const struct route *route, const parameter_vec *parameters,
                          struct error *error);
// NULL when the parameters are at fault.
json_t *api_answer(const struct route *route, struct workspace *workspace,
                   const parameter_vec *parameters, struct error *error);

// Adds the filtered profile in the parameters' `format`, and gives its usual extension.
bool api_download(struct workspace *workspace, const parameter_vec *parameters, buffer *out,
                  const char **extension, struct error *error);

json_t *api_profile(const struct question *question, struct error *error);
json_t *api_summary(const struct question *question, struct error *error);
json_t *api_search(const struct question *question, struct error *error);
json_t *api_findings(const struct question *question, struct error *error);
json_t *api_memory(const struct question *question, struct error *error);
json_t *api_lists(const struct question *question, struct error *error);
json_t *api_flame(const struct question *question, struct error *error);
json_t *api_tree(const struct question *question, struct error *error);
json_t *api_top(const struct question *question, struct error *error);
json_t *api_peek(const struct question *question, struct error *error);
json_t *api_graph(const struct question *question, struct error *error);
json_t *api_source(const struct question *question, struct error *error);
json_t *api_timeline(const struct question *question, struct error *error);
json_t *api_ranks(const struct question *question, struct error *error);

// What the routes share.

// Takes any bytes, and NULL for "".
json_t *api_text(const char *text);
json_t *api_frame(const struct question *question, uint32_t id);
// The frame with its flat and cumulative values, or JSON's null when it has none.
json_t *api_frame_row(const struct question *question, uint32_t frame);
// Sets `name` to the new value. In a comparison, also sets base_NAME and NAME_noise.
void api_set_sides(json_t *object, const struct web_view *view, const char *name, int64_t old,
                   int64_t new);
// The matched frame with the largest total, or 0.
uint32_t api_best_match(const struct question *question);
// What the samples with a matched frame have, on one side.
int64_t api_matched_value(const struct question *question, enum diff_side side);
// A key that leads to the function that has this line, or "".
json_t *api_key_of_line(const struct profile *profile, const char *file, uint32_t line);
// Such as "rank 3 · node7".
json_t *api_process_detail(const struct profile *profile, uint32_t label_set);

#define json_int(value) ((json_int_t)(value))
