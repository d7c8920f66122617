// What the agent, inside a profiled process, and the recorder agree on. Both come from one build.
//
// The recorder listens on an abstract Unix socket, which leaves no file behind. A process connects,
// sends one request, reads the reply and closes, so it holds no descriptor. The reply to
// REQUEST_JOIN carries a `struct agent_shared` for that process image alone.
#pragma once

#include "arch/arch.h"

#include <stdatomic.h>
#include <stdbool.h>

#define AGENT_FILE_NAME "libauger-agent.so"
// Holds the socket's name. Without it, the agent tries the name below for its own pid, and then
// for each of its ancestors.
#define AGENT_VARIABLE "AUGER_AGENT"
// Holds how many seccomp filters are known to spare the agent, with leading zeros to leave room.
#define AGENT_FILTERS_VARIABLE "AUGER_SECCOMP_FILTERS"
#define AGENT_ATTACH_PREFIX "auger/pid/"

enum {
    AGENT_PROTOCOL_VERSION = 1,
    AGENT_MAX_ADDRESS = 64,
    AGENT_MAX_MESSAGE = 96 << 10,
    AGENT_MAX_STACK = 512 << 10,
    AGENT_MAX_TEXT = 64 << 10,
    AGENT_MAX_RECORD = AGENT_MAX_STACK + 4096,
    AGENT_RING_BYTES = 4 << 20,
    AGENT_RING_SLOTS = 1 << 15,
    AGENT_STACK_HINTS = 1 << 12,
    AGENT_PAGE = ARCH_SMALLEST_PAGE, // the unit of stack hints
};

enum agent_request_kind {
    REQUEST_JOIN,
    REQUEST_HEAP_PLAN,
    REQUEST_TASK_PLAN,
    REQUEST_REGION_LOG,
    REQUEST_WAKE, // answered once `paused` is clear and every source samples again
    REQUEST_KIND_COUNT
};

// The start of every request.
struct agent_request {
    uint32_t version, kind;
};

// Each has a row in capture/agent/records.c, which says what event it becomes.
enum agent_record_kind {
    RECORD_SAMPLE, // struct agent_sample, with a stack
    // The timer engine's: see protocol/timer.h.
    RECORD_EXEC,         // struct agent_name
    RECORD_FORK,         // struct agent_fork
    RECORD_THREAD_START, // struct agent_fork
    RECORD_THREAD_NAME,  // struct agent_name
    RECORD_THREAD_EXIT,  // nothing
    RECORD_MAP,          // struct agent_map, with text
    RECORD_CPU,          // struct cpu_report
    RECORD_LAUNCH,       // struct launch, with text

    RECORD_TASK_HOOKS, // struct task_hooks_start
    RECORD_SPAWNER,    // struct task_spawner, with a stack

    RECORD_HEAP_START,      // struct heap_start
    RECORD_HEAP_STUB,       // struct heap_stub_origin
    RECORD_HEAP_PROBLEM,    // only text
    RECORD_HEAP_ALLOCATION, // struct heap_allocation, with a stack
    RECORD_HEAP_TYPE,       // struct heap_type, with text
    RECORD_HEAP_COLLECTION, // struct heap_collection
    RECORD_HEAP_ENDING,     // nothing: the process waits for `last_looks` to change
    RECORD_HEAP_FREE,       // struct heap_free
    RECORD_REGION_LOG,      // struct region_log_start
    RECORD_REGION_NAME,     // struct region_name_id, with text
    RECORD_REGION_GAP,      // nothing: the thread dropped entries of its log
    RECORD_THREAD_TITLE,    // only text
    RECORD_PAUSE,           // struct pause_change
    RECORD_JIT,             // struct jit_notice
    RECORD_WITHDRAWAL,      // struct withdrawal
    RECORD_KIND_COUNT
};

// A payload follows, whose size is a multiple of 8. After that, by kind, comes nothing, or text,
// or `struct registers` and the bytes of the stack.
struct agent_record {
    uint32_t size; // of all that, without padding
    uint32_t kind;
    int64_t time_ns; // CLOCK_MONOTONIC; rises with the order of the ring
    uint64_t mark;   // its place in the ring
    uint32_t tid;
};

struct agent_sample {
    int64_t cpu_ns;
    uint64_t in_kernel;
};

// Why the agent stops its work in a process, where it could do harm.
enum withdrawal_cause {
    WITHDRAWAL_OTHER_LIBC,
    WITHDRAWAL_VALGRIND,
    WITHDRAWAL_SECCOMP,
    WITHDRAWAL_SIGURG, // only the timer engine stops
    WITHDRAWAL_CAUSE_COUNT
};

struct withdrawal {
    uint64_t cause;
};

// What the recorder asks of every process.
struct agent_settings {
    int64_t timer_period_ns; // 0 unless the timer engine is in use
    int64_t tick_ns;         // the kernel's
    uint64_t heap_interval;  // mean bytes between samples; 0 for no heap profile
    // System calls for which a filter that the recorder lives under would kill the process.
    uint16_t fatal_call_count, fatal_calls[7];
};

// A place in the ring: a count of records and a count of bytes, which both wrap around.
static inline uint64_t ring_mark(uint32_t sequence, uint32_t position)
{
    return (uint64_t)sequence << 32 | position;
}

static inline uint32_t mark_sequence(uint64_t mark)
{
    return (uint32_t)(mark >> 32);
}

static inline uint32_t mark_position(uint64_t mark)
{
    return (uint32_t)mark;
}

// The memory that one process shares with the recorder. Any of its threads writes records, even
// from a signal handler, and one thread of the recorder reads them. Nobody takes a lock.
//
//                  tail                             head
//                   v                                v
//     slots   ... | 7: done  | 8: not yet | 9: done  |  ...       by sequence
//                   |                       |
//                   v                       v
//     bytes   ... | record 7 | record 8   | record 9 |  ...       by position
//
//     a record:   | struct agent_record | payload | text, or registers and stack |
//
// A writer claims the next slot and some bytes by moving `head` with a compare-and-swap. It fills
// the bytes, and then stores ring_mark(sequence + 1, position) in the slot, which means "done".
// Each slot says where its own record is, so a writer that never finishes hides nothing after it.
// The recorder copies records out and moves `tail`. It trusts nothing that it reads here.
struct agent_shared {
    struct agent_settings settings;
    _Atomic uint32_t closed;     // the recording is over
    _Atomic uint32_t paused;     // samples would be thrown away
    _Atomic uint32_t congested;  // the recorder asks patient writers to wait
    _Atomic int64_t resumed_ns;  // when the process last asked to resume
    _Atomic uint32_t last_looks; // how many RECORD_HEAP_ENDINGs the recorder has dealt with

    _Alignas(64) _Atomic uint64_t tail; // everything before it may be overwritten
    _Atomic uint64_t heartbeat;         // changes with each drain

    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t dropped[RECORD_KIND_COUNT];

    // Where stacks end, as learnt by the unwinder: see stack_hint().
    _Alignas(ARCH_LARGEST_PAGE) _Atomic uint64_t stack_hints[AGENT_STACK_HINTS];
    _Atomic uint64_t slots[AGENT_RING_SLOTS];
    // A record that starts near the end runs on into the spare bytes, and never wraps.
    uint8_t bytes[AGENT_RING_BYTES + AGENT_MAX_RECORD];
};

// The agent cannot tell where a coroutine's stack ends, so the recorder tells it, to keep copies
// short. A hint says that a stack which covers `sp` ends within `pages` pages of the start of its
// page.
static inline uint64_t stack_hint(uint64_t sp, uint32_t pages)
{
    return (sp & -(uint64_t)AGENT_PAGE) | pages;
}

// 0 when the hint is about another page.
static inline uint32_t stack_hint_pages(uint64_t hint, uint64_t sp)
{
    return (hint ^ sp) < AGENT_PAGE ? hint % AGENT_PAGE : 0;
}

static inline uint32_t stack_hint_index(uint64_t sp)
{
    return (uint32_t)(sp / AGENT_PAGE * 0x9e3779b97f4a7c15 >> 40) % AGENT_STACK_HINTS;
}
