#include "formats/call_graph.h"

enum {
    // Paths multiply without end. An amount under this part of the total is not split further.
    FINEST_PARTS = 50000,
    MOST_FRAMES = 1 << 24
};

struct node {
    size_t first, end; // its outlets
    size_t next;       // the first that may be left, in either pass
    int64_t cost;      // of its outlets
    int64_t called;    // of the calls to it
    int64_t granted;   // how much of `cost` is not yet given to those calls
    enum {
        UNSEEN,
        ON_PATH,
        FINISHED
    } state;
};

struct graph {
    struct outlet *outlets;
    struct node *nodes;
    u32_vec order; // callees before their callers
};

// An amount that arrives in a function by one path.
struct flow {
    uint32_t function, stack, depth;
    int64_t amount;
};

static int compare_outlets(const void *left, const void *right)
{
    const struct outlet *a = left, *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->callee != b->callee ? COMPARE(a->callee, b->callee)
                                  : COMPARE(a->location, b->location);
}

static int64_t part_of(int64_t amount, int64_t part, int64_t whole)
{
    return whole ? (int64_t)((__int128)amount * part / whole) : 0;
}

static struct outlet *current_outlet(const struct graph *graph, uint32_t function)
{
    return &graph->outlets[graph->nodes[function].next];
}

// The path has come back to `start`. Recursion counts a cost once for each round, so the least of
// the cycle's calls is taken off them all. The path is cut back to a call that is then gone.
static void cancel_cycle(struct graph *graph, u32_vec *path, uint32_t start)
{
    size_t least = path->len - 1, first = least;
    while (path->items[first] != start)
        if (current_outlet(graph, path->items[--first])->cost <=
            current_outlet(graph, path->items[least])->cost)
            least = first;
    int64_t cost = current_outlet(graph, path->items[least])->cost;
    for (size_t i = first; i < path->len; i++)
        current_outlet(graph, path->items[i])->cost -= cost;
    while (path->len > least + 1)
        graph->nodes[path->items[--path->len]].state = UNSEEN;
}

static void order_from(struct graph *graph, uint32_t root)
{
    AUTO_VEC u32_vec path = { 0 };
    vec_push(&path, root);
    while (path.len) {
        struct node *node = &graph->nodes[vec_last(&path)];
        node->state = ON_PATH;
        const struct outlet *outlet = &graph->outlets[node->next];
        if (node->next == node->end) {
            node->state = FINISHED;
            vec_push(&graph->order, path.items[--path.len]);
        } else if (!outlet->callee || !outlet->cost ||
                   graph->nodes[outlet->callee].state == FINISHED) {
            node->next++;
        } else if (graph->nodes[outlet->callee].state == ON_PATH) {
            cancel_cycle(graph, &path, outlet->callee);
        } else {
            vec_push(&path, outlet->callee);
        }
    }
}

// Lowers calls that cost more than their callee has, as they may in a dump of part of a run.
static void balance(struct graph *graph, size_t count)
{
    for (size_t i = 0; i < count; i++)
        graph->nodes[graph->outlets[i].callee].called += graph->outlets[i].cost;
    vec_for_each (function, &graph->order) {
        struct node *node = &graph->nodes[*function];
        for (size_t i = node->first; i < node->end; i++) {
            struct outlet *outlet = &graph->outlets[i];
            struct node *callee = &graph->nodes[outlet->callee];
            if (outlet->callee) {
                int64_t cost =
                    part_of(MIN(callee->granted, callee->called), outlet->cost, callee->called);
                callee->called -= outlet->cost;
                callee->granted -= outlet->cost = cost;
            }
            node->cost += outlet->cost;
        }
        node->granted = node->cost;
        node->next = node->first;
    }
}

static bool spread(struct graph *graph, struct profile *profile, uint32_t metric, struct flow start,
                   int64_t grain, struct error *error)
{
    AUTO_VEC VEC(struct flow) flows = { 0 };
    vec_push(&flows, start);
    while (flows.len) {
        struct flow flow = flows.items[--flows.len];
        if (profile->stacks.len > MOST_FRAMES || flow.depth >= PROFILE_MAX_DEPTH)
            return error_set(error,
                             "its call graph makes more than the limit of %d frames, or a "
                             "stack deeper than the limit; record less",
                             MOST_FRAMES);
        struct node *node = &graph->nodes[flow.function];
        bool is_split = flow.amount / grain >= (int64_t)(node->end - node->next);
        int64_t cost_ahead = node->cost;
        node->cost -= flow.amount;
        for (size_t i = node->next; flow.amount; i++) {
            struct outlet *outlet = &graph->outlets[i];
            int64_t share = is_split ? part_of(flow.amount, outlet->cost, cost_ahead)
                                     : MIN(flow.amount, outlet->cost);
            cost_ahead -= outlet->cost;
            flow.amount -= share;
            outlet->cost -= share;
            node->next += i == node->next && !outlet->cost;
            if (!share)
                continue;
            uint32_t stack = profile_stack(profile, flow.stack, outlet->location);
            if (outlet->callee)
                vec_push(&flows, (struct flow){ outlet->callee, stack, flow.depth + 1, share });
            else
                profile_values(profile, profile_sample(profile, stack, 0))[metric] += share;
        }
    }
    return true;
}

bool call_graph_add_stacks(struct profile *profile, uint32_t metric, struct outlet *outlets,
                           size_t count, size_t function_count, struct error *error)
{
    if (!count)
        return true;
    qsort(outlets, count, sizeof *outlets, compare_outlets);
    AUTO_FREE struct node *nodes = xcalloc(function_count + 1, sizeof *nodes);
    struct graph graph = { outlets, nodes, { 0 } };
    int64_t total = 0;
    for (size_t i = count; i--;) {
        struct node *node = &nodes[outlets[i].function];
        node->first = node->next = i;
        node->end = MAX(node->end, i + 1);
        total += outlets[i].callee ? 0 : outlets[i].cost;
    }
    for (uint32_t function = 1; function <= function_count; function++)
        while (nodes[function].state != FINISHED)
            order_from(&graph, function);
    balance(&graph, count);
    bool ok = true;
    // What no call was granted starts a stack.
    for (size_t i = graph.order.len; ok && i--;) {
        struct flow root = { graph.order.items[i], .amount = nodes[graph.order.items[i]].granted };
        ok = spread(&graph, profile, metric, root, total / FINEST_PARTS + 1, error);
    }
    vec_free(&graph.order);
    return ok;
}
