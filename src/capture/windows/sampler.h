// The source of Windows' one engine: a thread that wakes by a high-resolution timer, and samples
// the processes that the scout finds.
#pragma once

#include "capture/engine.h"
#include "os/windows/win32.h"

enum {
    SAMPLER_REVIEW_MS = 10 // an exit is reported within this time
};

// NULL when Windows has no high-resolution timer. Nothing is sampled before sampler_start.
struct source *sampler_create(int64_t period_ns);
// As scout_start. Returns how many descendants of `root` could not be read.
size_t sampler_start(struct source *source, HANDLE job, HANDLE root);

// A timer for sampler_sleep, or NULL.
HANDLE sampler_timer(void);
void sampler_sleep(HANDLE timer, int64_t duration_ns);
