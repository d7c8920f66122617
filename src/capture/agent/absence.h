// Why a program does not load the agent. Each feature words the cause in its own finding.
#pragma once

#include "base/memory.h"

enum agent_obstacle {
    OBSTACLE_NONE,         // no cause shows
    OBSTACLE_SETUID,       // or setgid; the loader then ignores LD_PRELOAD
    OBSTACLE_CAPABILITIES, // on the file, with the same effect
    OBSTACLE_32_BIT,
    OBSTACLE_STATIC,      // it has no loader
    OBSTACLE_ENVIRONMENT, // it was started without LD_PRELOAD
};

// `program` is a path, or a name to seek as exec does. `pid` is 0 once the process has ended.
enum agent_obstacle agent_find_obstacle(const char *program, uint32_t pid,
                                        bool environment_loads_agent);

// A clause such as "it is statically linked"; NULL for OBSTACLE_NONE.
const char *agent_obstacle_clause(enum agent_obstacle obstacle);

// The kernel reports an exec that gains privileges as an exit. If that is how `pid` seemed to end,
// this gives the name of the program that now runs there, which the caller frees. Else NULL.
char *agent_privileged_successor(uint32_t pid);
