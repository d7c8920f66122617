// The feature that measures a runtime's tasks under --wall: each one's time, running or parked;
// the code that keeps a garbage collection waiting; and deadlocks.
#pragma once

#include "record/feature.h"
#include "runtimes/runtimes.h"
#include "runtimes/tasks.h"

// `runtimes` is the feature of features/runtimes.h.
struct feature *tasks_feature_create(struct feature *runtimes);

// Why a parked task is not running.
struct wait_cause parked_task_cause(const struct task_reading *reading, enum task_queue queue);
// Posts the warning, if the source has an obstacle. Returns whether it has.
bool tasks_warn_if_unreadable(struct tracker *tracker, const struct task_source *source);
