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
#include "query/path_builder.h"

#include "os/large_table.h"

enum {
    LOOKAHEAD = 16, // entries, whose stacks are prefetched
    PREFETCHED_STACKS = 24,
    STACKS_IN_A_CACHE_LINE = 8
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
    const struct location_plan *plans = builder->filter->plans;
    u32_vec ahead = { builder->ahead.items, 0, builder->ahead.cap }; // a copy stays in registers
    for (uint32_t known = levels[depth - 1].stack;; stack = stacks[stack].parent) {
        while (known > stack)
            known = levels[--depth - 1].stack;
        if (known == stack)
            break;
        __builtin_prefetch(&plans[stacks[stack].location]);
        if (ahead.len == ahead.cap) {
            vec_reserve(&builder->ahead, ahead.len + 1);
            ahead = (u32_vec){ builder->ahead.items, ahead.len, builder->ahead.cap };
        }
        ahead.items[ahead.len++] = stack;
    }
    builder->ahead.len = ahead.len;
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
    uint32_t *last_counted = builder->last_counted, mark = entry.sample + 1;
    for (struct draft draft; id; id = draft.parent) {
        draft = drafts[id];
        struct row *row = &totals[draft.frame];
        int64_t value = entry.value & -(int64_t)(last_counted[draft.frame] != mark);
        last_counted[draft.frame] = mark;
        row->cum = value_sum(row->cum, value);
        if (!draft.inlined)
            row->inlined = false;
        if (splits_cum)
            causes_add(&causes[draft.frame], cause, value);
    }
}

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

void builder_place_entries(struct builder *builder, struct entry *entries, size_t count)
{
    const struct stack *stacks = builder->selection->profile->stacks.items;
    for (size_t i = 0; i < count; i++) {
        // A stack's new callers lie just before it.
        uint32_t coming = entries[MIN(i + LOOKAHEAD, count - 1)].node;
        for (uint32_t back = 0; back < PREFETCHED_STACKS; back += STACKS_IN_A_CACHE_LINE)
            __builtin_prefetch(&stacks[coming - MIN(back, coming)]);
        place_entry(builder, &entries[i]);
    }
}

void builder_close_nodes(struct builder *builder)
{
    close_nodes_below(builder, 0);
}

void builder_start_walk(struct builder *builder, uint32_t label_set)
{
    builder->drafts.len = builder->levels.len = builder->group_draft = 0;
    add_draft(builder, 0, 0, false);
    struct position at = enter_labels(builder, (struct position){ 0 }, &builder->roots, label_set);
    builder->group_draft = builder->filter->query->grouped ? at.draft : 0;
    vec_push(&builder->levels, (struct level){ 0, (uint32_t)builder->drafts.len, at });
}

void builder_start_counting(struct builder *builder)
{
    size_t count = builder->selection->frames.len;
    builder->last_counted = xcalloc(count, sizeof *builder->last_counted);
    builder->totals = xcalloc(count, sizeof *builder->totals);
    builder->causes =
        builder->selection->cause_of_set ? xcalloc(count, sizeof *builder->causes) : NULL;
    for (uint32_t frame = 0; frame < count; frame++)
        builder->totals[frame] = (struct row){ .frame = frame, .inlined = true };
}

void builder_end_walk(struct builder *builder)
{
    vec_free(&builder->levels);
    vec_free(&builder->drafts);
    vec_free(&builder->ahead);
    free(builder->last_counted);
}
