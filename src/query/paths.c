#include "query/paths.h"

#include "query/groups.h"

#include <sys/mman.h>

#define FRAME_NATIVE "[native]"

// What is known of a stack so far, besides the sieve's flags up to SIEVE_SHOW_FROM.
enum walk_flag {
    WALK_MATCHES = (SIEVE_SHOW_FROM << 1) - 1,
    WALK_VISITED = 1 << 16,
    WALK_PAST_ROOT = 1 << 17, // drop_frames applies only below a frame that it does not match
    WALK_DROPPED = 1 << 18,
    WALK_MANAGED = 1 << 19,
    WALK_IN_RUNTIME = 1 << 20,
    WALK_IN_ALLOCATOR = 1 << 21,
    WALK_HAS_STAND_IN = 1 << 22,
    WALK_HAS_CODE = 1 << 23,
    WALK_FOLDING = 0x1f << 19,
};

// Parents lie anywhere in memory, so the passes over the nodes ask for them this far ahead.
enum {
    LOOKAHEAD = 48
};

struct position {
    uint32_t node, flags;
};

struct draft_node {
    uint32_t parent;
    uint32_t frame : 31, inlined : 1;
};

// The values of one label, as frames.
struct label_frames {
    struct grouping grouping;
    struct plan *plans; // by group
};

typedef VEC(struct label_frames) label_frames_vec;

struct builder {
    struct selection *selection;
    struct sieve *sieve;
    enum native_mode native;
    uint32_t native_frame;
    uint32_t required; // flags that a sample must have
    bool drops_empty, has_folded;
    VEC(struct draft_node) nodes; // a parent comes before its children
    struct position *positions;   // by stack
    label_frames_vec roots, leaves;
};

// First touches of small pages would take longer than the work itself.
void *table_alloc(size_t count, size_t size)
{
    const uintptr_t huge_page = 2 << 20;
    char *table = xcalloc(count, size);
    size_t skipped = -(uintptr_t)table % huge_page;
    if (count * size > skipped + huge_page)
        madvise(table + skipped, (count * size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    return table;
}

static inline uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t frame,
                                bool inlined)
{
    vec_push(&builder->nodes, (struct draft_node){ parent, frame, inlined });
    return (uint32_t)builder->nodes.len - 1;
}

// Goes up past the frames that started the runtime, to a label or `[truncated]` if there is one.
static uint32_t leave_start_up(struct builder *builder, uint32_t node)
{
    for (; node; node = builder->nodes.items[node].parent) {
        uint32_t frame = builder->nodes.items[node].frame;
        if (builder->selection->frames.items[frame].origin == ORIGIN_SYNTHETIC &&
            frame != builder->native_frame)
            break;
        builder->has_folded = true;
    }
    return node;
}

// Whether a frame of that origin is shown here. Updates the position for what it calls.
static inline bool survives_folding(struct builder *builder, struct position *at, uint32_t origin)
{
    if (origin == ORIGIN_SYNTHETIC)
        return true;
    if (at->flags & WALK_IN_ALLOCATOR)
        return false;
    bool is_first = !(at->flags & WALK_HAS_CODE);
    at->flags |= WALK_HAS_CODE;
    if (origin == ORIGIN_MANAGED) {
        if (!(at->flags & WALK_MANAGED))
            at->node = leave_start_up(builder, at->node);
        at->flags = (at->flags | WALK_MANAGED) & ~(uint32_t)WALK_IN_RUNTIME;
        return true;
    }
    if (origin == ORIGIN_ALLOCATOR) {
        at->flags |= WALK_IN_ALLOCATOR;
        if (!is_first)
            return false;
    }
    if (builder->native == NATIVE_NONE) {
        if (!(at->flags & (WALK_MANAGED | WALK_HAS_STAND_IN)))
            at->node = add_node(builder, at->node, builder->native_frame, false);
        at->flags |= WALK_HAS_STAND_IN;
        return false;
    }
    if (!(at->flags & WALK_MANAGED))
        return true;
    at->flags |= origin == ORIGIN_RUNTIME ? WALK_IN_RUNTIME : 0;
    return origin != ORIGIN_WRAPPER && !(at->flags & WALK_IN_RUNTIME);
}

static inline __attribute__((always_inline)) struct position
enter(struct builder *builder, struct position at, const struct plan *plan)
{
    if (plan->flags & ~at.flags & SIEVE_SHOW_FROM)
        at = (struct position){ 0, at.flags & ~(uint32_t)WALK_FOLDING };
    at.flags |= plan->flags & WALK_MATCHES;
    if (at.flags & SIEVE_IGNORED)
        return at;
    const struct step *step = builder->sieve->steps.items + plan->first_step;
    bool inlined = false;
    for (const struct step *end = step + plan->step_count; step < end; step++) {
        if (builder->native != NATIVE_ALL && !survives_folding(builder, &at, step->origin)) {
            builder->has_folded = true;
        } else if (step->frame) {
            at.node = add_node(builder, at.node, step->frame, inlined);
            inlined = true;
        }
    }
    return at;
}

static inline __attribute__((always_inline)) struct position
enter_location(struct builder *builder, struct position at, uint32_t location)
{
    const struct plan *plan = &builder->sieve->plans[location];
    if (at.flags & WALK_DROPPED)
        return at;
    if (!(plan->flags & SIEVE_DROPS_CALLEES)) {
        at.flags |= WALK_PAST_ROOT;
    } else if (at.flags & WALK_PAST_ROOT) {
        at.flags |= WALK_DROPPED;
        if (plan->flags & SIEVE_DROPS_ITSELF)
            return at;
    }
    return enter(builder, at, plan);
}

static struct position enter_labels(struct builder *builder, struct position at,
                                    const label_frames_vec *labels, uint32_t label_set)
{
    vec_for_each (label, labels)
        at = enter(builder, at, &label->plans[label->grouping.group_of_set[label_set]]);
    return at;
}

// A rejected entry gets the value 0.
static inline void place_entry(struct builder *builder, struct entry *entry)
{
    struct sample sample = builder->selection->profile->samples.items[entry->sample];
    struct position at = builder->positions[sample.stack];
    if (builder->leaves.len)
        at = enter_labels(builder, at, &builder->leaves, sample.label_set);
    entry->node = at.node;
    if ((at.flags & (builder->required | SIEVE_IGNORED)) != builder->required ||
        (!at.node && builder->drops_empty))
        entry->value = 0;
}

static void walk_all_stacks(struct builder *builder)
{
    const struct profile *profile = builder->selection->profile;
    const struct stack *stacks = profile->stacks.items;
    struct position *positions = builder->positions;
    for (size_t id = 1, count = profile->stacks.len; id < count; id++) {
        __builtin_prefetch(&positions[stacks[MIN(id + LOOKAHEAD, count - 1)].parent]);
        positions[id] = enter_location(builder, positions[stacks[id].parent], stacks[id].location);
    }
    vec_for_each (entry, &builder->selection->entries)
        place_entry(builder, entry);
}

// Walks the part of a stack that is new under the current root, and adds it to `visited`.
static void walk_one_stack(struct builder *builder, uint32_t stack, u32_vec *visited)
{
    const struct stack *stacks = builder->selection->profile->stacks.items;
    size_t known = visited->len;
    for (; !builder->positions[stack].flags; stack = stacks[stack].parent)
        vec_push(visited, stack);
    struct position at = builder->positions[stack];
    for (size_t i = visited->len; i-- > known;) {
        stack = visited->items[i];
        builder->positions[stack] = at = enter_location(builder, at, stacks[stack].location);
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
    AUTO_VEC u32_vec visited = { 0 };
    for (size_t root = 0; root < root_count; root++) {
        for (uint32_t link = first[root]; link; link = next[link - 1]) {
            struct entry *entry = &selection->entries.items[link - 1];
            struct sample sample = selection->profile->samples.items[entry->sample];
            if (link == first[root])
                builder->positions[0] = enter_labels(builder, (struct position){ 0, WALK_VISITED },
                                                     &builder->roots, sample.label_set);
            walk_one_stack(builder, sample.stack, &visited);
            place_entry(builder, entry);
        }
        vec_for_each (stack, &visited)
            builder->positions[*stack].flags = 0;
        visited.len = 0;
    }
}

// Leaves in `sizes` the size of each node's subtree, counting only nodes that lead to an entry.
static void measure_subtrees(struct builder *builder, uint32_t *sizes)
{
    const uint32_t has_entry = UINT32_C(1) << 31;
    struct selection *selection = builder->selection;
    size_t kept = 0;
    vec_for_each (entry, &selection->entries) {
        if (entry->value) {
            sizes[entry->node] = has_entry;
            selection->entries.items[kept++] = *entry;
        }
    }
    selection->entries.len = kept;
    for (size_t id = builder->nodes.len; --id;) {
        __builtin_prefetch(&sizes[builder->nodes.items[id - MIN(id, LOOKAHEAD)].parent]);
        sizes[id] = (sizes[id] & ~has_entry) + (sizes[id] != 0);
        sizes[builder->nodes.items[id].parent] += sizes[id];
    }
    sizes[0] = (sizes[0] & ~has_entry) + 1;
}

// Copies the nodes that lead to an entry into the selection, in depth-first order.
// This is where memory peaks, so they first go without parents into the upper two thirds of their
// table, and are spread out once the drafts are freed.
static void order_nodes(struct builder *builder)
{
    struct selection *selection = builder->selection;
    struct draft_node *drafts = builder->nodes.items;
    // First the size of a node's subtree, then where its next child goes.
    uint32_t *next = table_alloc(builder->nodes.len, sizeof *next);
    measure_subtrees(builder, next);
    uint32_t count = next[0];
    struct path_node *nodes = table_alloc(count, sizeof *nodes);
    struct orphan {
        uint32_t end;
        uint32_t frame : 31, inlined : 1;
    } orphan;
    char *orphans = (char *)(nodes + count) - count * sizeof orphan;
    next[0] = 1;
    for (size_t id = 1; id < builder->nodes.len; id++) {
        size_t last = builder->nodes.len - 1;
        __builtin_prefetch(&next[drafts[MIN(id + 2 * LOOKAHEAD, last)].parent]);
        __builtin_prefetch(orphans + MIN(next[drafts[MIN(id + LOOKAHEAD, last)].parent], count) *
                                         sizeof orphan);
        uint32_t size = next[id], place = next[drafts[id].parent];
        if (!size)
            continue;
        next[drafts[id].parent] += size;
        next[id] = place + 1;
        drafts[id].parent = place; // for the entries
        orphan = (struct orphan){ place + size, drafts[id].frame, drafts[id].inlined };
        memcpy(orphans + place * sizeof orphan, &orphan, sizeof orphan);
    }
    vec_for_each (entry, &selection->entries)
        entry->node = entry->node ? drafts[entry->node].parent : 0;
    free(next);
    vec_free(&builder->nodes);

    nodes[0] = (struct path_node){ .end = count };
    for (uint32_t place = 1; place < count; place++) {
        uint32_t parent = place - 1;
        while (nodes[parent].end <= place)
            parent = nodes[parent].parent;
        memcpy(&orphan, orphans + place * sizeof orphan, sizeof orphan);
        nodes[place] = (struct path_node){ parent, orphan.end, orphan.frame, orphan.inlined };
    }
    selection->nodes.items = nodes;
    selection->nodes.len = selection->nodes.cap = count;
}

void paths_add_up(struct selection *selection)
{
    int64_t *before = table_alloc(selection->nodes.len + 1, sizeof *before);
    vec_for_each (entry, &selection->entries)
        before[entry->node + 1] = value_sum(before[entry->node + 1], entry->value);
    for (size_t i = 0; i < selection->nodes.len; i++)
        before[i + 1] = value_sum(before[i + 1], before[i]);
    selection->before = before;
    selection->selected = before[selection->nodes.len];
}

static void add_label_frames(struct builder *builder, label_frames_vec *labels, const char *key,
                             bool even_if_absent)
{
    struct label_frames label = { .grouping = grouping_create(builder->selection->profile, key) };
    label.plans = xcalloc(label.grouping.groups.len, sizeof *label.plans);
    for (size_t i = 0; i < label.grouping.groups.len; i++) {
        const struct group *group = &label.grouping.groups.items[i];
        if (group->labelled || even_if_absent)
            label.plans[i] = sieve_label_plan(builder->sieve, key, group->name);
    }
    vec_push(labels, label);
}

static void free_label_frames(label_frames_vec *labels)
{
    vec_for_each (label, labels) {
        grouping_deinit(&label->grouping);
        free(label->plans);
    }
    vec_free(labels);
}

static bool has_frames_to_fold(const struct profile *profile)
{
    vec_for_each (function, &profile->functions)
        if (function->origin == ORIGIN_MANAGED || function->origin == ORIGIN_ALLOCATOR)
            return true;
    return false;
}

void paths_build(struct selection *selection, struct sieve *sieve)
{
    const struct query *query = sieve->query;
    const struct profile *profile = selection->profile;
    struct builder builder = {
        .selection = selection,
        .sieve = sieve,
        .native = query->native == NATIVE_FOLDED && !has_frames_to_fold(profile) ? NATIVE_ALL
                                                                                 : query->native,
        .native_frame = frame_for_text(sieve->frames, FRAME_NATIVE, NULL),
        .required = ((1U << query->focus.len) - 1) | (query->show_from ? SIEVE_SHOW_FROM : 0),
        .drops_empty = query->focus.len || query->ignore.len || query->hide.len || query->show.len,
        .positions = table_alloc(profile->stacks.len, sizeof(struct position)),
    };
    // Room for inlined frames too. Pages that stay untouched cost nothing.
    builder.nodes.cap = 2 * profile->stacks.len;
    builder.nodes.items = table_alloc(builder.nodes.cap, sizeof *builder.nodes.items);
    builder.nodes.len = 1;
    vec_for_each (key, &query->root_labels)
        add_label_frames(&builder, &builder.roots, *key, true);
    vec_for_each (key, &query->leaf_labels)
        add_label_frames(&builder, &builder.leaves, *key, true);
    if (query->type_frames)
        add_label_frames(&builder, &builder.leaves, LABEL_TYPE, false);

    if (builder.roots.len)
        walk_under_roots(&builder);
    else
        walk_all_stacks(&builder);
    free(builder.positions);
    free_label_frames(&builder.roots);
    free_label_frames(&builder.leaves);
    order_nodes(&builder);
    vec_free(&builder.nodes);
    selection->has_folded = builder.has_folded;
    paths_add_up(selection);
}
