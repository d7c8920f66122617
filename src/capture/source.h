// Somewhere that events come from. One thread at a time drains them all, every few milliseconds.
#pragma once

#include "capture/event.h"

struct event_queue;

// Room for an event of `size` bytes, with `kind` and `size` filled in. NULL when the recorder is
// so far behind that the event must be dropped; the queue counts that as a loss. Only events of
// more than 1 KiB are ever refused.
void *event_queue_add(struct event_queue *queue, enum event_kind kind, size_t size);
// Never refuses. For a source that slows its writers down while the queue is congested.
void *event_queue_keep(struct event_queue *queue, enum event_kind kind, size_t size);
bool event_queue_is_congested(const struct event_queue *queue);
// For a source that can leave an event where it is until the next drain.
bool event_queue_is_full(const struct event_queue *queue);

struct source {
    // Moves what is ready into the queue, in any order. It never blocks or does slow work.
    void (*drain)(struct source *source, struct event_queue *queue);
    void (*destroy)(struct source *source);
    int64_t longest_wait_ns; // between two drains
    int wake_fd;             // readable when it wants a drain before that; or -1
    // Stops or restarts sampling, while threads and maps are still followed. Any thread may call
    // it. May be NULL.
    void (*set_dormant)(struct source *source, bool dormant);
};
