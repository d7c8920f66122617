// Why a program does not load the agent.
#pragma once

#include "base/memory.h"

// A clause such as "it is statically linked", or NULL when no cause shows. `program` is as it was
// given to exec, and `pid` is 0 once it has ended.
const char *unseen_reason(const char *program, uint32_t pid, bool environment_loads_agent);
