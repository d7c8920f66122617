// Brings the threads of a process that was already running into a recording.
#pragma once

#include "capture/attach.h"
#include "record/tracker.h"

// For a tracker whose thread has not started. The threads count from `since_ns`.
void tracker_take_attached(struct tracker *tracker, const struct attached_threads *found,
                           int64_t since_ns);
