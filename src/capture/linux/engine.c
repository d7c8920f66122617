// The engines of Linux.
#include "capture/perf/engine.h"
#include "capture/timer/engine.h"

const struct engine_type *const engine_types[] = { &perf_engine, &timer_engine, NULL };
const char engine_choices[] = "auto|perf|timer";
const char *const system_without_agent = NULL;
