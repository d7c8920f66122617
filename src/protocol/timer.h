// The timer engine's part of the agent's protocol: the payloads by which a process reports what
// perf events would otherwise tell. capture/event.h has the events that they become.
#pragma once

#include <stdint.h>

// Memory became executable. The path of its file follows.
struct agent_map {
    uint64_t start, limit, file_offset, inode;
    uint32_t device_major, device_minor;
};

// A new thread leaves `parent_pid` 0.
struct agent_fork {
    uint32_t parent_pid, parent_tid;
};

// A thread's name. After an exec, `parent_pid` is set if the recorder knows pids by the same
// numbers.
struct agent_name {
    _Alignas(8) char name[16];
    uint32_t parent_pid;
};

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

// A process is about to run another program, or a spawned one has begun to. The program follows.
struct launch {
    int64_t since_ns; // from before the exec
    uint32_t pid;
    uint32_t keeps_agent; // its environment will load the agent
};
