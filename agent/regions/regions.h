// Regions, marks, counters and pauses, inside the program.
#pragma once

#include "core/agent.h"
#include "protocol/regions.h"

// For auger.h and the Julia package, which find them by name. They must keep working for ever.
// Each does nothing while the process is not being recorded.
AGENT_EXPORT void auger_agent_pause(void);
AGENT_EXPORT void auger_agent_resume(void);
AGENT_EXPORT void auger_agent_region_begin(const char *name);
AGENT_EXPORT void auger_agent_region_end(void);
AGENT_EXPORT void auger_agent_phase_begin(const char *name);
AGENT_EXPORT void auger_agent_phase_end(void);
AGENT_EXPORT void auger_agent_mark(const char *name);
AGENT_EXPORT void auger_agent_counter(const char *name, double value);
// A region of the calling thread that need not nest, and that any thread may end.
AGENT_EXPORT void auger_agent_overlapped_begin(const char *name, uint64_t id);
AGENT_EXPORT void auger_agent_overlapped_end(uint64_t id);
// A region of a task or coroutine with a stack of its own. It labels the samples that are taken
// on that stack, so it follows the task through yields and from thread to thread.
AGENT_EXPORT void auger_agent_task_begin(const char *name, uint64_t stack_low, uint64_t stack_high);
AGENT_EXPORT void auger_agent_task_end(uint64_t stack_low);

// As iJIT_NotifyEvent.
AGENT_EXPORT unsigned auger_agent_jit_event(unsigned event, const void *data);

void regions_detach(void);
// Writes an entry of any kind. `text` is NULL for a kind that has no name.
void regions_log(enum log_kind kind, const char *text, uint64_t first, uint64_t second);
void regions_log_counter(enum log_kind kind, const char *text, double value);

// Makes a span's key from several ids: start from one of these, and add each.
enum span_family {
    SPAN_OVERLAPPED = 1,
    SPAN_PHASE,
    SPAN_ITT_TASK,
    SPAN_ITT_REGION,
    SPAN_ITT_EVENT,
    SPAN_ITT_FRAME
};

static inline uint64_t span_key(uint64_t key, uint64_t id)
{
    key = (key * 0x9e3779b97f4a7c15 + id) * 0xd6e8feb86659fd93;
    return key ^ key >> 32;
}

// A text that is stored once for each `use`, and lasts as long as the process.
struct name {
    _Atomic uint32_t told_epoch; // of the recording that knows it
    uint32_t use;
    const char *text;
    _Atomic(void *) object; // whatever its user hangs on it
};

enum {
    NAME_PLAIN = 0
};

// None of these blocks or fails: once the table is full, new texts share one name.
struct name *name_intern(const char *text, size_t length, uint32_t use);
// Its id in the logs, which the recorder is told first if need be.
uint32_t name_logged_id(const char *text, uint32_t epoch);
uint32_t name_id(const struct name *name);
// NULL for an id that no name has.
struct name *name_with_id(uint32_t id);
// Zeroed memory that is never freed, or NULL.
void *names_allocate(size_t size);

// Adds to the calling thread's log. `epoch` is that of agent_recording.
void region_log_add(uint32_t epoch, enum log_kind kind, uint32_t name, uint64_t first,
                    uint64_t second);
// The thread's next entry will not be stamped before any record that it has written to the ring.
void region_log_keep_order(void);
