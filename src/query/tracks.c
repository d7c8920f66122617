#include "query/tracks.h"

bool profile_has_timeline(const struct profile *profile, uint32_t metric)
{
    vec_for_each (tick, &profile->timeline.ticks)
        if (tick->metric == metric)
            return true;
    return false;
}

int64_t profile_end_ns(const struct profile *profile)
{
    uint64_t end_slot = 0;
    vec_for_each (tick, &profile->timeline.ticks)
        end_slot = MAX(end_slot, (uint64_t)tick->slot + tick->slots);
    int64_t end_ns;
    if (__builtin_mul_overflow(end_slot, profile->timeline.slot_ns, &end_ns))
        return INT64_MAX;
    return MAX(end_ns, profile->duration_ns);
}

// The buckets, counted in the timeline's slots.
struct ruler {
    int64_t first_slot, width, count;
};

static int64_t value_before_slot(const struct tick *tick, int64_t slot)
{
    int64_t slots = MIN(MAX(slot - tick->slot, 0), tick->slots);
    if (!slots || slots == tick->slots)
        return slots ? tick->value : 0;
    return (int64_t)((__int128)tick->value * slots / tick->slots);
}

static void spread_tick(const struct tick *tick, struct ruler ruler, struct track *track,
                        size_t category, size_t category_count)
{
    int64_t end_slot = (int64_t)tick->slot + tick->slots;
    for (int64_t bucket = MAX(tick->slot - ruler.first_slot, 0) / ruler.width; bucket < ruler.count;
         bucket++) {
        int64_t start = ruler.first_slot + bucket * ruler.width;
        if (start >= end_slot)
            break;
        int64_t value = value_difference(value_before_slot(tick, start + ruler.width),
                                         value_before_slot(tick, start));
        int64_t *cell = &track->values[(size_t)bucket * category_count + category];
        *cell = value_sum(*cell, value);
        track->total = value_sum(track->total, value);
    }
}

static struct ruler make_ruler(const struct profile *profile, int64_t from_ns, int64_t to_ns,
                               size_t buckets)
{
    int64_t slot_ns = profile->timeline.slot_ns;
    int64_t last_ns = MIN(profile_end_ns(profile), INT64_C(1) << 60);
    to_ns = MIN(MAX(to_ns, 0), last_ns);
    struct ruler ruler = { .first_slot = MIN(MAX(from_ns, 0), to_ns) / slot_ns };
    int64_t slots = MAX((to_ns - 1) / slot_ns + 1 - ruler.first_slot, 1);
    ruler.width = (slots - 1) / (int64_t)MAX(buckets, 1) + 1;
    ruler.count = (slots - 1) / ruler.width + 1;
    return ruler;
}

struct tracks tracks_compute(const struct selection *selection, const char *key, int64_t from_ns,
                             int64_t to_ns, size_t buckets)
{
    const struct profile *profile = selection->profile;
    struct ruler ruler = make_ruler(profile, from_ns, to_ns, buckets);
    struct tracks tracks = {
        .from_ns = ruler.first_slot * profile->timeline.slot_ns,
        .bucket_ns = ruler.width * profile->timeline.slot_ns,
        .bucket_count = (size_t)ruler.count,
        .category_count = selection->categories.len,
        .grouping = grouping_create(profile, key),
    };
    AUTO_FREE bool *selected = xcalloc(profile->samples.len, 1);
    vec_for_each (entry, &selection->entries)
        selected[entry->sample] = true;
    vec_for_each (group, &tracks.grouping.groups)
        vec_push(&tracks.tracks,
                 (struct track){ .name = group->name, .label_set = group->label_set });
    vec_for_each (tick, &profile->timeline.ticks) {
        if (tick->metric != selection->metric || !selected[tick->sample])
            continue;
        uint32_t set = profile->samples.items[tick->sample].label_set;
        struct track *track = &tracks.tracks.items[tracks.grouping.group_of_set[set]];
        if (!track->values)
            track->values = xcalloc(tracks.bucket_count * tracks.category_count, sizeof(int64_t));
        spread_tick(tick, ruler, track, selection->category_of_set[set], tracks.category_count);
    }
    size_t kept = 0;
    vec_for_each (track, &tracks.tracks)
        if (track->values)
            tracks.tracks.items[kept++] = *track;
    tracks.tracks.len = kept;
    return tracks;
}

void tracks_deinit(struct tracks *tracks)
{
    vec_for_each (track, &tracks->tracks)
        free(track->values);
    vec_free(&tracks->tracks);
    grouping_deinit(&tracks->grouping);
}
