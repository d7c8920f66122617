// The route about the call graph.
#include "base/text.h"
#include "query/graph.h"
#include "web/api.h"
#include "web/graphviz.h"

#include <math.h>

enum {
    LONGEST_LABEL = 32, // characters
    CAPTION_LETTERS = 22
};

// As in pprof, the font grows with the square root of the flat value.
static double font_size(const struct graph *graph, const struct row *node)
{
    uint64_t most = 1;
    vec_for_each (other, &graph->nodes)
        most = MAX(most, value_magnitude(other->flat));
    return round(12 + 12 * sqrt((double)value_magnitude(node->flat) / (double)most));
}

// Names differ most at their end: a Go function's comes after its package's path. So a long one
// loses its middle. Returns the number of characters.
static size_t add_label(buffer *out, const char *name)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, name);
    const char *text = buffer_text(&printable);
    AUTO_VEC u32_vec starts = { 0 };
    for (uint32_t at = 0, letter; text[at]; at += MAX(text_decode_utf8(text + at, &letter), 1))
        vec_push(&starts, at);
    if (starts.len <= LONGEST_LABEL) {
        buffer_add_text(out, text);
        return starts.len;
    }
    size_t head = text[strcspn(text, "/(<")] == '/' ? 0 : LONGEST_LABEL / 2;
    buffer_add(out, text, starts.items[head]);
    buffer_printf(out, "…%s", text + starts.items[starts.len - (LONGEST_LABEL - head)]);
    return LONGEST_LABEL + 1;
}

static json_t *add_nodes(const struct question *question, const struct graph *graph,
                         struct layout *layout)
{
    json_t *nodes = json_array();
    vec_for_each (row, &graph->nodes) {
        AUTO_VEC buffer label = { 0 };
        json_t *frame = api_frame(question, row->frame);
        const json_t *name = json_object_get(frame, "caption") ?: json_object_get(frame, "name");
        size_t letters = add_label(&label, json_string_value(name));
        double font = font_size(graph, row), small = fmax(10, 0.62 * font);
        double caption = (row->flat && row->flat != row->cum ? 1 : 0.66) * CAPTION_LETTERS * small;
        struct layout_node box = { .width = 20 + 0.6 * fmax((double)letters * font, caption),
                                   .height = 18 + font + small };
        vec_push(&layout->nodes, box);
        json_array_append_new(nodes, json_pack("{so sI sI so sf sf sf}", "frame", frame, "flat",
                                               json_int(row->flat), "cum", json_int(row->cum),
                                               "label", api_text(buffer_text(&label)), "font", font,
                                               "width", box.width, "height", box.height));
    }
    return nodes;
}

static uint32_t node_of(const struct graph *graph, uint32_t frame)
{
    uint32_t index = 0;
    while (index + 1 < graph->nodes.len && graph->nodes.items[index].frame != frame)
        index++;
    return index;
}

static json_t *edge_json(const struct call *call, const struct layout_edge *edge)
{
    json_t *points = json_array();
    vec_for_each (coordinate, &edge->points)
        json_array_append_new(points, json_real(*coordinate));
    return json_pack("{sI sI sI sb sb so s[ff]}", "from", json_int(edge->from), "to",
                     json_int(edge->to), "value", json_int(call->value), "residual", call->residual,
                     "inlined", call->inlined, "points", points, "label", edge->label_x,
                     edge->label_y);
}

json_t *api_graph(const struct question *question, struct error *error)
{
    const struct selection *selection = question->view->selection;
    struct query query = question->view->query;
    if (!parameter_integer(question->parameters, "nodes", 1, 500, &query.limit, error))
        return NULL;
    AUTO_GRAPH struct graph graph = graph_compute_with(selection, &query, api_best_match(question));
    CLEANUP(layout_deinit) struct layout layout = { 0 };
    json_t *nodes = add_nodes(question, &graph, &layout);
    vec_for_each (call, &graph.edges) {
        double share = fmin(fabs(value_percent(call->value, selection->total)), 100);
        vec_push(&layout.edges, (struct layout_edge){ .from = node_of(&graph, call->caller),
                                                      .to = node_of(&graph, call->callee),
                                                      .weight = 1 + (uint32_t)share });
    }
    struct error problem;
    if (!graphviz_lay_out(&layout, &problem)) {
        json_decref(nodes);
        return json_pack("{so}", "problem", api_text(problem.message));
    }
    json_t *edges = json_array();
    for (size_t i = 0; i < layout.nodes.len; i++)
        json_object_update_new(
            json_array_get(nodes, i),
            json_pack("{sf sf}", "x", layout.nodes.items[i].x, "y", layout.nodes.items[i].y));
    for (size_t i = 0; i < layout.edges.len; i++)
        json_array_append_new(edges, edge_json(&graph.edges.items[i], &layout.edges.items[i]));
    return json_pack("{so so sf sf sI}", "nodes", nodes, "edges", edges, "width", layout.width,
                     "height", layout.height, "count", json_int(view_rows(question->view)->len));
}
