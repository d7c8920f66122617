#include "query/tree.h"

#include "os/large_table.h"
#include "query/rows.h"

// The selection's tree may repeat a frame among siblings. A node of this tree joins those, and
// calls them its members. Nodes are expanded from the root, and only if they are large enough to
// show.

// In an inverted tree, a sample on its way from leaf to root.
struct climber {
    int64_t value;
    uint32_t node; // the next that it passes
    uint32_t category;
};

struct pending {
    struct tree_node node;
    uint32_t first, count; // of its members or climbers
};

struct builder {
    const struct selection *selection;
    const struct tree_options *options;
    struct tree tree;
    double least_value;
    VEC(struct pending) pending;
    // The children of the node being expanded, and for each frame its index there plus one.
    VEC(struct pending) children;
    uint32_t *child_of_frame;

    u32_vec members, candidates;
    uint32_t *owners; // for each of the selection's nodes, the deepest tree node that holds it
    struct climber *climbers, *moved;
};

static inline void count_child(struct builder *builder, struct path_node node, int64_t value)
{
    uint32_t *index = &builder->child_of_frame[node.frame];
    if (!*index) {
        vec_push(&builder->children,
                 (struct pending){ .node = { .frame = node.frame, .inlined = true } });
        *index = (uint32_t)builder->children.len;
    }
    struct pending *child = &builder->children.items[*index - 1];
    child->node.cum = value_sum(child->node.cum, value);
    child->node.inlined &= node.inlined;
    child->count++;
}

static int compare_smaller_first(const void *left, const void *right, void *selection)
{
    const struct tree_node *a = left, *b = right;
    int order = larger_first(b->cum, a->cum);
    return order ? order : frames_compare(selection, b->frame, a->frame);
}

// Keeps the children to show, and gives each an empty range from `first` on. Returns their end.
static uint32_t choose_children(struct builder *builder, uint32_t parent, uint32_t first)
{
    const struct tree_options *options = builder->options;
    uint32_t depth = builder->tree.nodes.items[parent].depth;
    size_t kept = 0;
    vec_for_each (child, &builder->children) {
        builder->child_of_frame[child->node.frame] = 0;
        if (depth < options->zoom_depth
                ? child->node.frame == options->zoom[depth]
                : (double)value_magnitude(child->node.cum) >= builder->least_value &&
                      (!options->max_depth || depth < options->max_depth))
            builder->children.items[kept++] = *child;
    }
    builder->children.len = kept;
    if (kept > 1)
        qsort_r(builder->children.items, kept, sizeof(struct pending), compare_smaller_first,
                (void *)builder->selection);
    for (size_t i = 0; i < kept; i++) {
        struct pending *child = &builder->children.items[i];
        builder->child_of_frame[child->node.frame] = (uint32_t)i + 1;
        child->node.parent = parent;
        child->node.depth = depth + 1;
        child->first = first;
        first += child->count;
        child->count = 0;
    }
    return first;
}

// Where the next member or climber of a frame's child goes, or -1 if it is not shown.
static inline ptrdiff_t take_place(struct builder *builder, uint32_t frame)
{
    uint32_t index = builder->child_of_frame[frame];
    if (!index)
        return -1;
    struct pending *child = &builder->children.items[index - 1];
    return child->first + child->count++;
}

static void expand_downward(struct builder *builder, uint32_t id, struct pending range)
{
    const struct selection *selection = builder->selection;
    const struct path_node *nodes = selection->nodes.items;
    int64_t flat = 0;
    builder->candidates.len = 0;
    for (uint32_t i = range.first; i < range.first + range.count; i++) {
        uint32_t member = builder->members.items[i];
        flat = value_sum(flat, node_flat(selection, member));
        if (builder->owners)
            builder->owners[member] = id;
        for (uint32_t child = member + 1; child < nodes[member].end; child = nodes[child].end) {
            count_child(builder, nodes[child], node_cum(selection, child));
            vec_push(&builder->candidates, child);
        }
    }
    builder->tree.nodes.items[id].flat = flat;
    // The ranges of the nodes still pending all lie before this one.
    vec_reserve(&builder->members, choose_children(builder, id, range.first));
    vec_for_each (candidate, &builder->candidates) {
        ptrdiff_t place = take_place(builder, nodes[*candidate].frame);
        if (place >= 0)
            builder->members.items[place] = *candidate;
    }
}

static void add_flat_part(struct tree *tree, size_t node, size_t part, int64_t value)
{
    if (tree->flat_parts.len) {
        int64_t *sum = &tree->flat_parts.items[node * tree->part_count + part];
        *sum = value_sum(*sum, value);
    }
}

static void expand_upward(struct builder *builder, uint32_t id, struct pending range)
{
    const struct path_node *nodes = builder->selection->nodes.items;
    struct tree_node *node = &builder->tree.nodes.items[id];
    int64_t *parts = builder->tree.parts.items + id * builder->tree.part_count;
    struct climber *climbers = builder->climbers + range.first;
    for (uint32_t i = 0; i < range.count; i++) {
        struct climber climber = builder->moved[i] = climbers[i];
        parts[climber.category] = value_sum(parts[climber.category], climber.value);
        if (climber.node) {
            count_child(builder, nodes[climber.node], climber.value);
        } else {
            node->flat = value_sum(node->flat, climber.value);
            add_flat_part(&builder->tree, id, climber.category, climber.value);
        }
    }
    choose_children(builder, id, range.first);
    for (uint32_t i = 0; builder->children.len && i < range.count; i++) {
        struct climber climber = builder->moved[i];
        ptrdiff_t place = take_place(builder, nodes[climber.node].frame);
        climber.node = nodes[climber.node].parent;
        if (place >= 0)
            builder->climbers[place] = climber;
    }
}

static void split_downward(struct builder *builder)
{
    const struct selection *selection = builder->selection;
    struct tree *tree = &builder->tree;
    int64_t *parts = tree->parts.items;
    uint32_t *owners = builder->owners;
    if (!owners) {
        for (size_t id = 0; id < tree->nodes.len; id++) {
            parts[id] = tree->nodes.items[id].cum;
            add_flat_part(tree, id, 0, tree->nodes.items[id].flat);
        }
        return;
    }
    for (size_t i = 0; tree->flat_parts.len && i < selection->entries.len; i++) {
        const struct entry *entry = &selection->entries.items[i];
        if (!entry->node || owners[entry->node])
            add_flat_part(tree, owners[entry->node], entry_category(selection, entry),
                          entry->value);
    }
    for (size_t i = 1; i < selection->nodes.len; i++)
        owners[i] = owners[i] ? owners[i] : owners[selection->nodes.items[i].parent];
    vec_for_each (entry, &selection->entries) {
        size_t at = owners[entry->node] * tree->part_count + entry_category(selection, entry);
        parts[at] = value_sum(parts[at], entry->value);
    }
    for (size_t id = tree->nodes.len; --id;) {
        int64_t *parent = parts + tree->nodes.items[id].parent * tree->part_count;
        for (size_t i = 0; i < tree->part_count; i++)
            parent[i] = value_sum(parent[i], parts[id * tree->part_count + i]);
    }
}

static void add_root(struct builder *builder)
{
    const struct selection *selection = builder->selection;
    struct pending root = { .node.cum = selection->selected };
    if (builder->options->inverted) {
        builder->climbers = table_alloc(selection->entries.len, sizeof(struct climber));
        builder->moved = table_alloc(selection->entries.len, sizeof(struct climber));
        vec_for_each (entry, &selection->entries)
            builder->climbers[root.count++] =
                (struct climber){ entry->value, entry->node, entry_category(selection, entry) };
    } else {
        if (builder->tree.part_count > 1)
            builder->owners = table_alloc(selection->nodes.len, sizeof(uint32_t));
        vec_push(&builder->members, 0);
        root.count = 1;
    }
    vec_push(&builder->pending, root);
}

struct tree tree_compute(const struct selection *selection, const struct tree_options *options)
{
    struct builder builder = {
        .selection = selection,
        .options = options,
        .tree.part_count = selection->categories.len,
        .child_of_frame = xcalloc(selection->frames.len, sizeof(uint32_t)),
    };
    struct tree *tree = &builder.tree;
    add_root(&builder);
    while (builder.pending.len) {
        struct pending next = builder.pending.items[--builder.pending.len];
        uint32_t id = (uint32_t)tree->nodes.len;
        vec_push(&tree->nodes, next.node);
        vec_resize(&tree->parts, tree->nodes.len * tree->part_count);
        if (options->with_flat_parts)
            vec_resize(&tree->flat_parts, tree->parts.len);
        if (next.node.depth == options->zoom_depth)
            builder.least_value = (double)value_magnitude(next.node.cum) * options->min_fraction;
        (options->inverted ? expand_upward : expand_downward)(&builder, id, next);
        vec_for_each (child, &builder.children)
            builder.child_of_frame[child->node.frame] = 0;
        vec_append(&builder.pending, builder.children.items, builder.children.len);
        builder.children.len = 0;
    }
    if (!options->inverted)
        split_downward(&builder);
    vec_free(&builder.pending);
    vec_free(&builder.children);
    vec_free(&builder.members);
    vec_free(&builder.candidates);
    free(builder.child_of_frame);
    free(builder.owners);
    free(builder.climbers);
    free(builder.moved);
    return builder.tree;
}

void tree_deinit(struct tree *tree)
{
    vec_free(&tree->nodes);
    vec_free(&tree->parts);
    vec_free(&tree->flat_parts);
}
