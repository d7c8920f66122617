// The part of the agent's protocol that carries regions, pauses and announced JIT code.
//
// Regions come far too often for the ring, which all threads share and whose records are copied
// and sorted. So each thread has a log of its own, which the tracker reads in place.
#pragma once

#include "protocol/agent.h"

// Names the agent's file, for auger.h.
#define AGENT_LIBRARY_VARIABLE "AUGER_LIBRARY"
#define AGENT_JIT_FILE_NAME "libauger-jit.so"

enum {
    LOG_WORDS = 1 << 20,
    LOG_KIND_BITS = 4,
    LOG_NAME_BITS = 20,
    LOG_DELAY_SHIFT = LOG_KIND_BITS + LOG_NAME_BITS,
    LOG_LONGEST_ENTRY = 3,
    REGION_LONGEST_NAME = 255,
    REGION_OTHER_NAME = 0, // the id of every name that found no room
    JIT_MOST_LINES = 1 << 15,
    JIT_LONGEST_TEXT = 4096,
};
#define LOG_LONGEST_DELAY_NS ((INT64_C(1) << (64 - LOG_DELAY_SHIFT)) - 1)

// An entry is one word: its kind, the id of a name, and the nanoseconds since the entry before.
enum log_kind {
    LOG_BEGIN,
    LOG_END,
    LOG_MARK,
    LOG_IDLE, // only lets time pass
    // The rest concern the whole process, and two more words follow. A span is a region that any
    // thread may end, by its key: the first word. Spans with one key nest.
    LOG_OVERLAPPED_BEGIN, // labels the thread that began it
    LOG_PHASE_BEGIN,      // labels every thread
    LOG_TASK_BEGIN,       // labels whichever thread is on the stack between the two words
    LOG_SPAN_END,
    LOG_EVENT_BEGIN, // labels nothing, and is an instant if it is never ended
    LOG_FRAME_BEGIN, // labels nothing, and does not nest
    LOG_FRAME_END,
    LOG_FRAME,       // its start and its end, in nanoseconds before the entry
    LOG_COUNTER_SET, // a double
    LOG_COUNTER_ADD,
    LOG_FIRST_SHARED = LOG_OVERLAPPED_BEGIN
};

// One thread writes. `head` and `tail` count words, and never wrap.
struct region_log {
    _Atomic uint64_t head;
    _Alignas(128) _Atomic uint64_t tail;
    _Atomic uint32_t vacant; // its thread has ended, and another may take it
    _Alignas(ARCH_LARGEST_PAGE) uint64_t words[LOG_WORDS];
};

// REQUEST_REGION_LOG comes with a sealed memory file, and is answered with a 64-bit token. The
// thread then says that it writes there from now on.
struct region_log_start {
    uint64_t token, position;
    int64_t time_ns;
};

// The name follows.
struct region_name_id {
    uint64_t id;
};

enum pause_action {
    PAUSE_STOP,
    PAUSE_RESUME,
    PAUSE_DETACH // a pause that nothing ends
};

struct pause_change {
    uint64_t action;
};

enum jit_action {
    JIT_LOAD,
    JIT_LOAD_INLINE,
    JIT_UPDATE,
    JIT_UNLOAD
};

// `line` holds up to the offset `end`.
struct jit_line_range {
    uint32_t end, line;
};

// The line ranges follow, then the name, a NUL, and the file.
struct jit_notice {
    uint32_t action, id, parent_id, line_count;
    uint64_t start, size;
};
