// The perf engine: the kernel samples every thread from outside, and reports its forks, maps and
// context switches.
#pragma once

#include "capture/engine.h"

extern const struct engine_type perf_engine;
