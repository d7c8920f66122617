// Links the stacks of OpenMP's and OpenBLAS's workers to the call that they work for. It needs
// nothing in the process: masters.h says how the call is found.
#pragma once

#include "record/feature.h"

// Add it after any feature that gives a master's own stack a spawner.
struct feature *pool_spawners_create(void);
