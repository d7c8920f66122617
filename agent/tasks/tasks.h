// What the agent's files for tasks share; protocol/tasks.h has the whole picture. All of it runs on
// the program's threads, inside the runtime. None of it waits, takes a lock or changes errno.
#pragma once

#include "core/agent.h"
#include "protocol/tasks.h"

// Hooks the runtime's tasks, and tells the recorder. Call it again for each recording. With
// `is_running`, the runtime has started, and the caller is one of its tasks. Returns 1 when tasks
// will have spawners.
AGENT_EXPORT int auger_agent_tasks(int is_running);

// Each task's spawner, in task_table.c. A forked child starts with none.

bool task_table_init(void);
void task_table_set(const void *task, uint32_t spawner);
uint32_t task_table_get(const void *task);

// The numbering of stacks, in spawners.c.

// What a frame pointer points to.
struct frame_record {
    const struct frame_record *caller;
    uint64_t return_address;
};

struct spawn {
    const struct frame_record *frame; // the hook's
    uint64_t top;                     // of the stack; 0 when unknown
    bool is_on_main_stack;
    uint32_t parent; // the spawner of the creating task
    uint64_t kind;   // equal for tasks that run the same code
    uint64_t file;
    int32_t line;
};

// The agent's epoch, which is quicker to read here. It is 0 from the first new stack after the
// recording has ended.
extern _Atomic uint32_t spawners_epoch __attribute__((visibility("hidden")));

bool spawners_init(void);
// The number of the caller's stack.
uint32_t spawners_number(const struct spawn *spawn, uint32_t epoch);
