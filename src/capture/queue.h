// Carries events from the thread that drains the sources to the thread that handles them, and
// puts them in order of time. The queue owns their memory.
//
// Its size is bounded. When the handler falls behind, events are dropped and an EVENT_LOST says so:
// - Context switches have an allowance of their own, so that a flood of them takes no room from
//   the rest. Threads that hand a lock back and forth make millions a second.
// - Samples are dropped once the other events fill QUEUE_SAMPLE_LIMIT. From half of that, sources
//   are asked for ever fewer, so it seldom comes to this.
// - Forks, maps, exits and the like, without which later samples would be misread, go on up to
//   QUEUE_LIMIT.
#pragma once

#include "capture/source.h"

enum {
    QUEUE_MOST_SWITCHES = 1 << 19,
    QUEUE_SAMPLE_LIMIT = 96 << 20, // bytes
    QUEUE_LIMIT = 2 * QUEUE_SAMPLE_LIMIT,
};

struct event_queue *event_queue_create(void);
void event_queue_destroy(struct event_queue *queue);

// For the draining thread: hands over what was added. Every event before `horizon_ns` is in.
// Returns whether the handling thread needs event_queue_wake.
bool event_queue_publish(struct event_queue *queue, int64_t horizon_ns);
void event_queue_wake(struct event_queue *queue);
// No more will come.
void event_queue_close(struct event_queue *queue);

struct event_batch {
    const struct event *const *events;
    size_t count;
    int64_t horizon_ns;
};

// For the handling thread: waits for the next events, which stay valid until the next call. A
// batch comes at least every few tens of milliseconds, even if empty. False after the last one.
bool event_queue_next(struct event_queue *queue, struct event_batch *batch);
