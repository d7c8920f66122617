// Has Graphviz's `dot` place boxes and arrows. It sees sizes and numbers only, never a name.
#pragma once

#include "base/error.h"
#include "base/vec.h"

// In points, from the top left.
struct layout_node {
    double width, height;
    double x, y; // of the centre; set by graphviz_lay_out
};

struct layout_edge {
    uint32_t from, to;
    uint32_t weight; // heavier arrows come out shorter and straighter
    // Set by graphviz_lay_out: the x and y of each control point of a cubic Bézier path.
    VEC(double) points;
    double label_x, label_y;
};

struct layout {
    VEC(struct layout_node) nodes;
    VEC(struct layout_edge) edges; // at most one from a node to another
    double width, height;
};

// The error says what to install when `dot` is missing.
bool graphviz_lay_out(struct layout *layout, struct error *error);
void layout_deinit(struct layout *layout);
