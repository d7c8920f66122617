// A slow reading of processes, on a thread of its own so that the tracker need not wait.
#pragma once

#include "capture/agent/source.h"
#include "runtimes/holders.h"

#include <pthread.h>

struct area_reading {
    uint32_t pid, tid; // `pid` is set to 0 to disown the reading
    int64_t time_ns;
    memory_area_vec areas;
};

// Fill in the first members, and then start it. Until it is over, touch only `pid`s.
struct look {
    struct target *target;
    VEC(struct area_reading) readings;
    struct holder_search search; // made if it has objects
    // If the process waits for this look, the source that lets it go on.
    struct agent_source *agents;
    uint32_t waiting_pid;

    int64_t end_ns, cost_ns; // the second is CPU time
    _Atomic bool is_over;
    bool has_thread;
    pthread_t thread;
};

struct look *look_create(struct target *target);
void look_start(struct look *look);
// Returns once it is over. With `hurry`, a search stops where it is.
void look_await(struct look *look, bool hurry);
void look_destroy(struct look *look);
