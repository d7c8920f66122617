// Follows each running Julia: which library is its runtime, and which images that has loaded.
#pragma once

#include "runtimes/live.h"

// How the runtime's file name begins.
#define JULIA_RUNTIME_LIBRARY "libjulia-internal"

extern const struct live_runtime julia_live;
