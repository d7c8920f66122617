// Tells the work that a process shares out among its threads from what its main thread does alone.
#pragma once

#include "findings/inquiry.h"

struct team {
    uint32_t process;  // the one with the most CPU time on its longest path
    bool *is_shared;   // by index in the CPU ledger; of every process
    size_t size;       // its threads that have a fair part of the shared work
    int64_t shared_ns; // that work
    bool joins;        // its main thread takes part in that work, or waits for it
    // The main thread's own time, and the busiest thread's shared time: what the run would take
    // with a CPU for each thread and no waiting. Other load on the machine does not change it.
    int64_t path_ns;
};

struct team team_find(const struct inquiry *inquiry);
void team_deinit(struct team *team);
#define AUTO_TEAM CLEANUP(team_deinit)
