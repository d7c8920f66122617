// The view of the call tree: `tree`.
#include "query/rows.h"
#include "query/tree.h"
#include "report/cells.h"
#include "report/views.h"

#include <inttypes.h>

enum {
    DEEPEST_INDENT = 24
};
#define USUAL_TREE_FRACTION 0.005

static int larger_values_first(const void *left, const void *right)
{
    return larger_first(*(const int64_t *)left, *(const int64_t *)right);
}

// Keeps the largest nodes whose parents are kept, and the root.
static void limit_tree(struct tree *tree, size_t limit)
{
    size_t count = tree->nodes.len, kept = 1;
    if (!limit || limit >= count - 1)
        return;
    struct tree_node *nodes = tree->nodes.items;
    AUTO_FREE int64_t *values = xcalloc(count, sizeof *values);
    AUTO_FREE uint32_t *new_ids = xcalloc(count, sizeof *new_ids);
    for (size_t i = 1; i < count; i++)
        values[i - 1] = nodes[i].cum;
    qsort(values, count - 1, sizeof *values, larger_values_first);
    size_t ties = 0;
    for (size_t i = 0; i < limit; i++)
        ties += !larger_first(values[i], values[limit - 1]);
    for (size_t i = 1; i < count; i++) {
        struct tree_node node = nodes[i];
        int order = larger_first(node.cum, values[limit - 1]);
        if (order > 0 || (!order && !ties) || (node.parent && !new_ids[node.parent]))
            continue;
        ties -= !order;
        node.parent = new_ids[node.parent];
        new_ids[i] = (uint32_t)kept;
        memmove(tree->parts.items + kept * tree->part_count, tree_parts(tree, i),
                tree->part_count * sizeof *tree->parts.items);
        nodes[kept++] = node;
    }
    tree->nodes.len = kept;
}

// NULL when the selection has no causes.
static const struct causes *node_causes(const struct selection *selection, const struct tree *tree,
                                        uint32_t id, struct causes *causes)
{
    return selection->cause_of_set ? memcpy(causes, tree_parts(tree, id), sizeof *causes) : NULL;
}

static void write_tree(const struct view_request *request, const struct selection *selection,
                       const struct tree *tree)
{
    struct records records = view_begin_records(
        request, selection, COST_COLUMNS ",depth,id,parent,inlined," CAUSE_COLUMNS);
    for (uint32_t id = 1; id < tree->nodes.len; id++) {
        const struct tree_node *node = &tree->nodes.items[id];
        records_costs(&records, selection, &selection->frames.items[node->frame], node->flat,
                      node->cum);
        records_integer(&records, node->depth);
        records_integer(&records, id);
        records_integer(&records, node->parent);
        records_flag(&records, node->inlined);
        records_causes(&records, node_causes(selection, tree, id, &(struct causes){ 0 }));
    }
    records_end(&records);
}

// What is drawn of a node's branches. Only a fork indents, so a long chain stays readable.
struct branches {
    uint32_t children, children_seen;
    uint32_t forks;      // above its children
    uint32_t unfinished; // a bit for each of those that has more to come
};

static void add_branch(struct branches *branches, const struct tree_node *node, uint32_t id,
                       bool unicode, buffer *prefix)
{
    struct branches *parent = &branches[node->parent], *own = &branches[id];
    bool is_fork = parent->children > 1 && node->parent;
    bool is_last = ++parent->children_seen == parent->children;
    bool indents = is_fork && parent->forks < DEEPEST_INDENT;
    own->forks = parent->forks + indents;
    own->unfinished = parent->unfinished | (uint32_t)(indents && !is_last) << parent->forks;
    for (uint32_t i = 0; i < parent->forks; i++)
        buffer_add_text(prefix, !(parent->unfinished >> i & 1) ? "  " : unicode ? "│ " : "| ");
    if (indents)
        buffer_add_text(prefix, is_last ? (unicode ? "└ " : "` ") : (unicode ? "├ " : "+ "));
    else if (parent->forks == DEEPEST_INDENT)
        buffer_printf(prefix, "[%" PRIu32 "] ", node->depth);
}

static void print_tree(const struct view_request *request, const struct selection *selection,
                       const struct tree *tree, bool inverted)
{
    AUTO_FREE struct branches *branches = xcalloc(tree->nodes.len, sizeof *branches);
    for (size_t id = 1; id < tree->nodes.len; id++)
        branches[tree->nodes.items[id].parent].children++;
    struct scale scale = scale_for(selection->unit, selection->total);
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, inverted ? "cost" : "cum");
    table_add_amount_columns(&table, "flat");
    table_add_frame_columns(&table, selection);
    table_add_cause_column(&table);
    AUTO_VEC buffer prefix = { 0 };
    for (uint32_t id = 1; id < tree->nodes.len; id++) {
        const struct tree_node *node = &tree->nodes.items[id];
        prefix.len = 0;
        add_branch(branches, node, id, request->terminal.unicode, &prefix);
        table_skip(&table, id > 1 && !node->parent ? table.columns.len : 0);
        table_add_amount(&table, &scale, node->cum);
        if (inverted)
            table_skip(&table, 2);
        else
            table_add_amount(&table, &scale, node->flat);
        table_add_frame(&table, selection, node->frame, buffer_text(&prefix), node->inlined);
        table_add_causes(&table, node_causes(selection, tree, id, &(struct causes){ 0 }));
    }
    table_print(&table, &request->terminal);
}

bool report_tree(const struct view_request *request, bool inverted, uint32_t max_depth,
                 struct error *error)
{
    const struct query *query = request->query;
    AUTO_SELECTION struct selection *selection = selection_create(request->profile, query, error);
    if (!selection)
        return false;
    double fraction = request->format == OUTPUT_TEXT && query->limit ? USUAL_TREE_FRACTION : 0;
    fraction = query->node_fraction < 0 ? fraction : query->node_fraction;
    struct selection split = selection->cause_of_set ? selection_by_cause(selection) : *selection;
    AUTO_TREE struct tree tree = tree_compute(
        &split, &(struct tree_options){
                    .inverted = inverted, .min_fraction = fraction, .max_depth = max_depth });
    limit_tree(&tree, (size_t)MAX(query->limit, 0));
    if (request->format != OUTPUT_TEXT) {
        write_tree(request, selection, &tree);
        return true;
    }
    print_heading(&request->terminal, selection);
    print_tree(request, selection, &tree, inverted);
    if (fraction > 0 && selection->entries.len)
        terminal_line(&request->terminal, STYLE_DIM,
                      "Branches under %g%% are left out; --node-fraction sets that share.",
                      fraction * 100);
    print_notes(&request->terminal, selection);
    return true;
}
