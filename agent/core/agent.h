// The core of the library that runs inside profiled programs: the link to the recorder, the ring,
// and stack copies. All of it is async-signal-safe, keeps `errno`, allocates nothing, is no
// cancellation point and needs under 1 KiB of stack.
#pragma once

#include "protocol/agent.h"

#include <stddef.h>
#include <ucontext.h>

#define AGENT_EXPORT __attribute__((visibility("default")))
// A library that is opened late draws on a small reserve for these, so keep them few.
#define AGENT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

// Joins a recorder unless the process has one: the one at `address`, or with NULL whichever is
// recording this process. Loading the agent does this once; call it again to find a recorder that
// attached later. Returns 1 when the process is being recorded.
AGENT_EXPORT int auger_agent_join(const char *address);

// NULL when the process is not being recorded. A forked child joins in its first call. The memory
// stays mapped for ever.
struct agent_shared *agent_link(void);
// Changes whenever the process joins a recorder, so also after a fork. Whatever was told to the
// recorder under another value, such as a name, has to be told again.
uint32_t agent_epoch(void);
// That value, or 0 when the process is not being recorded.
uint32_t agent_recording(void);
uint32_t agent_thread_id(void);
// False when the recorder is outside this process's pid namespace.
bool agent_shares_pids(void);
// False when the recorder is known to be dead or stopped. It takes several system calls.
bool agent_recorder_runs(void);

// Sends a request, with a descriptor unless `fd` is -1. Returns the size of the reply, or -1.
long agent_ask(const struct agent_request *request, size_t size, int fd, void *reply, size_t room);

enum agent_patience {
    AGENT_DROP, // when the ring is full
    AGENT_WAIT  // for as long as the recorder makes progress
};

// Starts zeroed.
struct agent_wait {
    uint64_t heartbeat;
    uint32_t naps, silent_naps;
};

// Sleeps a moment for the recorder to catch up. False once waiting is of no use.
bool agent_nap(struct agent_shared *shared, struct agent_wait *wait);

// Room for a payload and any text, stamped with the time and the thread. NULL when there is no
// recorder, or no room, which is counted. Finish it soon, with agent_commit.
void *agent_reserve(enum agent_record_kind kind, size_t size, enum agent_patience patience);
void agent_commit(void *payload);
// Cuts a reserved record down to `size` bytes of payload.
void agent_shorten(void *payload, size_t size);

// These write a whole record, and return false when it was dropped. `text` may be NULL.
bool agent_write(enum agent_record_kind kind, const void *payload, size_t size, const char *text,
                 enum agent_patience patience);
// With the stack that a signal interrupted, or the caller's when `context` is NULL. The recorder
// leaves out the agent's own frames.
bool agent_write_stack(enum agent_record_kind kind, const void *payload, size_t size,
                       const ucontext_t *context, enum agent_patience patience);

// The top of the main thread's stack if `sp` lies in that, else 0.
uint64_t agent_main_stack_top(uint64_t sp);

// Makes the agent report its executable mappings from now on, as if the recorder knew none.
void agent_forget_maps(void);
// After that, reports any that are new, if a library was loaded or `ip` is in none of them.
void agent_report_maps(uint64_t ip);

// Whether the 8 bytes at `address` can be read at this moment. It takes one system call.
bool agent_can_read(uint64_t address);

// As mmap, for reading and writing. NULL on failure.
void *agent_map(void *at, size_t size, int flags, int fd);
// Zeroed memory, which a forked child sees zeroed again.
void *agent_map_private(size_t size);
void agent_unmap(void *memory, size_t size);
struct agent_span {
    uint64_t start, limit;
};
// The lowest of the agent's anonymous mappings that overlaps `span`, or an empty one at its limit.
struct agent_span agent_first_mapping_in(struct agent_span span);
// For a program that has asked for all future memory to be locked.
void agent_unlock_later_mappings(void);

// Gives each line of a file to `take`, cut to the size of `room`. False when it cannot be opened.
typedef void agent_line_taker(const char *line, void *context);
bool agent_read_lines(const char *path, char *room, size_t size, agent_line_taker *take,
                      void *context);
// Also skips the separator that follows.
uint64_t agent_take_number(const char **text, unsigned base);

bool agent_has_glibc(void);
// Its value, or NULL.
char *agent_variable(char *const *environment, const char *name);
// Whether LD_PRELOAD holds that text.
bool agent_preloads(char *const *environment, const char *library);

// Tells the recorder why something will be missing from now on.
void agent_report_withdrawal(enum withdrawal_cause cause);
// Also leaves the recording for good, with all children that are forked later.
void agent_withdraw(enum withdrawal_cause cause);

enum {
    AGENT_CALL_NUMBERS = 512
};
// From now on, that system call fails in the agent without being made.
void agent_forbid_call(int number);
// Waits for other threads to end the calls that they have begun.
void agent_await_calls(void);

// For the agent's constructor.
void agent_link_init(char **environment);
void agent_stack_init(void);
// After a withdrawal, while there is no other thread.
void agent_release_ring(void);
