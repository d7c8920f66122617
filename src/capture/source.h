// Somewhere that events come from, such as perf's rings or the agents'. The drainer (drainer.h)
// empties every source into the queue, every few milliseconds and from one thread at a time.
#pragma once

#include "capture/event.h"

struct event_queue;

// These give room for an event of `size` bytes, with `kind` and `size` filled in. All but
// event_queue_keep return NULL when the recorder is so far behind that the event must be dropped,
// which the queue reports as a loss. See queue.h for what is dropped first.
void *event_queue_add(struct event_queue *queue, enum event_kind kind, size_t size);
// Also fills in the time, which marks out the gap if the switch is dropped.
struct switch_event *event_queue_add_switch(struct event_queue *queue, int64_t time_ns);
// For a source that slows its writers down while the queue is congested.
void *event_queue_keep(struct event_queue *queue, enum event_kind kind, size_t size);
bool event_queue_is_congested(const struct event_queue *queue);
// For a source that can let one sample stand for several: for how many, so that the queue does not
// fill up. It is 1 unless the queue is congested.
uint32_t event_queue_stride(const struct event_queue *queue);

enum {
    MOST_WATCHED_RETURNS = 4 // as many as a CPU has breakpoints
};

// Asks for an EVENT_KERNEL_CLUE at a thread's next return from a page fault, and from a system
// call to each of some addresses. It replaces the thread's last watch.
struct kernel_watch {
    uint32_t tid;
    uint64_t returns[MOST_WATCHED_RETURNS];
    size_t return_count;
};

struct source {
    // Moves what is ready into the queue, in any order. It never blocks or does slow work.
    void (*drain)(struct source *source, struct event_queue *queue);
    void (*destroy)(struct source *source);
    int64_t longest_wait_ns; // between two drains
    int wake_fd;             // readable when it wants a drain before that; or -1
    // Stops or restarts sampling, while threads and maps are still followed. Any thread may call
    // it. May be NULL.
    void (*set_dormant)(struct source *source, bool dormant);
    // For the tracker's thread alone. Both are NULL where samples see the kernel themselves.
    void (*watch)(struct source *source, const struct kernel_watch *watch);
    void (*unwatch)(struct source *source, uint32_t tid);
};
