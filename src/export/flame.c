// Each frame is a nested <svg>, which clips its own label. Widths are percentages, so the picture
// fits any window and needs its script only to zoom.
#include "base/hash.h"
#include "export/export.h"
#include "export/text.h"
#include "query/tree.h"

enum {
    ROW_HEIGHT = 18,
    TITLE_HEIGHT = 34
};

// A tenth of a pixel on a wide screen.
#define DEFAULT_MIN_FRACTION 0.00005

static const char style[] =
    "<style>text{font:12px sans-serif;fill:#111;pointer-events:none}#title{font-size:15px}"
    ".frame{cursor:pointer}.frame rect{stroke:#fff;stroke-width:.5}.frame:hover "
    "rect{stroke:#111;stroke-width:2}</style>\n";

static const char zoom_script[] =
    "<script><![CDATA[\n"
    "const frames = [...document.querySelectorAll('.frame')].map((element) => ({\n"
    "  element,\n"
    "  x: parseFloat(element.getAttribute('x')),\n"
    "  width: parseFloat(element.getAttribute('width')),\n"
    "}));\n"
    "for (const zoomed of frames) {\n"
    "  zoomed.element.addEventListener('click', () => {\n"
    "    const place = (x) => Math.min(Math.max((x - zoomed.x) / zoomed.width, 0), 1) * 100;\n"
    "    for (const { element, x, width } of frames) {\n"
    "      element.setAttribute('x', `${place(x)}%`);\n"
    "      element.setAttribute('width', `${place(x + width) - place(x)}%`);\n"
    "    }\n"
    "  });\n"
    "}\n"
    "]]></script>\n";

// A name keeps its colour from run to run. A managed language is green, and what is no code is
// grey.
static void add_colour(const struct selection *selection, uint32_t id, buffer *out)
{
    const struct frame *frame = &selection->frames.items[id];
    if (!id || frame->is_label || frame->origin == ORIGIN_SYNTHETIC) {
        buffer_add_text(out, "#d4d4d4");
        return;
    }
    uint64_t hash = hash_bytes(frame->name, strlen(frame->name));
    unsigned a = hash % 64, b = hash / 64 % 40;
    if (frame->origin == ORIGIN_MANAGED)
        buffer_printf(out, "#%02x%02x%02x", 130 + a, 195 + b, 120 + b);
    else
        buffer_printf(out, "#%02x%02x%02x", 245, 140 + a, 80 + b);
}

static void add_box(const struct selection *selection, const struct tree_node *node, double x,
                    double width, size_t y, buffer *out)
{
    AUTO_VEC buffer name = { 0 };
    if (node->frame)
        export_add_frame(&name, selection, node->frame, SYNTAX_XML);
    else
        buffer_add_text(&name, "all");
    buffer_printf(
        out,
        "<svg class=\"frame\" x=\"%.7f%%\" y=\"%zu\" width=\"%.7f%%\" height=\"%d\"><title>%s: ", x,
        y, width, ROW_HEIGHT, buffer_text(&name));
    export_add_amount(out, selection, node->cum, SYNTAX_XML);
    buffer_add_text(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    add_colour(selection, node->frame, out);
    buffer_printf(out, "\"/><text x=\"4\" y=\"13\">%s</text></svg>\n", buffer_text(&name));
}

void export_flame_svg(const struct selection *selection, const struct query *query, buffer *out)
{
    struct tree_options options = { .min_fraction = query->node_fraction < 0
                                                        ? DEFAULT_MIN_FRACTION
                                                        : query->node_fraction };
    AUTO_TREE struct tree tree = tree_compute(selection, &options);
    size_t depth = 0;
    vec_for_each (node, &tree.nodes)
        depth = MAX(depth, node->depth);
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg "
                  "xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n%s",
                  TITLE_HEIGHT + (depth + 1) * ROW_HEIGHT, style);
    buffer_add_text(
        out,
        "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/><text id=\"title\" x=\"4\" y=\"21\">");
    export_add_title(out, selection, SYNTAX_XML);
    buffer_add_text(out, ": ");
    export_add_amount(out, selection, selection->selected, SYNTAX_XML);
    buffer_add_text(out, "</text>\n");

    AUTO_FREE double *next_x = xcalloc(depth + 2, sizeof *next_x); // at each depth
    vec_for_each (node, &tree.nodes) {
        double x = next_x[node->depth], width = value_percent(node->cum, selection->selected);
        add_box(selection, node, x, width, TITLE_HEIGHT + node->depth * ROW_HEIGHT, out);
        next_x[node->depth] = x + width;
        next_x[node->depth + 1] = x;
    }
    buffer_printf(out, "%s</svg>\n", zoom_script);
}
