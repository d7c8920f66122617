#pragma once

#include <pthread.h>
#include <stdint.h>

// Starts a named thread that takes no asynchronous signal. Ends the process if it cannot.
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

// Asks for turns of `slice_ns` on the CPU. The share stays the same, but a thread with short turns
// runs sooner after it wakes. Kernels before 6.12 ignore it.
void thread_ask_for_short_waits(int64_t slice_ns);
