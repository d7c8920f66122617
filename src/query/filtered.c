// Rewrites a copy of a profile so that it holds only what a query selects.
#include "profile/merge.h"
#include "query/samples.h"
#include "query/tracks.h"

#define NO_SAMPLE UINT32_MAX

// A metric with no timeline has no true value for a time range, so the copy lacks it.
static struct profile *copy_profile(const struct profile *profile, const struct query *query,
                                    struct error *error)
{
    struct profile *copy = profile_create();
    for (uint32_t i = 0; i < profile->metrics.len; i++)
        if (!query->timed || profile_has_timeline(profile, i))
            profile_add_metric(copy, profile_text(profile, profile->metrics.items[i].name),
                               profile_text(profile, profile->metrics.items[i].unit));
    copy->period_type.name = profile_string(copy, profile_text(profile, profile->period_type.name));
    copy->period_type.unit = profile_string(copy, profile_text(profile, profile->period_type.unit));
    if (!profile_merge(copy, profile, error)) {
        profile_destroy(copy);
        return NULL;
    }
    copy->start_unix_ns = profile->start_unix_ns;
    copy->duration_ns = profile->duration_ns;
    copy->drop_frames = profile_string(copy, profile_text(profile, profile->drop_frames));
    copy->keep_frames = profile_string(copy, profile_text(profile, profile->keep_frames));
    // The merge warned of the metrics that were left out on purpose.
    profile_clear_findings(copy);
    profile_merge_findings(copy, profile);
    return copy;
}

// The location that ends with a node: its frame, and those that it is inlined in.
static uint32_t location_for(struct profile *profile, const struct selection *selection,
                             uint32_t node, uint32_t *outermost)
{
    const struct path_node *nodes = selection->nodes.items;
    const struct frame *frame = &selection->frames.items[nodes[node].frame];
    *outermost = node;
    if (!frame->location)
        return profile_named_location(profile, frame->name, ORIGIN_SYNTHETIC);
    struct location location = profile->locations.items[frame->location];
    if (!location.line_count)
        return frame->location;
    AUTO_VEC VEC(struct line) lines = { 0 };
    for (;; node = *outermost = nodes[node].parent) {
        const struct frame *part = &selection->frames.items[nodes[node].frame];
        vec_push(&lines, (struct line){ part->function, part->line, 0 });
        if (!nodes[node].inlined)
            break;
    }
    if (lines.len == location.line_count)
        return frame->location;
    location.line_count = (uint32_t)lines.len;
    return profile_location(profile, location, lines.items);
}

// Replaces the profile's stacks by the selection's, and returns each node's.
static uint32_t *rebuild_stacks(struct profile *profile, const struct selection *selection)
{
    const struct path_node *nodes = selection->nodes.items;
    profile->stacks.len = 1;
    id_table_deinit(&profile->stack_index);
    profile->stack_index = (struct id_table){ 0 };
    uint32_t *stack_of_node = xcalloc(selection->nodes.len, sizeof *stack_of_node);
    for (uint32_t node = 1; node < selection->nodes.len; node++) {
        // An inlined frame is the only child of the frame that it is inlined in.
        if (node + 1 < nodes[node].end && nodes[node + 1].inlined)
            continue;
        uint32_t outermost, location = location_for(profile, selection, node, &outermost);
        stack_of_node[node] =
            profile_stack(profile, stack_of_node[nodes[outermost].parent], location);
    }
    return stack_of_node;
}

// Makes the values those of the time range, and cuts the ticks to it.
static void cut_to_range(struct profile *profile, const struct query *query)
{
    int64_t slot_ns = profile->timeline.slot_ns;
    int64_t from = MIN(query->from_ns, INT64_MAX / 2), to = MIN(query->to_ns, INT64_MAX / 2);
    int64_t first_slot = (from + slot_ns / 2) / slot_ns, end_slot = (to + slot_ns / 2) / slot_ns;
    memset(profile->values.items, 0, profile->values.len * sizeof(int64_t));
    vec_for_each (tick, &profile->timeline.ticks) {
        tick->value = tick_value_in_range(profile, tick, query);
        if (!tick->value)
            continue;
        int64_t end = MIN((int64_t)tick->slot + tick->slots, end_slot);
        tick->slot = (uint32_t)MAX(tick->slot, first_slot);
        tick->slots = (uint32_t)(end - tick->slot);
        int64_t *total = &profile_values(profile, tick->sample)[tick->metric];
        *total = value_sum(*total, tick->value);
    }
}

static void renumber_ticks(struct timeline *timeline, const uint32_t *new_ids)
{
    size_t kept = 0;
    vec_for_each (tick, &timeline->ticks) {
        tick->sample = new_ids[tick->sample];
        if (tick->sample != NO_SAMPLE && tick->value)
            timeline->ticks.items[kept++] = *tick;
    }
    timeline->ticks.len = kept;
    timeline->generation++;
}

static void rebuild_samples(struct profile *profile, const struct selection *selection,
                            const uint8_t *verdicts)
{
    size_t count = profile->samples.len, width = profile->metrics.len;
    AUTO_FREE uint32_t *stack_of_node = rebuild_stacks(profile, selection);
    AUTO_FREE struct sample *samples = xmemdup(profile->samples.items, count * sizeof *samples);
    AUTO_FREE int64_t *values = xmemdup(profile->values.items, count * width * sizeof *values);
    AUTO_FREE uint32_t *new_ids = xcalloc(count, sizeof *new_ids);
    memset(new_ids, 0xff, count * sizeof *new_ids);
    profile->samples.len = profile->values.len = 0;
    id_table_deinit(&profile->sample_index);
    profile->sample_index = (struct id_table){ 0 };
    vec_for_each (entry, &selection->entries) {
        uint32_t label_set = samples[entry->sample].label_set;
        for (size_t i = 0; i < width && verdicts[label_set] == SET_PASSES; i++) {
            int64_t value = values[entry->sample * width + i];
            if (!value)
                continue;
            uint32_t id = profile_sample(profile, stack_of_node[entry->node], label_set);
            profile_values(profile, id)[i] = value_sum(profile_values(profile, id)[i], value);
            new_ids[entry->sample] = id;
        }
    }
    renumber_ticks(&profile->timeline, new_ids);
}

// Other tools know only the name.
static void name_by_signatures(struct profile *profile)
{
    vec_for_each (function, &profile->functions) {
        function->name = function->signature ? function->signature : function->name;
        function->signature = 0;
    }
}

static bool filter_in_place(struct profile *profile, const struct query *query, struct error *error)
{
    AUTO_FREE uint8_t *verdicts = judge_label_sets(profile, query, error);
    AUTO_SELECTION struct selection *selection =
        verdicts ? selection_of_stacks(profile, query, error) : NULL;
    if (!selection)
        return false;
    if (query->timed)
        cut_to_range(profile, query);
    rebuild_samples(profile, selection, verdicts);
    profile->drop_frames = profile->keep_frames = 0;
    if (query->signatures)
        name_by_signatures(profile);
    return true;
}

struct profile *query_filtered_profile(const struct profile *profile, const struct query *query,
                                       struct error *error)
{
    uint32_t metric;
    if (!query_find_metric(profile, query->metric, &metric, error) ||
        (query->timed && !check_timeline(profile, metric, error)))
        return NULL;
    struct profile *copy = copy_profile(profile, query, error);
    if (!copy)
        return NULL;
    struct query any_metric = *query;
    any_metric.metric = NULL;
    if (query->metric || query->timed)
        copy->default_metric =
            profile_string(copy, profile_text(profile, profile->metrics.items[metric].name));
    if (filter_in_place(copy, &any_metric, error))
        return copy;
    profile_destroy(copy);
    return NULL;
}
