#include "capture/windows/outbox.h"

#include "os/clock.h"

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

void outbox_post(struct outbox *outbox, struct event *event, size_t size)
{
    event->size = (uint32_t)size;
    AcquireSRWLockExclusive(&outbox->lock);
    // Under the lock, so that no drain can vouch for a time whose events are still to come.
    event->time_ns = monotonic_ns();
    buffer_add(&outbox->filling, event, size);
    vec_resize(&outbox->filling, padded(outbox->filling.len));
    ReleaseSRWLockExclusive(&outbox->lock);
}

void outbox_drain(struct outbox *outbox, struct event_queue *queue)
{
    AcquireSRWLockExclusive(&outbox->lock);
    buffer full = outbox->filling;
    outbox->filling = outbox->draining;
    ReleaseSRWLockExclusive(&outbox->lock);
    for (size_t at = 0; at < full.len;) {
        const struct event *event = (const struct event *)(full.items + at);
        void *room = event_queue_add(queue, event->kind, event->size);
        if (room)
            memcpy(room, event, event->size);
        at += padded(event->size);
    }
    full.len = 0;
    outbox->draining = full;
}

void outbox_deinit(struct outbox *outbox)
{
    vec_free(&outbox->filling);
    vec_free(&outbox->draining);
}
