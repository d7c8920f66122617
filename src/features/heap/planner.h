// Answers the agent's REQUEST_HEAP_PLAN with the patches for one file. It reads each file once,
// however many processes load it. Only the agent source's thread uses it.
#pragma once

#include "base/buffer.h"

struct heap_planner;

struct heap_planner *heap_planner_create(void);
void heap_planner_destroy(struct heap_planner *planner);
void heap_planner_answer(void *planner, uint32_t pid, struct bytes message, int fd, buffer *reply);
