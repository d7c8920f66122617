#include "query/graph.h"

#include <math.h>

enum {
    DEFAULT_NODES = 80
};
#define DEFAULT_NODE_FRACTION 0.005
#define DEFAULT_EDGE_FRACTION 0.001

static void connect_nodes(struct graph *graph, const struct selection *selection)
{
    AUTO_FREE bool *kept = xcalloc(selection->frames.len, 1);
    vec_for_each (node, &graph->nodes)
        kept[node->frame] = true;
    vec_free(&graph->edges);
    graph->edges = calls_between(selection, kept);
}

// How a frame's value divides among its callers, or among its callees and itself.
struct fan {
    double total, entropy;
    bool has_edges;
};

static void add_entropy(struct fan *fan, int64_t value)
{
    double share = fan->total ? fabs((double)value) / fan->total : 0;
    fan->entropy -= share > 0 ? share * log2(share) : 0;
}

struct ranking {
    const struct selection *selection;
    double *scores; // by frame
};

static int compare_scores(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const struct row *a = left, *b = right;
    int order = COMPARE(fabs(ranking->scores[b->frame]), fabs(ranking->scores[a->frame]));
    return order ? order : frames_compare(ranking->selection, a->frame, b->frame);
}

// A node tells more where paths split or join than in the middle of a chain.
static void rank_nodes(struct graph *graph, const struct selection *selection)
{
    size_t count = selection->frames.len;
    AUTO_FREE struct fan *in = xcalloc(count, sizeof *in), *out = xcalloc(count, sizeof *out);
    AUTO_FREE double *scores = xcalloc(count, sizeof *scores);
    vec_for_each (node, &graph->nodes)
        out[node->frame].total = (double)node->flat;
    vec_for_each (edge, &graph->edges) {
        in[edge->callee].total += (double)MAX(edge->value, 0);
        out[edge->caller].total += (double)MAX(edge->value, 0);
        in[edge->callee].has_edges = out[edge->caller].has_edges = true;
    }
    vec_for_each (edge, &graph->edges) {
        add_entropy(&in[edge->callee], edge->value);
        add_entropy(&out[edge->caller], edge->value);
    }
    vec_for_each (node, &graph->nodes) {
        struct fan *callers = &in[node->frame], *callees = &out[node->frame];
        add_entropy(callees, MAX(node->flat, 0));
        double weight = (callers->has_edges ? callers->entropy : 1) +
                        (callees->has_edges ? callees->entropy : 1);
        scores[node->frame] = trunc(weight * (double)node->cum) + (double)node->flat;
    }
    struct ranking ranking = { selection, scores };
    qsort_r(graph->nodes.items, graph->nodes.len, sizeof(struct row), compare_scores, &ranking);
}

// The edges into each frame, smallest first. Links are indices plus one.
struct incoming {
    const call_vec *edges;
    uint32_t *first, *next;
    bool *removed;
    uint32_t *seen_by; // for each frame, the last search that reached it
};

static bool has_detour(const struct incoming *incoming, uint32_t avoided)
{
    const struct call *edges = incoming->edges->items, *edge = &edges[avoided - 1];
    AUTO_VEC u32_vec queue = { 0 };
    vec_push(&queue, edge->callee);
    incoming->seen_by[edge->callee] = avoided;
    for (size_t i = 0; i < queue.len; i++) {
        for (uint32_t link = incoming->first[queue.items[i]]; link; link = incoming->next[link]) {
            uint32_t caller = edges[link - 1].caller;
            if (link == avoided || incoming->removed[link] || incoming->seen_by[caller] == avoided)
                continue;
            if (caller == edge->caller)
                return true;
            incoming->seen_by[caller] = avoided;
            vec_push(&queue, caller);
        }
    }
    return false;
}

// Removes each node's smallest residual edges where another path joins the same two nodes.
static void remove_redundant_edges(struct graph *graph, size_t frame_count)
{
    size_t count = graph->edges.len, kept = 0;
    AUTO_FREE uint32_t *first = xcalloc(frame_count, sizeof *first);
    AUTO_FREE uint32_t *seen_by = xcalloc(frame_count, sizeof *seen_by);
    AUTO_FREE uint32_t *next = xcalloc(count + 1, sizeof *next);
    AUTO_FREE bool *removed = xcalloc(count + 1, 1);
    struct incoming incoming = { &graph->edges, first, next, removed, seen_by };
    for (uint32_t link = 1; link <= count; link++) {
        uint32_t callee = graph->edges.items[link - 1].callee;
        next[link] = first[callee];
        first[callee] = link;
    }
    for (size_t i = graph->nodes.len; i--;)
        for (uint32_t link = first[graph->nodes.items[i].frame];
             link && graph->edges.items[link - 1].residual; link = next[link])
            removed[link] = has_detour(&incoming, link);
    for (size_t i = 0; i < count; i++)
        if (!removed[i + 1])
            graph->edges.items[kept++] = graph->edges.items[i];
    graph->edges.len = kept;
}

static struct row find_node(const struct graph *graph, uint32_t frame)
{
    vec_for_each (node, &graph->nodes)
        if (node->frame == frame)
            return *node;
    return (struct row){ 0 };
}

struct graph graph_compute(const struct selection *selection, const struct query *query)
{
    return graph_compute_with(selection, query, 0);
}

struct graph graph_compute_with(const struct selection *selection, const struct query *query,
                                uint32_t frame)
{
    double node_fraction = query->node_fraction < 0 ? DEFAULT_NODE_FRACTION : query->node_fraction;
    double edge_fraction = query->edge_fraction < 0 ? DEFAULT_EDGE_FRACTION : query->edge_fraction;
    size_t limit = query->limit < 0 ? DEFAULT_NODES : (size_t)query->limit;
    struct graph graph = { .nodes = rows_compute(selection, true) };
    size_t node_count = graph.nodes.len;
    struct row wanted = find_node(&graph, frame);
    rows_trim(&graph.nodes, selection, node_fraction, 0);
    connect_nodes(&graph, selection);
    rank_nodes(&graph, selection);
    if (limit && graph.nodes.len > limit) {
        graph.nodes.len = limit;
        connect_nodes(&graph, selection);
        rank_nodes(&graph, selection);
    }
    if (wanted.frame && !find_node(&graph, frame).frame) {
        vec_push(&graph.nodes, wanted);
        connect_nodes(&graph, selection);
    }
    graph.dropped_nodes = node_count - graph.nodes.len;
    uint64_t cutoff = selection_cutoff(selection, edge_fraction);
    cutoff = wanted.frame ? MIN(cutoff, value_magnitude(wanted.cum) / 2) : cutoff;
    for (; graph.edges.len && value_magnitude(vec_last(&graph.edges).value) < cutoff;
         graph.edges.len--)
        graph.dropped_edges++;
    remove_redundant_edges(&graph, selection->frames.len);
    vec_for_each (node, &graph.nodes)
        graph.shown = value_sum(graph.shown, node->flat);
    return graph;
}

void graph_deinit(struct graph *graph)
{
    vec_free(&graph->nodes);
    vec_free(&graph->edges);
}
