// What the agent's heap files share. All of it runs on the program's threads, inside its
// allocator, so none of it may allocate or change errno.
#pragma once

#include "core/agent.h"
#include "protocol/heap.h"

// Sampling, in sampler.c.

// Stubs count a thread's bytes down, and call a handler when the count would reach 0.
struct heap_thread {
    uint64_t countdown, object_countdown; // for native blocks, and for a collector's objects
    uint64_t random;
    bool inside;                    // an allocator is running, so any call to another is part of it
    bool counting, object_counting; // the countdown was drawn, and does not merely start at 0
};

extern AGENT_THREAD_LOCAL struct heap_thread heap_thread;
extern uint64_t heap_interval;

#define HANDLER_PARAMETERS \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, const struct heap_hook *hook
#define CALL_ORIGINAL()                                                                           \
    ((uint64_t(*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t))hook->stub.original)(a, b, c, \
                                                                                         d, e)

uint64_t heap_on_allocate(HANDLER_PARAMETERS);
uint64_t heap_on_free(HANDLER_PARAMETERS);
// Has a sanitizer report its allocations. See heap_plan.
bool heap_watch_sanitizer(uint64_t installer);
// Takes `size` off a countdown. True when the allocation is to be sampled.
bool heap_count(uint64_t *countdown, bool *counting, uint64_t size);
// Sends a sample with the caller's stack. Returns its id, or 0 when it was not sent.
uint64_t heap_send(uint64_t address, uint64_t size, uint64_t tested_size, uint64_t flags);
// An id of 0 is ignored.
void heap_send_free(uint64_t id);
uint64_t heap_last_id(void);

// Waits while the recorder looks at the process's memory for the last time. In ending.c.
void heap_await_last_look(void);

// The sampled blocks that are live, in blocks.c. A forked child starts with none.

extern uint8_t *heap_filter;

static inline uint32_t heap_filter_index(uint64_t address)
{
    return (address >> HEAP_FILTER_SHIFT) % HEAP_FILTER_SIZE;
}

bool heap_blocks_init(void);
// Returns the id that is no longer tracked, or 0: an earlier block's at that address, or `id`
// itself when memory has run out.
uint64_t heap_blocks_add(uint64_t address, uint64_t id);
// The block's id, or 0.
uint64_t heap_blocks_take(uint64_t address);

// Patching, in hooks.c.

// For the agent's constructor.
void heap_start(char **environment);

// Starts or stops sampling a garbage collector's objects, in a process that loaded the agent late.
// The recorder must have been given --heap. Other threads may be running. Returns 1 when objects
// are being sampled.
AGENT_EXPORT int auger_agent_heap(int wanted);

// A shorter way into the stubs, in imports.c.

void heap_imports_note(const struct entry_patch *patch);
void heap_imports_bind(void);
// Reports the frees of sampled blocks by the one library that lies there. For a process in which
// `free` itself cannot be patched, since other threads may be in it.
bool heap_imports_watch_free(uint64_t start, uint64_t limit);
// The size of a block that this library got from malloc; 0 when unknown.
uint64_t heap_imports_block_size(uint64_t block);
