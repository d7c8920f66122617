// Which stack started the task, or the pool's job, that a trace is of. It travels with the trace,
// and the unwinder itself never sets it. See record/spawners.h.
#pragma once

#include <stdint.h>

struct spawner;

enum spawner_state {
    SPAWNER_NONE, // a thread's own work
    SPAWNER_KNOWN,
    SPAWNER_ESTIMATED, // the likeliest of several
    SPAWNER_UNKNOWN,   // it has one, which could not be told
    SPAWNER_PROMISED,  // later events will tell
};

struct spawner_link {
    enum spawner_state state;
    uint32_t promise;            // with SPAWNER_PROMISED
    const struct spawner *stack; // with SPAWNER_KNOWN and SPAWNER_ESTIMATED; else NULL
};
