#include "query/paths.h"

#include "os/large_table.h"
#include "os/parallel.h"
#include "query/path_builder.h"

#define FRAME_NATIVE "[native]"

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
    size_t half = selection->nodes.len / 2;
    table_fault_ahead(before + half, half * sizeof *before);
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

// Spare room costs page faults, since the stretches lie apart in it until they are joined.
static size_t likely_node_count(const struct builder *builder)
{
    const struct profile *profile = builder->selection->profile;
    bool adds_frames =
        builder->roots.len || builder->leaves.len || builder->filter->query->only_mine;
    vec_for_each (location, &profile->locations)
        adds_frames |= location->line_count > 1;
    return profile->stacks.len + profile->stacks.len / (adds_frames ? 1 : 16);
}

static void make_room(struct builder *builder, bool with_tree)
{
    struct selection *selection = builder->selection;
    // Each stretch needs a root.
    selection->nodes.cap = (with_tree ? likely_node_count(builder) : 0) + PARALLEL_MOST_PARTS;
    selection->nodes.items = table_reuse(selection->nodes.cap, sizeof *selection->nodes.items);
    if (with_tree)
        return;
    builder_start_counting(builder);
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
    builder_walk_all(&builder);
    remove_rejected_entries(selection);
    free_label_frames(&builder.roots);
    free_label_frames(&builder.leaves);
    builder_end_walk(&builder);
    selection->has_folded = builder.has_folded;
}
