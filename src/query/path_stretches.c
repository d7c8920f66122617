// Each of several threads walks a stretch of the entries, and their results are joined.
#include "query/path_builder.h"

#include "os/large_table.h"
#include "os/parallel.h"

enum {
    FEWEST_ENTRIES_OF_A_THREAD = 4096,
    FEWEST_NODES_OF_A_THREAD = 4096
};

// Gives the builder a slice of the selection's table, with a root in it.
static void lend_nodes(struct builder *builder, size_t first, size_t end)
{
    builder->nodes.cap = end - first;
    builder->nodes.items = builder->selection->nodes.items + first;
    builder->nodes.items[0] = (struct path_node){ 0 };
    builder->nodes.len = 1;
}

// A stretch of the entries, and a builder of its own.
struct stretch {
    struct builder builder;
    size_t first, end;
    char apart[64]; // from the next one's cache lines
};

static void *walk_stretch(void *argument)
{
    struct stretch *stretch = argument;
    builder_start_walk(&stretch->builder, 0);
    struct entry *entries = stretch->builder.selection->entries.items;
    builder_place_entries(&stretch->builder, entries + stretch->first,
                          stretch->end - stretch->first);
    return NULL;
}

// Takes over what `part` holds.
static void add_counts(struct builder *builder, struct builder *part)
{
    for (size_t frame = 0; frame < builder->selection->frames.len; frame++) {
        struct row *row = &builder->totals[frame];
        row->flat = value_sum(row->flat, part->totals[frame].flat);
        row->cum = value_sum(row->cum, part->totals[frame].cum);
        row->inlined &= part->totals[frame].inlined;
        for (enum cause cause = 0; builder->causes && cause < CAUSE_COUNT; cause++)
            causes_add(&builder->causes[frame], cause, part->causes[frame].of[cause]);
    }
    free(part->totals);
    free(part->causes);
}

// Some of a stretch's nodes, which move `shift` places on in the numbering.
struct move {
    const struct path_node *from;
    struct path_node *to;
    size_t first, end;
    uint32_t shift;
};

static void *move_nodes(void *argument)
{
    struct move move = *(struct move *)argument;
    for (size_t i = move.first; i < move.end; i++) {
        struct path_node node = move.from[i];
        node.parent += node.parent ? move.shift : 0;
        node.end += move.shift;
        move.to[i + move.shift] = node;
    }
    return NULL;
}

// Puts a stretch's nodes after the `count` that are in `joined`, under the same root. They may lie
// further on in that very table.
static uint32_t append_nodes(struct path_node *joined, uint32_t count, struct stretch *stretch,
                             bool is_in_place)
{
    struct builder *part = &stretch->builder;
    builder_close_nodes(part);
    const struct path_node *nodes = part->nodes.items;
    uint32_t shift = count - 1;
    size_t moved = nodes == joined ? 0 : part->nodes.len - 1;
    bool overlaps = is_in_place && (size_t)(nodes - joined) < count + moved;
    size_t threads = overlaps ? 1 : parallel_parts(moved, FEWEST_NODES_OF_A_THREAD);
    struct move moves[PARALLEL_MOST_PARTS];
    for (size_t i = 0; i < threads; i++)
        moves[i] = (struct move){ nodes, joined, 1 + moved * i / threads,
                                  1 + moved * (i + 1) / threads, shift };
    parallel_each(move_nodes, moves, threads, sizeof *moves);
    struct entry *entries = part->selection->entries.items;
    for (size_t i = stretch->first; shift && i < stretch->end; i++)
        entries[i].node += entries[i].node ? shift : 0;
    if (part->owns_nodes)
        free(part->nodes.items);
    return shift + (uint32_t)part->nodes.len;
}

// Callers that two stretches share come twice, which the selection's tree allows.
static void join_nodes(struct selection *selection, struct stretch *stretches, size_t count)
{
    size_t total = 1;
    bool fits_in_place = true;
    for (size_t i = 0; i < count; i++) {
        total += stretches[i].builder.nodes.len - 1;
        fits_in_place &= !stretches[i].builder.owns_nodes;
    }
    struct path_node *lent = selection->nodes.items;
    if (!fits_in_place) {
        selection->nodes.items = table_reuse(total, sizeof *lent);
        selection->nodes.cap = total;
    }
    uint32_t joined = 1;
    for (size_t i = 0; i < count; i++)
        joined = append_nodes(selection->nodes.items, joined, &stretches[i], fits_in_place);
    selection->nodes.items[0] = (struct path_node){ .end = joined };
    selection->nodes.len = joined;
    if (!fits_in_place)
        table_retire(lent);
}

// Where the slice of a stretch that ends before `entry` ends. Stacks are numbered much as they are
// walked, so it gets the share of the table that it has of them, and at least room for its root.
static size_t slice_end(const struct selection *selection, size_t first, size_t entry)
{
    if (entry == selection->entries.len)
        return selection->nodes.cap;
    uint64_t room = selection->nodes.cap - PARALLEL_MOST_PARTS;
    return MAX(first + 1,
               room * selection->entries.items[entry].node / selection->profile->stacks.len);
}

static void walk_in_stretches(struct builder *builder)
{
    size_t entries = builder->selection->entries.len;
    size_t count = parallel_parts(entries, FEWEST_ENTRIES_OF_A_THREAD);
    struct stretch stretches[PARALLEL_MOST_PARTS];
    for (size_t i = 0, slice = 0; i < count; i++) {
        stretches[i] =
            (struct stretch){ *builder, entries * i / count, .end = entries * (i + 1) / count };
        lend_nodes(&stretches[i].builder, slice,
                   slice_end(builder->selection, slice, stretches[i].end));
        slice += stretches[i].builder.nodes.cap;
        if (i && builder->totals)
            builder_start_counting(&stretches[i].builder);
    }
    parallel_each(walk_stretch, stretches, count, sizeof *stretches);
    join_nodes(builder->selection, stretches, count);
    *builder = stretches[0].builder;
    for (size_t i = 1; i < count; i++) {
        if (builder->totals)
            add_counts(builder, &stretches[i].builder);
        builder->has_folded |= stretches[i].builder.has_folded;
        builder_end_walk(&stretches[i].builder);
    }
}

// Numbers the combinations of the root labels' values, and returns each label set's number.
static uint32_t *number_roots(const struct builder *builder, size_t *count)
{
    size_t set_count = builder->selection->profile->label_sets.len;
    uint32_t *root_of_set = xcalloc(set_count, sizeof *root_of_set);
    vec_for_each (label, &builder->roots) {
        struct u64_map numbers = { 0 };
        for (size_t set = 0; set < set_count; set++) {
            uint64_t key = (uint64_t)root_of_set[set] << 32 | label->grouping.group_of_set[set];
            uint64_t *number = u64_map_slot(&numbers, key);
            *number = *number ? *number : numbers.count;
            root_of_set[set] = (uint32_t)*number - 1;
        }
        *count = numbers.count;
        u64_map_deinit(&numbers);
    }
    return root_of_set;
}

// Each combination of root labels has its own copy of the stacks that its samples use.
static void walk_under_roots(struct builder *builder)
{
    struct selection *selection = builder->selection;
    lend_nodes(builder, 0, selection->nodes.cap);
    size_t root_count = 0;
    AUTO_FREE uint32_t *root_of_set = number_roots(builder, &root_count);
    // Lists of entries by root. Links are indices plus one.
    AUTO_FREE uint32_t *first = xcalloc(root_count, sizeof *first);
    AUTO_FREE uint32_t *next = xcalloc(selection->entries.len, sizeof *next);
    for (size_t i = selection->entries.len; i--;) {
        uint32_t root = root_of_set[entry_label_set(selection, &selection->entries.items[i])];
        next[i] = first[root];
        first[root] = (uint32_t)i + 1;
    }
    for (size_t root = 0; root < root_count; root++) {
        for (uint32_t link = first[root]; link; link = next[link - 1]) {
            struct entry *entry = &selection->entries.items[link - 1];
            if (link == first[root])
                builder_start_walk(builder, entry_label_set(selection, entry));
            builder_place_entries(builder, entry, 1);
        }
    }
    join_nodes(selection, &(struct stretch){ *builder, 0, .end = selection->entries.len }, 1);
}

void builder_walk_all(struct builder *builder)
{
    if (builder->roots.len)
        walk_under_roots(builder);
    else
        walk_in_stretches(builder);
}
