// Puts the program's own markers and counters on the timeline, thinned so that a run of any length
// stays small. Nothing is taken back, so checkpoints only ever append.
#pragma once

#include "profile/attachments.h"
#include "profile/curve_window.h"
#include "record/note.h"

struct tracker;

// What a set of series has offered and kept.
struct timeline_budget {
    int64_t offered, kept;
};

// One series. Its first items are all kept. Then they must last or lie a gap apart, which doubles
// as the series and its set grow.
struct thinning {
    int64_t kept, gap_ns, next_ns;
};

bool thinning_keep(struct timeline_budget *set, struct thinning *series, int64_t end_ns);

static inline bool thinning_admits(struct timeline_budget *set, struct thinning *series,
                                   int64_t start_ns, int64_t end_ns)
{
    set->offered++;
    return (end_ns >= series->next_ns || end_ns - start_ns >= series->gap_ns) &&
           thinning_keep(set, series, end_ns);
}

// Warns if anything was left out. `what` is a plural noun.
void annotations_report_thinning(const struct timeline_budget *set, struct profile *profile,
                                 const char *what);

struct timed_marker {
    const char *name; // interned or constant
    enum marker_kind kind;
    int64_t start_ns, end_ns;
};

void annotations_post_marker(struct tracker *tracker, struct owner owner,
                             struct timed_marker marker);

// A counter of one process.
struct counter_curve {
    const char *name;
    struct owner owner;
    struct thinning thinning;
    struct curve_window held;
};

void curve_add(struct timeline_budget *set, struct tracker *tracker, struct counter_curve *curve,
               struct curve_point point);
// Posts the points that it still holds.
void curve_flush(struct timeline_budget *set, struct tracker *tracker, struct counter_curve *curve);
