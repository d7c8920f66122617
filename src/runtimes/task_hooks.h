// A runtime with tasks of its own, as the agent hooks it to learn their spawners. The agent's half
// is agent/tasks, and protocol/tasks.h draws the whole.
#pragma once

struct task_hooks {
    const char *title;   // for people
    const char *program; // a command that holds this word may start it
    const char *entry;   // the file name of the library that loads the agent into it
    const char *library; // how the name of the file that holds the rest begins

    // As in `enum task_symbol`.
    const char *create, *start, *current, *stack_bounds, *file, *line, *on_collect, *collect;
    // A thread looks for its next task on the stack of the last one, even when that has ended.
    const char *finish, *find_next;
};

// The agent has code for one such runtime.
const struct task_hooks *runtimes_task_hooks(void);
