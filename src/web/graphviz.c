#include "web/graphviz.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/spawn.h"

#include <errno.h>

enum {
    POINTS_PER_INCH = 72,
    TIMEOUT_SECONDS = 20
};

void layout_deinit(struct layout *layout)
{
    vec_for_each (edge, &layout->edges)
        vec_free(&edge->points);
    vec_free(&layout->edges);
    vec_free(&layout->nodes);
}

static void describe(const struct layout *layout, buffer *out)
{
    buffer_add_text(out, "digraph { nodesep=0.25; ranksep=0.22;\n"
                         "node [shape=box fixedsize=true label=\"\"];\n"
                         "edge [label=\"xxxxxxxxxx\" fontsize=11];\n");
    for (size_t i = 0; i < layout->nodes.len; i++)
        buffer_printf(out, "%zu [width=%f height=%f];\n", i,
                      layout->nodes.items[i].width / POINTS_PER_INCH,
                      layout->nodes.items[i].height / POINTS_PER_INCH);
    vec_for_each (edge, &layout->edges)
        buffer_printf(out, "%u -> %u [weight=%u];\n", edge->from, edge->to, edge->weight);
    buffer_add_text(out, "}\n");
}

static bool run_dot(struct bytes graph, buffer *out, struct error *error)
{
    struct spawn_request request = { .command = (char *[]){ "dot", "-Tplain", NULL },
                                     .input = graph,
                                     .timeout_ns = TIMEOUT_SECONDS * NS_PER_S };
    struct spawn_outcome outcome;
    if (!spawn_and_wait(&request, out, &outcome))
        return error_set(
            error,
            "Cannot run Graphviz's dot: %s. Install it where Auger runs, with "
            "'apt install graphviz', 'dnf install graphviz', 'conda install graphviz' or, on "
            "Windows, 'winget install graphviz'.",
            strerror(errno));
    return !outcome.timed_out ||
           error_set(error, "Graphviz took over %d s. Choose fewer nodes.", TIMEOUT_SECONDS);
}

static double read_length(char **text)
{
    double inches = strtod(*text, text);
    return inches > -1e6 && inches < 1e6 ? inches * POINTS_PER_INCH : 0;
}

// After "edge": TAIL HEAD COUNT X Y ... LABEL X Y
static bool read_edge(struct layout *layout, char *text)
{
    unsigned long from = strtoul(text, &text, 10), to = strtoul(text, &text, 10);
    unsigned long count = strtoul(text, &text, 10);
    vec_for_each (edge, &layout->edges) {
        if (edge->from != from || edge->to != to || count < 4 || count > strlen(text))
            continue;
        for (unsigned long i = 0; i < count; i++) {
            vec_push(&edge->points, read_length(&text));
            vec_push(&edge->points, layout->height - read_length(&text));
        }
        text += strspn(text, " x");
        edge->label_x = read_length(&text);
        edge->label_y = layout->height - read_length(&text);
        return true;
    }
    return false;
}

// Reads Graphviz's "plain" format, whose lengths are inches from the bottom left.
static bool read_plain(struct layout *layout, char *text)
{
    size_t placed = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *rest = line + strcspn(line, " ");
        if (text_starts_with(line, "graph ")) {
            read_length(&rest); // the scale
            layout->width = read_length(&rest);
            layout->height = read_length(&rest);
        } else if (text_starts_with(line, "node ")) {
            unsigned long index = strtoul(rest, &rest, 10);
            if (index >= layout->nodes.len)
                return false;
            layout->nodes.items[index].x = read_length(&rest);
            layout->nodes.items[index].y = layout->height - read_length(&rest);
            placed++;
        } else if (text_starts_with(line, "edge ")) {
            placed += read_edge(layout, rest);
        }
    }
    return placed == layout->nodes.len + layout->edges.len;
}

bool graphviz_lay_out(struct layout *layout, struct error *error)
{
    AUTO_VEC buffer graph = { 0 };
    AUTO_VEC buffer plain = { 0 };
    describe(layout, &graph);
    if (!run_dot(buffer_bytes(&graph), &plain, error))
        return false;
    return read_plain(layout, buffer_text(&plain)) ||
           error_set(error, "Graphviz's dot failed on this graph. Choose fewer nodes.");
}
