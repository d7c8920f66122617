// Call trees, top-down and inverted: the data of a flame graph.
#pragma once

#include "query/selection.h"

struct tree_options {
    bool inverted;
    // Leaves out the nodes under this share of the zoomed node; 0 keeps all.
    double min_fraction;
    uint32_t max_depth; // 0 for any
    // Frames from the root down to the node to zoom to. Only that path and what lies under it
    // are in the tree. The nodes on the path keep their whole values.
    const uint32_t *zoom;
    size_t zoom_depth;
    bool with_flat_parts;
};

struct tree_node {
    int64_t cum;
    int64_t flat;    // of the stacks that end here; when inverted, of those that begin here
    uint32_t frame;  // 0 for the root
    uint32_t parent; // the root's is 0
    uint32_t depth;
    bool inlined; // in every stack
};

struct tree {
    // Depth first, larger siblings before smaller ones. Node 0 is the root.
    VEC(struct tree_node) nodes;
    // Each node's cum, split: `part_count` values a node, one for each of selection.categories.
    i64_vec parts;
    i64_vec flat_parts; // the same for flat, if asked for
    size_t part_count;
};

struct tree tree_compute(const struct selection *selection, const struct tree_options *options);
void tree_deinit(struct tree *tree);
#define AUTO_TREE CLEANUP(tree_deinit)

static inline const int64_t *tree_parts(const struct tree *tree, size_t node)
{
    return tree->parts.items + node * tree->part_count;
}
