// Threads. They, and their locks, are those of pthreads, which every port has.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Starts a named thread that takes no asynchronous signal, but does take its own faults, which
// os/mapped_file.h relies on. Every thread starts here. Fails with `errno` set.
bool thread_try_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread);
// The same, but it ends the process if it cannot.
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

// How many threads of this process can run at once.
size_t thread_usable_cores(void);

// Asks for time slices of `slice_ns`. The share of the CPU stays the same, but a thread with short
// slices runs sooner after it wakes. Linux before 6.12 ignores it.
void thread_ask_for_short_waits(int64_t slice_ns);

// A condition variable whose deadlines are on the clock of monotonic_ns.
void condition_init(pthread_cond_t *condition);
// False once the deadline has passed.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);
