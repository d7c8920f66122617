// The perf events of `--event` that write to one sampling channel's ring, beside its ticks. Their
// records are known by the events' ids, which a thread's inherited events share with the originals.
#pragma once

#include "capture/counters.h"
#include "capture/perf/records.h"

struct counter_choice;
struct counter_ring;
struct perf_channel;

// Takes over the choice.
struct counters *perf_counters_create(const struct counter_choice *choice);
// Whether each CPU needs a ring of its own, since no one event can follow a thread over them all.
bool perf_counters_need_cpu_rings(const struct counters *counters);

// For the ring of that CPU, or of a thread if `cpu` is -1.
struct counter_ring *counter_ring_create(struct counters *counters, int cpu);
// These three take NULL, and then do nothing.
void counter_ring_destroy(struct counter_ring *ring);
void counter_ring_enable(struct counter_ring *ring, bool enabled);
// Undoes the last counter_ring_follow, if it was for that thread.
void counter_ring_unfollow(struct counter_ring *ring, uint32_t tid);

// Gives a thread the events, with the channel's attributes. On failure `errno` holds the cause.
bool counter_ring_follow(const struct perf_channel *channel, uint32_t tid, bool inherit,
                         bool may_have_inherited);
// Makes the records of that perf event count. counter_ring_follow does this for its own.
void counter_ring_expect(struct counter_ring *ring, uint64_t event_id, uint32_t counter,
                         int64_t period);

// Whether the record is for counter_ring_take.
bool counter_ring_has(const struct counter_ring *counted, struct perf_event_header header,
                      struct stamp stamp);
// `stride` is as in weights.h.
void counter_ring_take(struct counter_ring *counted, const struct perf_ring *ring,
                       uint64_t position, uint32_t stride, struct event_queue *queue);
