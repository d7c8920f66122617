// The call graph in Graphviz's language. A box's size and colour follow its cost.
#include "base/text.h"
#include "export/export.h"
#include "export/text.h"
#include "query/graph.h"
#include "query/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    LINE_LENGTH = 32,
    MOST_LINES = 3
};

struct tint {
    char text[sizeof "#rrggbb"];
};

// From 0 to 1.
static double share_of(int64_t value, uint64_t whole)
{
    return whole ? MIN((double)value_magnitude(value) / (double)whole, 1) : 0;
}

// Grey for nothing, towards red for a cost and green for a saving. `paleness` 1 is white.
static struct tint tint_of(const struct selection *selection, int64_t value, double paleness)
{
    static const double grey[] = { 140, 140, 135 }, red[] = { 190, 35, 10 },
                        green[] = { 20, 130, 60 };
    double strength = sqrt(share_of(value, value_magnitude(selection->total)));
    unsigned rgb = 0;
    for (size_t i = 0; i < ARRAY_LEN(grey); i++) {
        double channel = grey[i] + ((value < 0 ? green : red)[i] - grey[i]) * strength;
        rgb = rgb << 8 | (unsigned)(channel + (255 - channel) * paleness);
    }
    struct tint tint;
    snprintf(tint.text, sizeof tint.text, "#%06x", rgb & 0xffffff);
    return tint;
}

// Prefers to end a line after punctuation, and never ends it within a character.
static size_t line_length(const char *text)
{
    size_t length = strnlen(text, LINE_LENGTH + 1);
    if (length <= LINE_LENGTH)
        return length;
    for (length = LINE_LENGTH; length > LINE_LENGTH / 2; length--)
        if (strchr(" :./_,<(", text[length - 1]) && text[length] != ':')
            return length;
    for (length = LINE_LENGTH; length > 1 && ((uint8_t)text[length] & 0xc0) == 0x80;)
        length--;
    return length;
}

static void add_wrapped(buffer *out, const char *text)
{
    for (int count = 1; *text && count <= MOST_LINES; count++) {
        AUTO_FREE char *line = xstrndup(text, line_length(text));
        export_add_text(out, line, SYNTAX_DOT);
        text += strlen(line);
        buffer_add_text(out, *text && count == MOST_LINES ? "…\\n" : "\\n");
    }
}

static void add_node(const struct selection *selection, const struct row *row,
                     uint64_t largest_flat, buffer *out)
{
    enum {
        LONGEST_TOOLTIP = 1000 // Graphviz refuses very long strings
    };
    AUTO_VEC buffer name = { 0 };
    selection_describe(selection, row->frame, &name);
    buffer_printf(out, "  f%" PRIu32 " [id=\"f%" PRIu32 "\" label=\"", row->frame, row->frame);
    add_wrapped(out, buffer_text(&name));
    export_add_amount(out, selection, row->flat, SYNTAX_DOT);
    if (row->cum != row->flat) {
        buffer_add_text(out, "\\nof ");
        export_add_amount(out, selection, row->cum, SYNTAX_DOT);
    }
    buffer_add_text(out, "\" tooltip=\"");
    name.len = MIN(name.len, LONGEST_TOOLTIP);
    export_add_text(out, buffer_text(&name), SYNTAX_DOT);
    buffer_printf(out, "\" fontsize=%.0f color=\"%s\" fillcolor=\"%s\"];\n",
                  10 + 14 * sqrt(share_of(row->flat, largest_flat)),
                  tint_of(selection, row->cum, 0).text, tint_of(selection, row->cum, 0.86).text);
}

static void add_edge(const struct selection *selection, const struct call *call, buffer *out)
{
    double share = share_of(call->value, value_magnitude(selection->total));
    buffer_printf(out, "  f%" PRIu32 " -> f%" PRIu32 " [label=\" ", call->caller, call->callee);
    export_add_text(out, amount_format(call->value, selection->unit).text, SYNTAX_DOT);
    buffer_printf(out, "%s\" tooltip=\"", call->inlined ? "\\n (inlined)" : "");
    export_add_amount(out, selection, call->value, SYNTAX_DOT);
    buffer_printf(out, "\" weight=%.0f penwidth=%.1f color=\"%s\"%s];\n", 1 + 99 * share,
                  1 + 5 * share, tint_of(selection, call->value, 0).text,
                  call->residual ? " style=dotted" : "");
}

void export_dot(const struct selection *selection, const struct query *query, buffer *out)
{
    AUTO_GRAPH struct graph graph = graph_compute(selection, query);
    buffer_add_text(out, "digraph profile {\n  labelloc=t; labeljust=l; fontname=Helvetica; "
                         "tooltip=\" \";\n  label=\"");
    export_add_title(out, selection, SYNTAX_DOT);
    buffer_printf(out, "\\l%zu nodes account for ", graph.nodes.len);
    export_add_amount(out, selection, graph.shown, SYNTAX_DOT);
    buffer_printf(out, "; %zu nodes and %zu edges are left out\\l\";\n", graph.dropped_nodes,
                  graph.dropped_edges);
    buffer_add_text(out, "  node [shape=box style=\"filled,rounded\" fontname=Helvetica];\n  edge "
                         "[fontname=Helvetica fontsize=10];\n");
    uint64_t largest_flat = 0;
    vec_for_each (row, &graph.nodes)
        largest_flat = MAX(largest_flat, value_magnitude(row->flat));
    vec_for_each (row, &graph.nodes)
        add_node(selection, row, largest_flat, out);
    vec_for_each (call, &graph.edges)
        add_edge(selection, call, out);
    buffer_add_text(out, "}\n");
}
