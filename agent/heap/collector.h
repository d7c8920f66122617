// The hook into a garbage collector, as the rest of the agent sees it. The julia folder implements
// it, and src/runtimes/collector.h is the recorder's half.
#pragma once

#include "heap/heap.h"

// Set while the runtime's own allocation profiler runs, so that the stub passes every object on.
extern bool collector_forwards;

bool collector_is_library(const char *path);
// Its hooks are in place. `start` and `limit` bound the library. With `sees_malloc`, large objects
// are left to the hooks of that.
void collector_found(const struct heap_collector *found, uint64_t start, uint64_t limit,
                     bool sees_malloc);
// False when none was found.
bool collector_enable(bool wanted);
bool collector_is_sampling(void);
bool collector_is_caller(const void *return_address);
// The thread's latest sample is a block that the collector is about to use for an object.
void collector_await_block(uint64_t id, uint64_t address, uint64_t size);
// In a forked child.
void collector_forget_thread(void);

void collector_on_object(HANDLER_PARAMETERS);
void collector_on_start(HANDLER_PARAMETERS, double rate);
void collector_on_stop(HANDLER_PARAMETERS);
uint64_t collector_on_sweep(HANDLER_PARAMETERS);
