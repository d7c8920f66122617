// The feature that drives the live half of every language runtime (runtimes/live.h). It measures
// nothing itself: it tells the runtimes of modules and traces, and passes on what they learn.
#pragma once

#include "record/feature.h"
#include "runtimes/tasks.h"

// `ranks` is the feature of features/ranks.h, and must last as long as this one.
struct feature *runtimes_feature_create(struct feature *ranks);

// NULL for a process whose runtimes have no tasks. It is for use at once, on the tracker's thread.
struct task_source *runtimes_feature_tasks(struct feature *feature, struct process *process);
