// The call graph, trimmed by pprof's rules.
#pragma once

#include "query/rows.h"

struct graph {
    row_vec nodes;  // the most telling first
    call_vec edges; // largest first
    size_t dropped_nodes, dropped_edges;
    int64_t shown; // the sum of the nodes' flat values
};

// Uses the query's limit (80 unless set), node fraction (0.005) and edge fraction (0.001).
struct graph graph_compute(const struct selection *selection, const struct query *query);
// The same, with that frame among the nodes however little it has.
struct graph graph_compute_with(const struct selection *selection, const struct query *query,
                                uint32_t frame);
void graph_deinit(struct graph *graph);
#define AUTO_GRAPH CLEANUP(graph_deinit)
