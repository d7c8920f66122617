// Follows each running Julia: which library is its runtime, and which images that has loaded.
#pragma once

#include "runtimes/julia/objects.h"
#include "runtimes/live.h"

extern const struct live_runtime julia_live;
