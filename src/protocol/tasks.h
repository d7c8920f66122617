// How a sample in a task learns which stack created that task.
//
// The agent patches two functions of the runtime (arch/entry_patch.h). The one that creates a task
// gives the creating stack a number, and sends a copy of it only the first time. The one that
// starts a task writes that number at the top of the task's stack, where each sample's copy has it.
//
//     the creating stack           the agent                     the new task's stack
//
//     main                         fingerprint -> number         | struct task_mark |  top
//     solve         --- create --> task        -> number --+     | 0                |
//     Task                              |                  |     | the runtime's    |
//                                       v                start   |   first frame    |
//                           RECORD_SPAWNER, if new         +---> | ...              |
#pragma once

#include "arch/entry_patch.h"
#include "protocol/agent.h"

enum {
    // Numbers begin at 1. A task that was created unrecorded has 0.
    TASK_SPAWNER_BITS = 20,
    // New stacks came too fast, or the stack could not be read.
    TASK_SPAWNER_REFUSED = (1 << TASK_SPAWNER_BITS) - 1,
    // The mark, and the runtime's first frame, lie within this many bytes of a stack's top.
    TASK_BASE_SIZE = 1024,
};

// What the agent needs of the runtime. src/runtimes/task_hooks.h has their names.
enum task_symbol {
    TASK_CREATE,       // function: (closure, ...) -> task
    TASK_START,        // function: a task's first, which never returns
    TASK_CURRENT,      // function: () -> task
    TASK_STACK_BOUNDS, // function
    TASK_FILE,         // variable: the file of the statement that is being evaluated
    TASK_LINE,         // variable: its line
    TASK_ON_COLLECT,   // function: registers a callback that runs while all threads are stopped
    TASK_COLLECT,      // function
    TASK_SYMBOLS,
    TASK_HOOKS = TASK_START + 1 // so many are patched
};

// Comes with a descriptor of the runtime's library.
struct task_plan_request {
    struct agent_request request;
    uint64_t bias, stubs;
    uint64_t handlers[TASK_HOOKS];
};

// The reply, which is empty when the library cannot be patched.
struct task_plan {
    uint64_t addresses[TASK_SYMBOLS];
    struct entry_patch patches[TASK_HOOKS];
};

struct task_mark {
    uint64_t seal; // task_mark_seal of its own address
    uint64_t spawner;
    int64_t started_ns; // CLOCK_MONOTONIC, up to one tick of the kernel's early
};

static inline uint64_t task_mark_seal(uint64_t address)
{
    return address ^ UINT64_C(0xa06e57a5c0de5ea1);
}

// What follows are the payloads of the agent's records.

struct task_hooks_start {
    struct stub_origin stubs[TASK_HOOKS];
};

// The creating stack follows.
struct task_spawner {
    uint32_t number;
    uint32_t parent; // the spawner of the task that this stack is of, or 0
    uint64_t file;   // the values of TASK_FILE and TASK_LINE
    int64_t line;
};
