// The route about the flame graph.
#include "web/api.h"
#include "web/node_ids.h"

enum {
    MOST_FLAME_NODES = 60000
};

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
    json_t *columns = json_pack("{s[] s[] s[] s[] s[] s[] s[] s[] s[] s[] s[] s[] s[]}", "id",
                                "parent", "frame", "start", "width", "value", "self", "inlined",
                                "base", "base_self", "noise", "self_noise", "mix");
    AUTO_FREE uint64_t *hashes = node_hashes(view, tree);
    AUTO_FREE struct extent *extents = place_nodes(tree);
    AUTO_FREE uint32_t *sent_as = xcalloc(view->selection->frames.len, sizeof *sent_as); // from 1
    for (size_t i = 0; i < tree->nodes.len; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        if (i && !sent_as[node->frame]) {
            json_array_append_new(frames, api_frame(question, node->frame));
            sent_as[node->frame] = (uint32_t)json_array_size(frames);
        }
        const int64_t *parts = tree_parts(tree, i);
        const int64_t *flats = view->diff ? tree->flat_parts.items + i * tree->part_count : NULL;
        add_to_column(columns, "id", json_string_nocheck(node_id(node->depth, hashes[i]).text));
        add_to_column(columns, "parent", json_integer(node->parent));
        add_to_column(columns, "frame", json_integer(json_int(sent_as[node->frame]) - 1));
        add_to_column(columns, "start", json_integer(extents[i].start));
        add_to_column(columns, "width", json_integer(extents[i].width));
        add_to_column(columns, "value", json_integer(view->diff ? parts[DIFF_NEW] : node->cum));
        add_to_column(columns, "self", json_integer(view->diff ? flats[DIFF_NEW] : node->flat));
        add_to_column(columns, "inlined", json_integer(node->inlined));
        add_to_column(columns, "mix", view->diff ? json_array() : mix_json(tree, i));
        if (!view->diff)
            continue;
        add_to_column(columns, "base", json_integer(parts[DIFF_OLD]));
        add_to_column(columns, "base_self", json_integer(flats[DIFF_OLD]));
        add_to_column(columns, "noise",
                      json_integer(view_is_noise(view, parts[DIFF_OLD], parts[DIFF_NEW])));
        add_to_column(columns, "self_noise",
                      json_integer(view_is_noise(view, flats[DIFF_OLD], flats[DIFF_NEW])));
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

// The frames that lead to the largest node of the best match. Inverted, that is of its largest
// stack.
static u32_vec path_to_match(const struct question *question, bool inverted)
{
    const struct selection *selection = question->view->selection;
    const struct path_node *nodes = selection->nodes.items;
    uint32_t frame = api_best_match(question), best = 0;
    for (uint32_t at = 1; frame && at < selection->nodes.len; at++)
        if (nodes[at].frame == frame &&
            (!best || larger_first(node_cum(selection, at), node_cum(selection, best)) < 0))
            best = at;
    uint32_t leaf = best;
    for (uint32_t at = best; inverted && best && at < nodes[best].end; at++)
        leaf = larger_first(node_flat(selection, at), node_flat(selection, leaf)) < 0 ? at : leaf;
    u32_vec path = { 0 };
    for (uint32_t at = leaf; at && (!inverted || at >= best); at = nodes[at].parent)
        vec_push(&path, nodes[at].frame);
    for (size_t i = 0; !inverted && i < path.len / 2; i++) {
        uint32_t outer = path.items[path.len - 1 - i];
        path.items[path.len - 1 - i] = path.items[i];
        path.items[i] = outer;
    }
    return path;
}

// A match must be in sight, however narrow. If the tree has none, this adds the way to one.
static void add_match(const struct question *question, struct tree_options options,
                      struct tree *tree)
{
    vec_for_each (node, &tree->nodes)
        if (question->search.matches[node->frame])
            return;
    AUTO_VEC u32_vec path = path_to_match(question, options.inverted);
    if (path.len <= options.zoom_depth ||
        (options.zoom &&
         memcmp(path.items, options.zoom, options.zoom_depth * sizeof *path.items) != 0))
        return;
    options.zoom = path.items;
    options.zoom_depth = options.max_depth = (uint32_t)path.len;
    AUTO_TREE struct tree way = tree_compute(question->view->selection, &options);
    size_t width = tree->part_count;
    for (uint32_t step = 1, parent = 0; step < way.nodes.len; step++) {
        struct tree_node node = way.nodes.items[step];
        node.parent = parent++;
        while (parent < tree->nodes.len && (tree->nodes.items[parent].parent != node.parent ||
                                            tree->nodes.items[parent].frame != node.frame))
            parent++;
        if (parent < tree->nodes.len)
            continue;
        vec_push(&tree->nodes, node);
        vec_append(&tree->parts, tree_parts(&way, step), width);
        if (options.with_flat_parts)
            vec_append(&tree->flat_parts, way.flat_parts.items + step * width, width);
    }
}

json_t *api_flame(const struct question *question, struct error *error)
{
    const struct web_view *view = question->view;
    int64_t width = 1200;
    if (!parameter_integer(question->parameters, "width", 1, 1000000, &width, error))
        return NULL;
    struct tree_options options = { .inverted = parameter_is_on(question->parameters, "inverted"),
                                    .min_fraction = 1.0 / (double)width,
                                    .with_flat_parts = view->diff };
    AUTO_VEC u32_vec zoom =
        node_path(view, parameter_text(question->parameters, "zoom"), options.inverted);
    options.zoom = zoom.items;
    options.zoom_depth = zoom.len;
    options.max_depth = (uint32_t)zoom.len + MOST_FLAME_NODES / 4;
    AUTO_TREE struct tree tree = tree_compute(view->selection, &options);
    while (tree.nodes.len > MOST_FLAME_NODES && options.min_fraction < 0.25) {
        options.min_fraction *= 2;
        tree_deinit(&tree);
        tree = tree_compute(view->selection, &options);
    }
    if (*question->search.text)
        add_match(question, options, &tree);
    json_t *frames = json_array(), *categories = json_array();
    vec_for_each (category, &view->selection->categories)
        json_array_append_new(categories, api_text(*category));
    return json_pack("{so so so sI sb}", "nodes", flame_columns(question, &tree, frames), "frames",
                     frames, "categories", categories, "matched",
                     json_int(api_matched_value(question, DIFF_NEW)), "pruned", is_pruned(&tree));
}
