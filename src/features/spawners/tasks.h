// Links each stack of a runtime's task to the stack that created the task, which the agent reports
// (protocol/tasks.h). Without the agent it only counts them.
#pragma once

#include "base/vec.h"
#include "record/feature.h"
#include "record/options.h"

// Appends to `settings` what loads the agent into the runtime, if the command is to have that.
struct feature *task_spawners_create(struct tracker *tracker, const struct record_options *options,
                                     string_vec *settings);
