// The thread that empties every source into the queue. It does nothing else, so that no ring
// overflows while slow work is done. A standby thread drains in its place when it is late.
#pragma once

#include "base/vec.h"
#include "capture/queue.h"

typedef VEC(struct source *) source_vec;

struct drainer;

// The sources and the queue must outlive it.
struct drainer *drainer_start(const source_vec *sources, struct event_queue *queue);
// Drains once more, closes the queue, and frees the drainer.
void drainer_stop(struct drainer *drainer);
