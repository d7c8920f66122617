// The perf engine: the kernel samples every thread, and reports its forks, maps and switches.
#pragma once

#include "base/error.h"
#include "capture/source.h"

// Follows `pid`, and all that it starts, from its next exec. On failure `errno` holds the cause.
struct source *perf_open_for_exec(uint32_t pid, int64_t period_ns, struct error *error);
