#include "query/subset.h"

static struct selection empty_subset(const struct selection *selection)
{
    struct selection subset = *selection;
    memset(&subset.entries, 0, sizeof subset.entries);
    subset.selected = 0;
    return subset;
}

static void subset_add(struct selection *subset, const struct entry *entry)
{
    vec_push(&subset->entries, *entry);
    subset->selected = value_sum(subset->selected, entry->value);
}

struct selection selection_with_frames(const struct selection *selection, const bool *wanted)
{
    AUTO_FREE bool *inside = xcalloc(selection->nodes.len, sizeof *inside);
    for (uint32_t at = 1; at < selection->nodes.len;) {
        const struct path_node *node = &selection->nodes.items[at];
        if (wanted[node->frame])
            memset(inside + at, true, node->end - at);
        at = wanted[node->frame] ? node->end : at + 1;
    }
    struct selection subset = empty_subset(selection);
    vec_for_each (entry, &selection->entries)
        if (inside[entry->node])
            subset_add(&subset, entry);
    return subset;
}

struct selection selection_with_label_sets(const struct selection *selection, const bool *wanted)
{
    struct selection subset = empty_subset(selection);
    vec_for_each (entry, &selection->entries)
        if (wanted[entry_label_set(selection, entry)])
            subset_add(&subset, entry);
    return subset;
}

struct selection selection_with_samples(const struct selection *selection, const bool *wanted)
{
    struct selection subset = empty_subset(selection);
    vec_for_each (entry, &selection->entries)
        if (wanted[entry->sample])
            subset_add(&subset, entry);
    return subset;
}

void subset_deinit(struct selection *subset)
{
    vec_free(&subset->entries);
}
