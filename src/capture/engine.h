// Chooses and opens the engine that samples CPU time.
#pragma once

#include "record/options.h"
#include "record/recorder.h"

// Opens perf events on `pid`, a child that has yet to exec, or for attaching. Where they fail and
// the choice was left open, it says so and takes the timer engine, which needs no source of its
// own. `options->engine` is then the one in use.
bool engine_open(struct recorder *recorder, struct record_options *options, uint32_t pid,
                 struct error *error);

// The CPU time between two samples.
int64_t engine_period_ns(const struct record_options *options);

// The time between the kernel's ticks.
int64_t kernel_tick_ns(void);
// A number in /proc/sys/kernel, such as "yama/ptrace_scope".
bool kernel_setting(const char *name, int64_t *value);
