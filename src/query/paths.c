// Samples are visited in depth-first order of their stacks, so each shares most of its callers with
// the one before, and only the rest is walked. The walk keeps three things:
//
//     levels                    drafts                    nodes
//     the current stack, one    its frames that survive   the selection's tree. A draft becomes a
//     for each location         the filters and folding   node once a sample that passes needs it
//
//     main          ----------> main          ----------> main
//     solve, step (inlined) --> solve         ----------> solve
//                               step          ----------> step
//     ijl_apply_generic         (folded away)
//
// Moving to the next sample drops the levels that it does not share, and their drafts.
#include "query/paths.h"

#include "os/large_table.h"
#include "os/parallel.h"
#include "query/groups.h"

#define FRAME_NATIVE "[native]"

enum {
    FEWEST_ENTRIES_OF_A_THREAD = 4096,
    FEWEST_NODES_OF_A_THREAD = 4096,
    LOOKAHEAD = 16 // entries, whose stacks are prefetched
};

// What is known of a stack so far, besides the name filter's flags that WALK_MATCHES has.
enum walk_flag {
    WALK_MATCHES = ((FILTER_SHOW_FROM << 1) - 1) | FILTER_MINE | FILTER_SHOWN,
    WALK_PAST_ROOT = 1 << 17, // drop_frames applies only below a frame that it does not match
    WALK_DROPPED = 1 << 18,
    WALK_MANAGED = 1 << 19, // a frame of a managed language has been passed
    WALK_IN_RUNTIME = 1 << 20,
    WALK_IN_ALLOCATOR = 1 << 21,
    WALK_HAS_NATIVE_FRAME = 1 << 22, // `[native]` stands for the frames that --no-native hid
    WALK_HAS_CODE = 1 << 23,
    WALK_FOLDING = 0x1f << 19,
};

// Where a walk down a stack has got to: its innermost draft, and its walk flags.
struct position {
    uint32_t draft, flags;
    uint32_t spawner; // the last draft that belongs to a spawner, which folding leaves alone
};

// A frame of the stack being walked. It becomes a node only once a sample that passes needs it.
struct draft {
    uint32_t parent; // a draft
    uint32_t frame : 31, inlined : 1;
    uint32_t node; // or 0
};

// The state after one location of the stack being walked.
struct level {
    uint32_t stack, draft_count;
    struct position at;
};

// The values of one label, as frames.
struct label_frames {
    struct grouping grouping;
    struct location_plan *plans; // by group
};

typedef VEC(struct label_frames) label_frames_vec;

struct builder {
    struct selection *selection;
    struct name_filter *filter;
    enum native_mode native;
    uint32_t native_frame;
    struct location_plan not_mine;
    uint32_t required; // flags that a sample must have
    bool drops_empty, has_folded;
    VEC(struct level) levels; // outermost first
    VEC(struct draft) drafts; // draft 0 is the root
    u32_vec ahead;            // stacks to enter or drafts to place, innermost first
    uint32_t group_draft;     // the innermost frame of --by, which --show-from leaves; or 0
    uint32_t last_node;       // it and its ancestors are open: they have no `end` yet
    // The nodes so far. They lie in a slice of the selection's table until they outgrow it.
    VEC(struct path_node) nodes;
    bool owns_nodes;
    // Without a tree, these are counted for each frame.
    struct row *totals;
    struct causes *causes;
    uint32_t *last_counted; // the last sample plus one
    label_frames_vec roots, leaves;
};

static inline uint32_t add_draft(struct builder *builder, uint32_t parent, uint32_t frame,
                                 bool inlined)
{
    vec_push(&builder->drafts, (struct draft){ parent, frame, inlined, 0 });
    return (uint32_t)builder->drafts.len - 1;
}

// Goes up past the frames that started the runtime, to a label or `[truncated]` if there is one.
static uint32_t leave_start_up(struct builder *builder, uint32_t draft, uint32_t spawner)
{
    for (; draft > spawner; draft = builder->drafts.items[draft].parent) {
        uint32_t frame = builder->drafts.items[draft].frame;
        if (builder->selection->frames.items[frame].origin == ORIGIN_SYNTHETIC &&
            frame != builder->native_frame)
            break;
        builder->has_folded = true;
    }
    return draft;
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
            at->draft = leave_start_up(builder, at->draft, at->spawner);
        at->flags = (at->flags | WALK_MANAGED) & ~(uint32_t)WALK_IN_RUNTIME;
        return true;
    }
    if (origin == ORIGIN_ALLOCATOR) {
        at->flags |= WALK_IN_ALLOCATOR;
        if (!is_first)
            return false;
    }
    if (builder->native == NATIVE_NONE) {
        if (!(at->flags & (WALK_MANAGED | WALK_HAS_NATIVE_FRAME)))
            at->draft = add_draft(builder, at->draft, builder->native_frame, false);
        at->flags |= WALK_HAS_NATIVE_FRAME;
        return false;
    }
    if (!(at->flags & WALK_MANAGED))
        return true;
    at->flags |= origin == ORIGIN_RUNTIME ? WALK_IN_RUNTIME : 0;
    return origin != ORIGIN_WRAPPER && !(at->flags & WALK_IN_RUNTIME);
}

static inline __attribute__((always_inline)) struct position
enter(struct builder *builder, struct position at, const struct location_plan *plan)
{
    if (plan->flags & ~at.flags & FILTER_SHOW_FROM)
        at = (struct position){ .draft = builder->group_draft,
                                .flags = at.flags &
                                         ~(uint32_t)(WALK_FOLDING | FILTER_MINE | FILTER_SHOWN) };
    at.flags |= plan->flags & WALK_MATCHES;
    if (at.flags & FILTER_IGNORED)
        return at;
    if (plan->only_frame && builder->native == NATIVE_ALL) {
        at.draft = add_draft(builder, at.draft, plan->only_frame, false);
        return at;
    }
    const struct step *step = builder->filter->steps.items + plan->first_step;
    bool inlined = false;
    for (const struct step *end = step + plan->step_count; step < end; step++) {
        if (builder->native != NATIVE_ALL && !survives_folding(builder, &at, step->origin)) {
            builder->has_folded = true;
        } else if (step->frame) {
            at.draft = add_draft(builder, at.draft, step->frame, inlined);
            inlined = true;
        }
    }
    return at;
}

static inline __attribute__((always_inline)) struct position
enter_location(struct builder *builder, struct position at, uint32_t location)
{
    const struct location_plan *plan = &builder->filter->plans[location];
    if (plan->flags & FILTER_SPAWN && builder->filter->query->no_spawners)
        return builder->levels.items[0].at;
    if (at.flags & WALK_DROPPED)
        return at;
    if (!(plan->flags & FILTER_DROPS_CALLEES)) {
        at.flags |= WALK_PAST_ROOT;
    } else if (at.flags & WALK_PAST_ROOT) {
        at.flags |= WALK_DROPPED;
        if (plan->flags & FILTER_DROPS_ITSELF)
            return at;
    }
    at = enter(builder, at, plan);
    // What follows is another task's stack, or another thread's, and folds as it would by itself.
    if (plan->flags & FILTER_SPAWN)
        at = (struct position){ at.draft, at.flags & ~(uint32_t)WALK_FOLDING, at.draft };
    return at;
}

static struct position enter_labels(struct builder *builder, struct position at,
                                    const label_frames_vec *labels, uint32_t label_set)
{
    vec_for_each (label, labels)
        at = enter(builder, at, &label->plans[label->grouping.group_of_set[label_set]]);
    return at;
}

// What enter_location does, for as long as the stacks ahead have at most one frame each and need
// no special care. Fills in their levels, and returns how many are left. This is the hottest loop
// of a query, so its state is in registers, and a hidden frame takes no branch.
static inline size_t enter_plain_locations(struct builder *builder, struct position *at)
{
    const uint32_t special =
        FILTER_SPAWN | FILTER_DROPS_CALLEES | FILTER_SHOW_FROM | FILTER_IGNORED;
    const struct stack *stacks = builder->selection->profile->stacks.items;
    const struct location_plan *plans = builder->filter->plans;
    const uint32_t *ahead = builder->ahead.items;
    size_t left = builder->ahead.len;
    vec_reserve(&builder->drafts, builder->drafts.len + left);
    struct draft *drafts = builder->drafts.items;
    struct level *level = builder->levels.items + builder->levels.len - left;
    uint32_t count = (uint32_t)builder->drafts.len, draft = at->draft, flags = at->flags;
    for (; left; left--) {
        uint32_t stack = ahead[left - 1];
        struct location_plan plan = plans[stacks[stack].location];
        if (plan.step_count > 1 || plan.flags & special)
            break;
        uint32_t is_shown = plan.only_frame != 0;
        drafts[count] = (struct draft){ draft, plan.only_frame, false, 0 };
        draft += (count - draft) & -is_shown;
        count += is_shown;
        flags |= WALK_PAST_ROOT | (plan.flags & WALK_MATCHES);
        *level++ = (struct level){ stack, count, { draft, flags, at->spawner } };
    }
    builder->drafts.len = count;
    at->draft = draft;
    at->flags = flags;
    return left;
}

// Leaves the levels that `stack` lacks, and enters those that are new. To find the common ancestor
// of the old stack and the new, go up from whichever has the higher id: parents have lower ones.
static inline struct position move_to(struct builder *builder, uint32_t stack)
{
    const struct stack *stacks = builder->selection->profile->stacks.items;
    const struct level *levels = builder->levels.items;
    size_t depth = builder->levels.len;
    builder->ahead.len = 0;
    for (;; stack = stacks[stack].parent) {
        while (levels[depth - 1].stack > stack)
            depth--;
        if (levels[depth - 1].stack == stack)
            break;
        __builtin_prefetch(&builder->filter->plans[stacks[stack].location]);
        vec_push(&builder->ahead, stack);
    }
    struct position at = levels[depth - 1].at;
    builder->drafts.len = levels[depth - 1].draft_count;
    builder->levels.len = depth + builder->ahead.len;
    vec_reserve(&builder->levels, builder->levels.len);
    size_t left = builder->ahead.len;
    if (builder->native == NATIVE_ALL && !(at.flags & (WALK_DROPPED | FILTER_IGNORED)))
        left = enter_plain_locations(builder, &at);
    struct level *level = builder->levels.items + builder->levels.len - left;
    for (size_t i = left; i--;) {
        stack = builder->ahead.items[i];
        at = enter_location(builder, at, stacks[stack].location);
        *level++ = (struct level){ stack, (uint32_t)builder->drafts.len, at };
    }
    return at;
}

static inline void close_nodes_below(struct builder *builder, uint32_t ancestor)
{
    struct path_node *nodes = builder->nodes.items;
    uint32_t end = (uint32_t)builder->nodes.len;
    for (uint32_t node = builder->last_node; node != ancestor; node = nodes[node].parent)
        nodes[node].end = end;
}

static void grow_nodes(struct builder *builder, size_t wanted)
{
    if (!builder->owns_nodes) {
        struct path_node *own = table_alloc(builder->nodes.cap, sizeof *own);
        builder->nodes.items = memcpy(own, builder->nodes.items, builder->nodes.len * sizeof *own);
        builder->owns_nodes = true;
    }
    vec_reserve(&builder->nodes, wanted);
}

// Makes nodes of a draft and its callers. A closed node can take no more children, so a caller
// whose node is closed gets another.
static inline uint32_t place_draft(struct builder *builder, uint32_t id)
{
    struct draft *drafts = builder->drafts.items;
    if (!id || drafts[id].node)
        return drafts[id].node;
    builder->ahead.len = 0;
    for (; id && (!drafts[id].node || builder->nodes.items[drafts[id].node].end);
         id = drafts[id].parent)
        vec_push(&builder->ahead, id);
    uint32_t node = drafts[id].node, count = (uint32_t)builder->nodes.len;
    close_nodes_below(builder, node);
    if (count + builder->ahead.len > builder->nodes.cap)
        grow_nodes(builder, count + builder->ahead.len);
    for (size_t i = builder->ahead.len; i--;) {
        struct draft *draft = &drafts[builder->ahead.items[i]];
        builder->nodes.items[count] = (struct path_node){ node, 0, draft->frame, draft->inlined };
        draft->node = node = count++;
    }
    builder->nodes.len = count;
    return builder->last_node = node;
}

// Adds an entry to the totals of a draft and its callers, once for each frame.
static void count_draft(struct builder *builder, uint32_t id, struct entry entry)
{
    const struct selection *selection = builder->selection;
    const struct draft *drafts = builder->drafts.items;
    struct row *totals = builder->totals;
    struct causes *causes = builder->causes;
    enum cause cause = causes ? selection->cause_of_set[entry_label_set(selection, &entry)] : 0;
    bool splits_cum = causes && builder->filter->query->sort_by_cum;
    totals[drafts[id].frame].flat = value_sum(totals[drafts[id].frame].flat, entry.value);
    if (causes && !splits_cum)
        causes_add(&causes[drafts[id].frame], cause, entry.value);
    for (; id; id = drafts[id].parent) {
        struct row *row = &totals[drafts[id].frame];
        uint32_t *last = &builder->last_counted[drafts[id].frame];
        int64_t value = *last == entry.sample + 1 ? 0 : entry.value;
        row->cum = value_sum(row->cum, value);
        row->inlined &= drafts[id].inlined;
        *last = entry.sample + 1;
        if (splits_cum)
            causes_add(&causes[drafts[id].frame], cause, value);
    }
}

// Replaces the entry's stack by its node. A rejected entry gets the value 0.
static void place_entry(struct builder *builder, struct entry *entry)
{
    struct position at = move_to(builder, entry->node);
    if (builder->filter->query->only_mine && !(at.flags & FILTER_MINE))
        at = enter(builder, at, &builder->not_mine);
    if (builder->leaves.len)
        at =
            enter_labels(builder, at, &builder->leaves, entry_label_set(builder->selection, entry));
    if ((at.flags & (builder->required | FILTER_IGNORED)) != builder->required ||
        (!at.draft && builder->drops_empty))
        entry->value = 0;
    else if (builder->last_counted)
        count_draft(builder, at.draft, *entry);
    entry->node = entry->value && !builder->last_counted ? place_draft(builder, at.draft) : 0;
}

// Begins again at the root, under the frames of that set's root labels.
static void start_walk(struct builder *builder, uint32_t label_set)
{
    builder->drafts.len = builder->levels.len = builder->group_draft = 0;
    add_draft(builder, 0, 0, false);
    struct position at = enter_labels(builder, (struct position){ 0 }, &builder->roots, label_set);
    builder->group_draft = builder->filter->query->grouped ? at.draft : 0;
    vec_push(&builder->levels, (struct level){ 0, (uint32_t)builder->drafts.len, at });
}

static void start_counting(struct builder *builder)
{
    size_t count = builder->selection->frames.len;
    builder->last_counted = xcalloc(count, sizeof *builder->last_counted);
    builder->totals = xcalloc(count, sizeof *builder->totals);
    builder->causes =
        builder->selection->cause_of_set ? xcalloc(count, sizeof *builder->causes) : NULL;
    for (uint32_t frame = 0; frame < count; frame++)
        builder->totals[frame] = (struct row){ .frame = frame, .inlined = true };
}

static void end_walk(struct builder *builder)
{
    vec_free(&builder->levels);
    vec_free(&builder->drafts);
    vec_free(&builder->ahead);
    free(builder->last_counted);
}

// Gives the builder one of `count` equal slices of the selection's table, with a root in it.
static void lend_nodes(struct builder *builder, size_t slice, size_t count)
{
    builder->nodes.cap = builder->selection->nodes.cap / count;
    builder->nodes.items = builder->selection->nodes.items + slice * builder->nodes.cap;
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
    start_walk(&stretch->builder, 0);
    const struct stack *stacks = stretch->builder.selection->profile->stacks.items;
    struct entry *entries = stretch->builder.selection->entries.items;
    for (size_t i = stretch->first; i < stretch->end; i++) {
        __builtin_prefetch(&stacks[entries[MIN(i + LOOKAHEAD, stretch->end - 1)].node]);
        place_entry(&stretch->builder, &entries[i]);
    }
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
    close_nodes_below(part, 0);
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

static void walk_all_entries(struct builder *builder)
{
    size_t entries = builder->selection->entries.len;
    size_t count = parallel_parts(entries, FEWEST_ENTRIES_OF_A_THREAD);
    struct stretch stretches[PARALLEL_MOST_PARTS];
    for (size_t i = 0; i < count; i++) {
        stretches[i] =
            (struct stretch){ *builder, entries * i / count, .end = entries * (i + 1) / count };
        lend_nodes(&stretches[i].builder, i, count);
        if (i && builder->totals)
            start_counting(&stretches[i].builder);
    }
    parallel_each(walk_stretch, stretches, count, sizeof *stretches);
    join_nodes(builder->selection, stretches, count);
    *builder = stretches[0].builder;
    for (size_t i = 1; i < count; i++) {
        if (builder->totals)
            add_counts(builder, &stretches[i].builder);
        builder->has_folded |= stretches[i].builder.has_folded;
        end_walk(&stretches[i].builder);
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
    lend_nodes(builder, 0, 1);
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
                start_walk(builder, entry_label_set(selection, entry));
            place_entry(builder, entry);
        }
    }
    join_nodes(selection, &(struct stretch){ *builder, 0, .end = selection->entries.len }, 1);
}

static void remove_rejected_entries(struct selection *selection)
{
    size_t kept = 0;
    vec_for_each (entry, &selection->entries)
        if (entry->value)
            selection->entries.items[kept++] = *entry;
    selection->entries.len = kept;
}

void paths_add_up(struct selection *selection)
{
    // The capacity, unlike the length, is the same for the next query.
    int64_t *before =
        table_reuse(MAX(selection->nodes.cap, selection->nodes.len) + 1, sizeof *before);
    memset(before, 0, (selection->nodes.len + 1) * sizeof *before);
    vec_for_each (entry, &selection->entries)
        before[entry->node + 1] = value_sum(before[entry->node + 1], entry->value);
    int64_t sum = 0;
    for (size_t i = 1, count = selection->nodes.len; i <= count; i++)
        before[i] = sum = value_sum(sum, before[i]);
    selection->before = before;
    selection->selected = before[selection->nodes.len];
}

static void add_label_frames(struct builder *builder, label_frames_vec *labels, const char *key,
                             bool even_if_absent, bool is_always_shown)
{
    struct label_frames label = { .grouping = grouping_create(builder->selection->profile, key) };
    label.plans = xcalloc(label.grouping.groups.len, sizeof *label.plans);
    bool is_shown = false;
    for (size_t i = 0; i < label.grouping.groups.len; i++) {
        const struct group *group = &label.grouping.groups.items[i];
        if (group->labelled || even_if_absent)
            label.plans[i] =
                name_filter_label_plan(builder->filter, key, group->name, is_always_shown);
        is_shown |= label.plans[i].step_count > 0;
    }
    if (!is_shown && !is_always_shown && builder->filter->query->show.len)
        vec_push(
            &builder->selection->notes,
            xasprintf("As in pprof, --show removes the frames of '%s'; --by and --leaf keep them.",
                      key));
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

// --mine has left nothing to fold, and the user's program may be what started the runtime.
static enum native_mode choose_native_mode(const struct profile *profile, const struct query *query)
{
    if (query->only_mine || query->native != NATIVE_FOLDED)
        return query->only_mine ? NATIVE_ALL : query->native;
    vec_for_each (function, &profile->functions)
        if (function->origin == ORIGIN_MANAGED || function->origin == ORIGIN_ALLOCATOR)
            return NATIVE_FOLDED;
    return NATIVE_ALL;
}

static void make_room(struct builder *builder, bool with_tree)
{
    struct selection *selection = builder->selection;
    // Twice the stacks leaves room for inlined frames too. Each stretch needs a root.
    selection->nodes.cap =
        (with_tree ? 2 * selection->profile->stacks.len : 0) + PARALLEL_MOST_PARTS;
    selection->nodes.items = table_reuse(selection->nodes.cap, sizeof *selection->nodes.items);
    if (with_tree)
        return;
    start_counting(builder);
    selection->totals = builder->totals;
    selection->total_causes = builder->causes;
}

void paths_build(struct selection *selection, struct name_filter *filter, bool with_tree)
{
    const struct query *query = filter->query;
    const struct profile *profile = selection->profile;
    struct builder builder = {
        .selection = selection,
        .filter = filter,
        .native = choose_native_mode(profile, query),
        .native_frame = frame_for_text(filter->frames, FRAME_NATIVE, NULL),
        .required = ((1U << query->focus.len) - 1) | (query->show_from ? FILTER_SHOW_FROM : 0) |
                    (query->show.len ? FILTER_SHOWN : 0),
        .drops_empty = query->focus.len || query->ignore.len || query->hide.len || query->show.len,
    };
    vec_for_each (key, &query->root_labels)
        add_label_frames(&builder, &builder.roots, *key, true, query->grouped);
    vec_for_each (key, &query->leaf_labels)
        add_label_frames(&builder, &builder.leaves, *key, true, query->keeps_leaves);
    if (query->type_frames)
        add_label_frames(&builder, &builder.leaves, LABEL_TYPE, false, true);
    if (query->only_mine)
        builder.not_mine = name_filter_label_plan(filter, NULL, FRAME_NOT_MINE, false);

    make_room(&builder, with_tree);
    if (builder.roots.len)
        walk_under_roots(&builder);
    else
        walk_all_entries(&builder);
    remove_rejected_entries(selection);
    free_label_frames(&builder.roots);
    free_label_frames(&builder.leaves);
    end_walk(&builder);
    selection->has_folded = builder.has_folded;
}
