// Deadlocks: cycles among threads or tasks, each of which waits for one other.
#pragma once

#include "base/hash.h"
#include "runtimes/tasks.h"

// Takes the next cycle out of `awaited`, which maps a waiter to what it waits for. Start with
// `*position` at 0. The members come in the order in which they wait, the lowest first.
bool cycle_take(struct u64_map *awaited, size_t *position, u64_vec *members);

// Tasks are read one by one while they go on, so busy ones can seem to form a cycle. A true one is
// the same every time.
bool cycle_of_tasks_holds(struct task_source *source, const u64_vec *members);
