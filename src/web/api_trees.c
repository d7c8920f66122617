// The route about the rows of the call tree, top-down or bottom-up.
#include "web/api.h"
#include "web/node_ids.h"

enum {
    MOST_ROWS = 3000,
    MOST_SIBLINGS = 100,
    SMALL_SELECTION = 100000, // nodes
};

struct outline {
    const struct question *question;
    const struct tree *tree;
    bool inverted;
    uint64_t *hashes;
    uint32_t *ends;       // by node, the first node after its descendants
    bool *leads_to_match; // by node, whether a descendant matches the search
    uint32_t match;       // the largest node that does, or 0
    json_t *rows;
};

// A node's values by side. A plain view has only the new side.
struct sides {
    int64_t cum[2], flat[2];
};

static struct sides sides_of(const struct outline *outline, uint32_t index)
{
    const struct tree *tree = outline->tree;
    const struct tree_node *node = &tree->nodes.items[index];
    struct sides sides = { { 0, node->cum }, { 0, node->flat } };
    if (outline->question->view->diff) {
        memcpy(sides.cum, tree_parts(tree, index), sizeof sides.cum);
        memcpy(sides.flat, tree->flat_parts.items + index * tree->part_count, sizeof sides.flat);
    }
    return sides;
}

static struct key_text id_of(const struct outline *outline, uint32_t index)
{
    return node_id(outline->tree->nodes.items[index].depth, outline->hashes[index]);
}

// Of the row that stands for a node's smallest children.
static struct key_text rest_id_of(const struct outline *outline, uint32_t parent)
{
    return node_id(outline->tree->nodes.items[parent].depth + 1, outline->hashes[parent]);
}

static bool is_toggled(const struct outline *outline, struct key_text id)
{
    return parameter_has_value(outline->question->parameters, "toggle", id.text);
}

static bool holds(const struct outline *outline, uint32_t outer, uint32_t inner)
{
    return outer <= inner && inner < outline->ends[outer];
}

// The heavy paths start open, so that the answer is on screen without a click.
static bool starts_open(const struct outline *outline, uint32_t index)
{
    const struct tree_node *nodes = outline->tree->nodes.items, *node = &nodes[index];
    double size = (double)value_magnitude(node->cum);
    double share = size / (double)value_magnitude(nodes[0].cum);
    bool dominant =
        node->depth > 1 && size >= 0.9 * (double)value_magnitude(nodes[node->parent].cum);
    if (index != outline->match && holds(outline, index, outline->match))
        return true;
    if (outline->inverted)
        return dominant && node->depth < 12;
    return share >= 0.15 || dominant || (outline->leads_to_match[index] && share >= 0.005);
}

static bool is_open(const struct outline *outline, uint32_t index)
{
    return starts_open(outline, index) != is_toggled(outline, id_of(outline, index));
}

static void add_row(struct outline *outline, struct key_text id, const struct tree_node *node,
                    const struct sides *sides, bool leaf, bool open)
{
    const struct web_view *view = outline->question->view;
    json_t *row = json_pack("{ss sI sb sb sb}", "id", id.text, "depth", json_int(node->depth - 1),
                            "inlined", node->inlined, "leaf", leaf, "open", open);
    api_set_sides(row, view, "value", sides->cum[DIFF_OLD], sides->cum[DIFF_NEW]);
    api_set_sides(row, view, "self", sides->flat[DIFF_OLD], sides->flat[DIFF_NEW]);
    if (node->frame)
        json_object_set_new(row, "frame", api_frame(outline->question, node->frame));
    json_array_append_new(outline->rows, row);
}

// Each level of the recursion adds a row, so MOST_ROWS bounds it.
static void add_children(struct outline *outline, uint32_t parent)
{
    const struct tree_node *nodes = outline->tree->nodes.items;
    size_t room = is_toggled(outline, rest_id_of(outline, parent)) ? SIZE_MAX : MOST_SIBLINGS;
    struct sides own = sides_of(outline, parent), rest = { 0 };
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++)
        rest.cum[side] = value_difference(own.cum[side], own.flat[side]);
    bool has_more = false;
    for (uint32_t child = parent + 1; child < outline->ends[parent]; child = outline->ends[child]) {
        if (json_array_size(outline->rows) >= MOST_ROWS)
            return;
        if (!room && !holds(outline, child, outline->match)) {
            has_more = true;
            continue;
        }
        room -= room > 0;
        bool leaf = outline->ends[child] == child + 1, open = !leaf && is_open(outline, child);
        struct sides sides = sides_of(outline, child);
        add_row(outline, id_of(outline, child), &nodes[child], &sides, leaf, open);
        if (open)
            add_children(outline, child);
        for (int side = DIFF_OLD; side <= DIFF_NEW; side++)
            rest.cum[side] = value_difference(rest.cum[side], sides.cum[side]);
    }
    if (rest.cum[DIFF_OLD] || rest.cum[DIFF_NEW])
        add_row(outline, rest_id_of(outline, parent),
                &(struct tree_node){ .depth = nodes[parent].depth + 1 }, &rest, !has_more, false);
}

// Of those that are equally large, the nearest to the root. 0 when no frame is wanted.
static uint32_t largest_node(const struct tree *tree, const bool *wanted)
{
    const struct tree_node *nodes = tree->nodes.items;
    uint32_t best = 0;
    for (uint32_t i = 1; i < tree->nodes.len; i++)
        if (wanted[nodes[i].frame] &&
            (!best || (larger_first(nodes[i].cum, nodes[best].cum)
                           ?: COMPARE(nodes[i].depth, nodes[best].depth)) < 0))
            best = i;
    return best;
}

// The ids to toggle for a row of that frame to show.
static json_t *toggles_to_reveal(const struct outline *outline, uint32_t frame)
{
    const struct tree_node *nodes = outline->tree->nodes.items;
    AUTO_FREE bool *wanted = xcalloc(outline->question->view->selection->frames.len, sizeof(bool));
    wanted[frame] = frame != 0;
    json_t *ids = json_array();
    for (uint32_t at = largest_node(outline->tree, wanted); at; at = nodes[at].parent) {
        uint32_t parent = nodes[at].parent;
        size_t elders = 0;
        for (uint32_t sibling = parent + 1; sibling < at; sibling = outline->ends[sibling])
            elders++;
        if (elders >= MOST_SIBLINGS && !is_toggled(outline, rest_id_of(outline, parent)))
            json_array_append_new(ids, json_string(rest_id_of(outline, parent).text));
        if (parent && !is_open(outline, parent))
            json_array_append_new(ids, json_string(id_of(outline, parent).text));
    }
    return ids;
}

json_t *api_tree(const struct question *question, struct error *error __attribute__((unused)))
{
    struct web_view *view = question->view;
    const bool *matches = question->search.matches;
    bool inverted = parameter_is_on(question->parameters, "inverted");
    struct tree *tree = &view->outline[inverted];
    if (!tree->nodes.len) {
        bool small = view->selection->nodes.len < SMALL_SELECTION;
        struct tree_options options = { .inverted = inverted,
                                        .min_fraction = small ? 1e-5 : 1e-4,
                                        .max_depth = MOST_ROWS,
                                        .with_flat_parts = view->diff };
        *tree = tree_compute(view->selection, &options);
    }
    AUTO_FREE uint64_t *hashes = node_hashes(view, tree);
    AUTO_FREE uint32_t *ends = xcalloc(tree->nodes.len, sizeof *ends);
    AUTO_FREE bool *leads_to_match = xcalloc(tree->nodes.len, sizeof *leads_to_match);
    for (uint32_t i = (uint32_t)tree->nodes.len; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        ends[i] = MAX(ends[i], i + 1);
        ends[node->parent] = MAX(ends[node->parent], ends[i]);
        leads_to_match[node->parent] |= leads_to_match[i] || matches[node->frame];
    }
    struct outline outline = {
        question,    tree, inverted, hashes, ends, leads_to_match, largest_node(tree, matches),
        json_array()
    };
    add_children(&outline, 0);
    uint32_t revealed = view_find_frame(view, parameter_text(question->parameters, "reveal"));
    return json_pack("{so sb so}", "rows", outline.rows, "cut",
                     json_array_size(outline.rows) >= MOST_ROWS, "to_toggle",
                     toggles_to_reveal(&outline, revealed));
}
