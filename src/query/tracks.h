// The selected value over time, by process or thread and by category.
#pragma once

#include "query/groups.h"

struct track {
    const char *name;   // as in a grouping
    uint32_t label_set; // has its pid, tid, host and rank
    int64_t total;
    int64_t *values; // `bucket_count` × `category_count`, the category varying fastest
};

struct tracks {
    VEC(struct track) tracks;   // those with a value, in natural order
    int64_t from_ns, bucket_ns; // whole slots of the timeline
    size_t bucket_count, category_count;
    struct grouping grouping;
};

bool profile_has_timeline(const struct profile *profile, uint32_t metric);
// The later of the profile's duration and the end of its last tick.
int64_t profile_end_ns(const struct profile *profile);

// A track for each value of the label `key`, such as LABEL_PROCESS or LABEL_THREAD, with at most
// `buckets` buckets that cover the range. Make the selection without a time range.
struct tracks tracks_compute(const struct selection *selection, const char *key, int64_t from_ns,
                             int64_t to_ns, size_t buckets);
void tracks_deinit(struct tracks *tracks);
#define AUTO_TRACKS CLEANUP(tracks_deinit)
