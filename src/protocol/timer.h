// The timer engine's part of the agent's protocol. Its other records have the layout of the events
// that the perf engine makes.
#pragma once

#include "capture/event.h"

enum cpu_scope {
    CPU_OF_THREAD, // used since the thread's last report, in code that is not known
    // These count all that the process has used, in all its threads and images.
    CPU_OF_STARTING_PROCESS,
    CPU_OF_ENDING_PROCESS
};

struct cpu_report {
    int64_t cpu_ns;
    uint64_t scope;
};

struct cpu_report_event {
    struct event event;
    struct cpu_report report;
};

// A process is about to run another program, or a spawned one has begun to.
struct launch {
    int64_t since_ns; // from before the exec
    uint32_t pid;
    uint32_t keeps_agent; // its environment will load the agent
};

struct launch_event {
    struct event event;
    struct launch launch;
    char program[]; // as it was given to exec; "" when the exec has failed
};

// What an event of this type has after its `struct event`.
#define EVENT_PAYLOAD_SIZE(type) (sizeof(type) - sizeof(struct event))
