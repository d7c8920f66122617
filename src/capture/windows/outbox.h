// Holds the sampler's events until the draining thread comes for them.
#pragma once

#include "base/buffer.h"
#include "capture/source.h"
#include "os/windows/win32.h"

// `{0}` is an empty one.
struct outbox {
    SRWLOCK lock;
    buffer filling, draining;
};

// Copies an event, and gives it its time. `size` includes what trails it.
void outbox_post(struct outbox *outbox, struct event *event, size_t size);
void outbox_drain(struct outbox *outbox, struct event_queue *queue);
void outbox_deinit(struct outbox *outbox);
