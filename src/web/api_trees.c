// The routes about trees of calls: the flame graph, and the rows of the call tree.
//
// A node's id is its depth and a hash of the frames that lead to it. So it is short, and names the
// same node under other filters and in the next recording.
#include "query/groups.h"
#include "query/subset.h"
#include "web/api.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_FLAME_NODES = 60000,
    MOST_ROWS = 3000,
    MOST_SIBLINGS = 100,
    SMALL_SELECTION = 100000, // nodes
};

static uint64_t extend_hash(const struct web_view *view, uint64_t hash, uint32_t frame)
{
    return hash_mix(hash, view->frame_keys[frame]) >> 24;
}

static struct key_text node_id(uint32_t depth, uint64_t hash)
{
    struct key_text id;
    snprintf(id.text, sizeof id.text, "%" PRIu32 "-%" PRIx64, depth, hash);
    return id;
}

static uint64_t *hash_nodes(const struct web_view *view, const struct tree *tree)
{
    uint64_t *hashes = xcalloc(tree->nodes.len, sizeof *hashes);
    for (size_t i = 1; i < tree->nodes.len; i++)
        hashes[i] =
            extend_hash(view, hashes[tree->nodes.items[i].parent], tree->nodes.items[i].frame);
    return hashes;
}

// These two fill `path`, whose length is the node's depth.
static bool find_path(const struct web_view *view, uint64_t wanted, u32_vec *path)
{
    const struct selection *selection = view->selection;
    AUTO_FREE uint64_t *hashes = xcalloc(path->len + 1, sizeof *hashes);
    AUTO_FREE uint32_t *ends = xcalloc(path->len + 1, sizeof *ends);
    ends[0] = UINT32_MAX;
    size_t depth = 0;
    for (uint32_t at = 1; at < selection->nodes.len;) {
        while (at >= ends[depth])
            depth--;
        const struct path_node *node = &selection->nodes.items[at];
        path->items[depth] = node->frame;
        uint64_t hash = extend_hash(view, hashes[depth], node->frame);
        if (depth + 1 < path->len) {
            hashes[++depth] = hash;
            ends[depth] = node->end;
            at++;
        } else if (hash == wanted) {
            return true;
        } else {
            at = node->end;
        }
    }
    return false;
}

static bool find_inverted_path(const struct web_view *view, uint64_t wanted, u32_vec *path)
{
    const struct path_node *nodes = view->selection->nodes.items;
    vec_for_each (entry, &view->selection->entries) {
        uint64_t hash = 0;
        size_t depth = 0;
        for (uint32_t at = entry->node; at && depth < path->len; at = nodes[at].parent) {
            path->items[depth++] = nodes[at].frame;
            hash = extend_hash(view, hash, nodes[at].frame);
        }
        if (depth == path->len && hash == wanted)
            return true;
    }
    return false;
}

// The frames that lead to a node. It is empty when the node is gone.
static u32_vec path_to(const struct web_view *view, const char *id, bool inverted)
{
    u32_vec path = { 0 };
    char *rest = NULL;
    uint64_t depth = strtoull(id, &rest, 10);
    if (!depth || depth > PROFILE_MAX_DEPTH || *rest != '-')
        return path;
    vec_resize(&path, depth);
    if (!(inverted ? find_inverted_path : find_path)(view, strtoull(rest + 1, NULL, 16), &path))
        path.len = 0;
    return path;
}

// Pairs of a category and its value, largest first.
static json_t *mix_json(const struct tree *tree, size_t node)
{
    const int64_t *parts = tree_parts(tree, node);
    json_t *mix = json_array();
    for (size_t part = 0; part < tree->part_count; part++) {
        if (!parts[part])
            continue;
        size_t at = 0;
        while (at < json_array_size(mix) &&
               json_integer_value(json_array_get(mix, at + 1)) >= parts[part])
            at += 2;
        json_array_insert_new(mix, at, json_integer(parts[part]));
        json_array_insert_new(mix, at, json_integer(json_int(part)));
    }
    return mix;
}

struct extent {
    int64_t start, width, used;
};

// Children never overflow their parent, not even when values of both signs cancel in it.
static struct extent *place_nodes(const struct tree *tree)
{
    struct extent *extents = xcalloc(tree->nodes.len, sizeof *extents);
    extents[0].width = (int64_t)MIN(value_magnitude(tree->nodes.items[0].cum), INT64_MAX);
    for (size_t i = 1; i < tree->nodes.len; i++) {
        struct extent *parent = &extents[tree->nodes.items[i].parent];
        uint64_t room = (uint64_t)(parent->width - parent->used);
        extents[i].start = parent->start + parent->used;
        extents[i].width = (int64_t)MIN(value_magnitude(tree->nodes.items[i].cum), room);
        parent->used += extents[i].width;
    }
    return extents;
}

static void add_to_column(json_t *columns, const char *name, json_t *value)
{
    json_array_append_new(json_object_get(columns, name), value);
}

static json_t *flame_columns(const struct question *question, const struct tree *tree,
                             json_t *frames)
{
    const struct web_view *view = question->view;
    json_t *columns =
        json_pack("{s[] s[] s[] s[] s[] s[] s[] s[] s[] s[]}", "id", "parent", "frame", "start",
                  "width", "value", "self", "inlined", "base", "mix");
    AUTO_FREE uint64_t *hashes = hash_nodes(view, tree);
    AUTO_FREE struct extent *extents = place_nodes(tree);
    AUTO_FREE uint32_t *sent_as = xcalloc(view->selection->frames.len, sizeof *sent_as); // from 1
    for (size_t i = 0; i < tree->nodes.len; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        if (i && !sent_as[node->frame]) {
            json_array_append_new(frames, api_frame(question, node->frame));
            sent_as[node->frame] = (uint32_t)json_array_size(frames);
        }
        const int64_t *parts = tree_parts(tree, i);
        add_to_column(columns, "id", json_string_nocheck(node_id(node->depth, hashes[i]).text));
        add_to_column(columns, "parent", json_integer(node->parent));
        add_to_column(columns, "frame", json_integer(json_int(sent_as[node->frame]) - 1));
        add_to_column(columns, "start", json_integer(extents[i].start));
        add_to_column(columns, "width", json_integer(extents[i].width));
        add_to_column(columns, "value", json_integer(view->diff ? parts[DIFF_NEW] : node->cum));
        add_to_column(columns, "self", json_integer(view->diff ? 0 : node->flat));
        add_to_column(columns, "inlined", json_integer(node->inlined));
        add_to_column(columns, "mix", view->diff ? json_array() : mix_json(tree, i));
        if (view->diff)
            add_to_column(columns, "base", json_integer(parts[DIFF_OLD]));
    }
    return columns;
}

static bool is_pruned(const struct tree *tree)
{
    int64_t accounted = 0;
    vec_for_each (node, &tree->nodes)
        accounted = value_sum(accounted, node->flat);
    return accounted != tree->nodes.items[0].cum;
}

// In a comparison, of the new profile.
static int64_t matched_value(const struct question *question)
{
    const struct selection *selection = question->view->selection;
    if (!*parameter_text(question->parameters, "search"))
        return 0;
    AUTO_SUBSET struct selection matched = selection_with_frames(selection, question->matches);
    if (!question->view->diff)
        return matched.selected;
    AUTO_FREE int64_t *sides = category_totals(&matched);
    return sides[DIFF_NEW];
}

json_t *api_flame(const struct question *question, struct error *error)
{
    const struct web_view *view = question->view;
    int64_t width = 1200;
    if (!parameter_integer(question->parameters, "width", 1, 1000000, &width, error))
        return NULL;
    struct tree_options options = { .inverted = parameter_is_on(question->parameters, "inverted"),
                                    .min_fraction = 1.0 / (double)width };
    AUTO_VEC u32_vec zoom =
        path_to(view, parameter_text(question->parameters, "zoom"), options.inverted);
    options.zoom = zoom.items;
    options.zoom_depth = zoom.len;
    options.max_depth = (uint32_t)zoom.len + MOST_FLAME_NODES / 4;
    AUTO_TREE struct tree tree = tree_compute(view->selection, &options);
    while (tree.nodes.len > MOST_FLAME_NODES && options.min_fraction < 0.25) {
        options.min_fraction *= 2;
        tree_deinit(&tree);
        tree = tree_compute(view->selection, &options);
    }
    json_t *frames = json_array(), *categories = json_array();
    vec_for_each (category, &view->selection->categories)
        json_array_append_new(categories, api_text(*category));
    return json_pack("{so so so sI sb}", "nodes", flame_columns(question, &tree, frames), "frames",
                     frames, "categories", categories, "matched", json_int(matched_value(question)),
                     "pruned", is_pruned(&tree));
}

struct outline {
    const struct question *question;
    const struct tree *tree;
    bool inverted;
    uint64_t *hashes;
    uint32_t *ends;       // by node, the first node after its descendants
    bool *leads_to_match; // by node, whether a descendant matches the search
    json_t *rows;
};

static bool is_toggled(const struct outline *outline, const char *id)
{
    return parameter_has_value(outline->question->parameters, "toggle", id);
}

// The heavy paths start open, so that the answer is on screen without a click.
static bool starts_open(const struct outline *outline, uint32_t index)
{
    const struct tree_node *nodes = outline->tree->nodes.items, *node = &nodes[index];
    double size = (double)value_magnitude(node->cum);
    double share = size / (double)value_magnitude(nodes[0].cum);
    bool dominant =
        node->depth > 1 && size >= 0.9 * (double)value_magnitude(nodes[node->parent].cum);
    if (outline->inverted)
        return dominant && node->depth < 12;
    return share >= 0.15 || dominant || (outline->leads_to_match[index] && share >= 0.005);
}

static void add_row(struct outline *outline, const char *id, const struct tree_node *node,
                    bool leaf, bool open)
{
    json_t *row = json_pack("{ss sI sI sI sb sb sb}", "id", id, "depth", json_int(node->depth - 1),
                            "value", json_int(node->cum), "self", json_int(node->flat), "inlined",
                            node->inlined, "leaf", leaf, "open", open);
    if (node->frame)
        json_object_set_new(row, "frame", api_frame(outline->question, node->frame));
    json_array_append_new(outline->rows, row);
}

// Each level of the recursion adds a row, so MOST_ROWS bounds it.
static void add_children(struct outline *outline, uint32_t parent)
{
    const struct tree_node *nodes = outline->tree->nodes.items;
    struct key_text rest_id = node_id(nodes[parent].depth + 1, outline->hashes[parent]);
    size_t room = is_toggled(outline, rest_id.text) ? SIZE_MAX : MOST_SIBLINGS;
    struct tree_node rest = { .cum = value_difference(nodes[parent].cum, nodes[parent].flat),
                              .depth = nodes[parent].depth + 1 };
    uint32_t child = parent + 1;
    for (; child < outline->ends[parent] && room; child = outline->ends[child], room--) {
        if (json_array_size(outline->rows) >= MOST_ROWS)
            return;
        struct key_text id = node_id(nodes[child].depth, outline->hashes[child]);
        bool leaf = outline->ends[child] == child + 1;
        bool open = !leaf && starts_open(outline, child) != is_toggled(outline, id.text);
        add_row(outline, id.text, &nodes[child], leaf, open);
        if (open)
            add_children(outline, child);
        rest.cum = value_difference(rest.cum, nodes[child].cum);
    }
    if (rest.cum)
        add_row(outline, rest_id.text, &rest, child == outline->ends[parent], false);
}

json_t *api_tree(const struct question *question, struct error *error __attribute__((unused)))
{
    struct web_view *view = question->view;
    bool inverted = parameter_is_on(question->parameters, "inverted");
    struct tree *tree = &view->outline[inverted];
    if (!tree->nodes.len) {
        bool small = view->selection->nodes.len < SMALL_SELECTION;
        struct tree_options options = { .inverted = inverted,
                                        .min_fraction = small ? 1e-5 : 1e-4,
                                        .max_depth = MOST_ROWS };
        *tree = tree_compute(view->selection, &options);
    }
    AUTO_FREE uint64_t *hashes = hash_nodes(view, tree);
    AUTO_FREE uint32_t *ends = xcalloc(tree->nodes.len, sizeof *ends);
    AUTO_FREE bool *leads_to_match = xcalloc(tree->nodes.len, sizeof *leads_to_match);
    for (uint32_t i = (uint32_t)tree->nodes.len; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        ends[i] = MAX(ends[i], i + 1);
        ends[node->parent] = MAX(ends[node->parent], ends[i]);
        leads_to_match[node->parent] |= leads_to_match[i] || question->matches[node->frame];
    }
    struct outline outline = {
        question, tree, inverted, hashes, ends, leads_to_match, json_array()
    };
    add_children(&outline, 0);
    return json_pack("{so sb}", "rows", outline.rows, "cut",
                     json_array_size(outline.rows) >= MOST_ROWS);
}
