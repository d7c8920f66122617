// The timer engine, for where perf events are denied. The agent gives each thread a timer on its
// own CPU clock (agent/timer), and sends the same events through its ring.
#pragma once

#include "capture/engine.h"

extern const struct engine_type timer_engine;
