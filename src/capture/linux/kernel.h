// The settings of the running kernel that bear on sampling.
#pragma once

#include "base/memory.h"

// The time between the scheduler's ticks.
int64_t kernel_tick_ns(void);
// A number in /proc/sys/kernel, such as "yama/ptrace_scope".
bool kernel_setting(const char *name, int64_t *value);
