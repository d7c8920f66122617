// Flat and cumulative values for every group at once, at a cost per node that a group uses.
// The entries are sorted by group and then depth first. A running sum is kept, so that a node's
// cumulative value is what the sum gained between entering the node and leaving it.
#include "query/groups.h"

struct group_entry {
    uint64_t group_and_node;
    int64_t value;
};

// A node on the path from the root to the entry being counted.
struct open_node {
    uint32_t node;
    int64_t sum_before;
};

struct sweep {
    const struct selection *selection;
    group_cost_vec costs;
    uint32_t group;
    size_t group_start;      // in `costs`
    uint32_t *cost_of_frame; // an index plus one, if past `group_start`
    uint32_t *times_open;    // by frame
    VEC(struct open_node) path;
    int64_t sum; // of the entries so far
};

static int compare_entries(const void *left, const void *right)
{
    const struct group_entry *a = left, *b = right;
    return COMPARE(a->group_and_node, b->group_and_node);
}

static struct group_cost *cost_of(struct sweep *sweep, uint32_t frame)
{
    if (sweep->cost_of_frame[frame] <= sweep->group_start) {
        vec_push(&sweep->costs, (struct group_cost){ .group = sweep->group, .frame = frame });
        sweep->cost_of_frame[frame] = (uint32_t)sweep->costs.len;
    }
    return &sweep->costs.items[sweep->cost_of_frame[frame] - 1];
}

static void close_nodes_before(struct sweep *sweep, uint32_t next)
{
    const struct path_node *nodes = sweep->selection->nodes.items;
    for (; sweep->path.len && nodes[vec_last(&sweep->path).node].end <= next; sweep->path.len--) {
        struct open_node open = vec_last(&sweep->path);
        uint32_t frame = nodes[open.node].frame;
        if (--sweep->times_open[frame] == 0) {
            struct group_cost *cost = cost_of(sweep, frame);
            cost->cum = value_sum(cost->cum, value_difference(sweep->sum, open.sum_before));
        }
    }
}

static void count_entry(struct sweep *sweep, uint32_t leaf, int64_t value)
{
    const struct path_node *nodes = sweep->selection->nodes.items;
    close_nodes_before(sweep, leaf);
    uint32_t deepest_open = sweep->path.len ? vec_last(&sweep->path).node : 0;
    size_t added = 0;
    for (uint32_t node = leaf; node != deepest_open; node = nodes[node].parent)
        added++;
    vec_resize(&sweep->path, sweep->path.len + added);
    size_t at = sweep->path.len;
    for (uint32_t node = leaf; node != deepest_open; node = nodes[node].parent) {
        sweep->path.items[--at] = (struct open_node){ node, sweep->sum };
        sweep->times_open[nodes[node].frame]++;
    }
    struct group_cost *cost = cost_of(sweep, nodes[leaf].frame);
    cost->flat = value_sum(cost->flat, value);
    sweep->sum = value_sum(sweep->sum, value);
}

group_cost_vec grouping_costs(const struct grouping *grouping, const struct selection *selection,
                              const bool *counted)
{
    AUTO_VEC VEC(struct group_entry) entries = { 0 };
    vec_for_each (entry, &selection->entries) {
        uint32_t set = entry_label_set(selection, entry);
        uint64_t group = grouping->group_of_set[set];
        if (entry->node && (!counted || counted[selection->category_of_set[set]]))
            vec_push(&entries, (struct group_entry){ group << 32 | entry->node, entry->value });
    }
    vec_sort(&entries, compare_entries);
    AUTO_FREE uint32_t *cost_of_frame = xcalloc(selection->frames.len, sizeof *cost_of_frame);
    AUTO_FREE uint32_t *times_open = xcalloc(selection->frames.len, sizeof *times_open);
    struct sweep sweep = { .selection = selection,
                           .cost_of_frame = cost_of_frame,
                           .times_open = times_open };
    vec_for_each (sorted, &entries) {
        if (sorted->group_and_node >> 32 != sweep.group) {
            close_nodes_before(&sweep, UINT32_MAX);
            sweep.group = (uint32_t)(sorted->group_and_node >> 32);
            sweep.group_start = sweep.costs.len;
        }
        count_entry(&sweep, (uint32_t)sorted->group_and_node, sorted->value);
    }
    close_nodes_before(&sweep, UINT32_MAX);
    vec_free(&sweep.path);
    return sweep.costs;
}
