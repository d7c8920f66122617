// When each amount was measured. Times count from the profile's start.
//
// Memory stays bounded on a run of any length: when the ticks outgrow their budget, the slots
// double in width and ticks that then coincide are merged. At about a thousand slots, each sample's
// lightest neighbouring ticks are joined into spans instead. Sums never change.
#pragma once

#include "base/vec.h"

// 36 years: later times, which only a damaged file has, are moved here.
#define TIMELINE_LAST_NS (INT64_C(1) << 60)

// `value` of a sample's metric, spread evenly over `slots` slots from `slot` on.
struct tick {
    uint32_t slot, slots;
    uint32_t sample, metric;
    int64_t value;
};

// The ticks of one sample and metric are a series. This orders them by sample first.
static inline uint64_t tick_series(const struct tick *tick)
{
    return (uint64_t)tick->sample << 32 | tick->metric;
}

struct timeline {
    VEC(struct tick) ticks; // best added in order of time for each sample
    int64_t slot_ns;        // a millisecond times a power of two
    size_t budget;
    uint32_t generation; // changes whenever existing ticks were rewritten
};

void timeline_init(struct timeline *timeline);
void timeline_deinit(struct timeline *timeline);
// A duration of 0 means an instant.
void timeline_add(struct timeline *timeline, uint32_t sample, uint32_t metric, int64_t value,
                  int64_t start_ns, int64_t duration_ns);
// Does now what timeline_add would soon have to. Returns whether there was anything to do.
bool timeline_make_room_early(struct timeline *timeline);
// Widens the slots to at least `slot_ns`.
void timeline_coarsen(struct timeline *timeline, int64_t slot_ns);
// Moves every tick that many slots later.
void timeline_delay(struct timeline *timeline, int64_t slots);
// Makes room for that many more timelines like this one.
void timeline_expect_more(struct timeline *timeline, size_t count);
// Adds the ticks of `other`, later by that many of its slots, and keeps the wider slots of the two.
// The tables give its samples' and metrics' new ids. A metric that gets -1 is left out.
void timeline_join(struct timeline *timeline, const struct timeline *other, const uint32_t *samples,
                   const int *metrics, int64_t delay_slots);
// The part of a tick's value that lies before `time_ns`. Differences of these add up exactly.
int64_t timeline_value_before(const struct timeline *timeline, const struct tick *tick,
                              int64_t time_ns);
