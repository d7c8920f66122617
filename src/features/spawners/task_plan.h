// Gets the agent's hooks into a runtime's tasks: has the agent loaded, and plans its patches.
#pragma once

#include "capture/agent/source.h"

// Whether the command, or a script that it names, mentions the runtime's program.
bool task_runtime_is_mentioned(char *const *command);

// Answers REQUEST_TASK_PLAN.
agent_handler task_plan_answer;
