// What every capture source produces, and the recorder consumes in order of time.
#pragma once

#include "arch/arch.h"
#include "base/memory.h"
#include "protocol/timer.h"

enum event_kind {
    EVENT_SAMPLE,         // struct sample_event
    EVENT_KERNEL_CLUE,    // struct kernel_clue_event
    EVENT_COUNTER_SAMPLE, // struct counter_event
    EVENT_UNSAMPLED,      // struct unsampled_event
    EVENT_MAP,            // struct map_event
    EVENT_FORK,           // struct fork_event
    EVENT_EXEC,           // struct name_event
    EVENT_THREAD_NAME,    // struct name_event
    EVENT_THREAD_EXIT,    // struct event
    EVENT_LATE_START,     // struct late_start_event
    EVENT_SWITCH,         // struct switch_event
    EVENT_LOST,           // struct lost_event
    EVENT_RATE,           // struct rate_event
    EVENT_AGENT_LOST,     // struct agent_lost_event
    EVENT_CPU_REPORT,     // struct cpu_report_event
    EVENT_LAUNCH,         // struct launch_event
    EVENT_TASK_HOOKS,     // these hold the payloads of protocol/tasks.h
    EVENT_SPAWNER,
    EVENT_HEAP_START, // these hold the payloads of protocol/heap.h
    EVENT_HEAP_STUB,
    EVENT_HEAP_PROBLEM,
    EVENT_HEAP_ALLOCATION,
    EVENT_HEAP_TYPE,
    EVENT_HEAP_COLLECTION,
    EVENT_HEAP_ENDING,
    EVENT_HEAP_FREE,
    EVENT_REGION_LOG, // these hold the payloads of protocol/regions.h
    EVENT_REGION_NAME,
    EVENT_REGION_GAP,
    EVENT_THREAD_TITLE,
    EVENT_PAUSE,
    EVENT_JIT,
    EVENT_WITHDRAWAL, // holds the struct withdrawal of protocol/agent.h
    EVENT_KIND_COUNT
};

// The first member of every event.
struct event {
    uint32_t kind;
    uint32_t size;   // of the whole event, with any trailing bytes
    int64_t time_ns; // CLOCK_MONOTONIC
    uint32_t pid, tid;
};

// A thread's state at one moment. The last member of any event that is to be unwound.
struct snapshot {
    struct registers registers;
    uint32_t stack_size; // bytes copied from the stack pointer up; they follow this struct
};

static inline const uint8_t *snapshot_stack(const struct snapshot *snapshot)
{
    return (const uint8_t *)(snapshot + 1);
}

struct sample_event {
    struct event event;
    int64_t cpu_ns; // the CPU time that it stands for
    bool in_kernel; // the snapshot is then where the thread entered the kernel
    struct snapshot snapshot;
};

// A sample of one of the engine's counters (counters.h).
struct counter_event {
    struct event event;
    uint32_t counter;
    bool in_kernel;
    int64_t amount; // the occurrences that it stands for
    // Where the thread was when its stack was copied, if the snapshot has the address of the event
    // itself; else 0.
    uint64_t interrupted_pc;
    struct snapshot snapshot;
};

// CPU time that a thread is known to have used by now, and that no sample stands for.
struct unsampled_event {
    struct event event;
    int64_t cpu_ns;
};

enum kernel_clue {
    CLUE_FAULT_COUNTED, // the last of the engine's `faults_per_clue` page faults
    CLUE_FAULT_WATCHED, // these two answer a `struct kernel_watch`
    CLUE_RETURN_WATCHED,
};

// Where a thread entered or left the kernel. It stands for no time by itself.
struct kernel_clue_event {
    struct event event;
    uint32_t clue;
    struct snapshot snapshot;
};

// Memory became executable.
struct map_event {
    struct event event;
    uint64_t start, limit, file_offset, inode;
    uint32_t device_major, device_minor;
    char path[]; // "" for anonymous memory
};

// A new thread, or a new process when `parent_pid` differs from its pid.
struct fork_event {
    struct event event;
    uint32_t parent_pid, parent_tid;
};

struct name_event {
    struct event event;
    char name[16];
    uint32_t parent_pid; // for an exec whose fork may not have been reported; else 0
};

// A thread is followed from now on. Nothing was reported since its fork, not even an exec.
struct late_start_event {
    struct event event;
    char name[16];
    int64_t cpu_ns;   // used so far
    bool is_followed; // false when the limits leave no room for it
};

enum switch_direction {
    SWITCH_IN,
    SWITCH_OUT_BLOCKED,
    SWITCH_OUT_PREEMPTED
};

struct switch_event {
    struct event event;
    uint32_t direction, cpu;
};

struct lost_event {
    struct event event;
    uint64_t count;    // at least
    int64_t until_ns;  // the end of the gap, if the event stands at its start
    bool only_samples; // so the threads and their memory maps are still known
};

// The rate was lowered, or is back. Its pid is 0.
struct rate_event {
    struct event event;
    uint32_t periods; // that a thread may now run on one CPU without a sample; 1 at the full rate
};

// Records that a process's agent could not deliver. Its pid is 0.
struct agent_lost_event {
    struct event event;
    uint64_t count;
    uint32_t record_kind; // an agent_record_kind; RECORD_KIND_COUNT for damaged ones
};

struct cpu_report_event {
    struct event event;
    struct cpu_report report;
};

struct launch_event {
    struct event event;
    struct launch launch;
    char program[]; // as it was given to exec; "" when the exec has failed
};

// What an event of this type has after its `struct event`.
#define EVENT_PAYLOAD_SIZE(type) (sizeof(type) - sizeof(struct event))

// The agent's payloads are copied into these events as they are.
_Static_assert(EVENT_PAYLOAD_SIZE(struct map_event) == sizeof(struct agent_map) &&
                   EVENT_PAYLOAD_SIZE(struct fork_event) == sizeof(struct agent_fork) &&
                   EVENT_PAYLOAD_SIZE(struct name_event) == sizeof(struct agent_name),
               "an event must match its payload in protocol/timer.h");
