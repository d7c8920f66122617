// Reads the tasks of a running Julia from outside.
#pragma once

#include "runtimes/julia/objects.h"
#include "runtimes/tasks.h"

// The reader and the runtime's library must outlive it. `memory` is by the process's own id.
// `guard_address` is that of pointer_guard_symbol, where the architecture has one.
struct task_source *julia_tasks_create(struct julia_reader *reader, const struct module *runtime,
                                       struct process_memory memory, uint64_t guard_address);
void julia_tasks_destroy(struct task_source *source);
