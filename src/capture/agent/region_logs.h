// The memory of the threads' region logs, as the recorder maps it. The agents' thread accepts a
// log, and the tracker's takes it over. A process can write anything there, at any time.
#pragma once

#include "capture/agent/source.h"
#include "protocol/regions.h"

struct region_logs;

// Takes the logs that processes offer to `agents`. Destroy it after them.
struct region_logs *region_logs_create(struct agent_source *agents);
void region_logs_destroy(struct region_logs *logs);

// The log that the process offered under that token, or NULL. Pass it to region_log_close.
struct region_log *region_logs_take(struct region_logs *logs, uint32_t pid, uint64_t token);
void region_log_close(struct region_log *log);

enum {
    LOG_BLOCK_WORDS = ARCH_LARGEST_PAGE > 8 * 4096 ? ARCH_LARGEST_PAGE / 8 : 4096 // whole pages
};

// Lets the writer reuse all before `position`, a multiple of LOG_BLOCK_WORDS. With `free_memory`,
// the last block's pages go back to the system, and cost the writer a fault on its next lap.
void region_log_release(struct region_log *log, uint64_t position, bool free_memory);
