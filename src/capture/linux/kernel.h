// The settings and costs of the running kernel that bear on sampling.
#pragma once

#include "base/memory.h"

// The time between the scheduler's ticks.
int64_t kernel_tick_ns(void);
// A number in /proc/sys/kernel, such as "yama/ptrace_scope".
bool kernel_setting(const char *name, int64_t *value);

// The CPU time of a fault on a fresh page of the ordinary size. It takes a millisecond to measure.
int64_t kernel_page_fault_ns(void);
// As `system_call_rank` in struct engine.
int kernel_system_call_rank(long number);

// How many threads of the whole system run or wait for a CPU. 0 when unknown.
int64_t kernel_running_threads(void);
// The scheduler's share for that thread, in shares of the calling one. 0 when it has ended.
double kernel_share_against_own(uint32_t tid);
