// What the user asked `auger record` for.
#pragma once

#include "capture/engine.h"
#include "runtimes/launchers.h"

struct record_options {
    char *const *command; // NULL when attaching
    uint32_t pid;         // to attach to, or 0
    bool is_controlled; // by a program: stdout says when sampling begins, and stdin's end stops it
    const char *output;
    struct job_place job;             // of the recorder itself
    const struct engine_type *engine; // NULL for the best one that works
    int64_t rate_hz;
    int64_t duration_ns;       // 0 for the command's whole run
    int64_t heap_interval;     // 0 for no heap profile
    struct counters *counters; // of --event, or NULL
    bool starts_paused;
    bool with_wall;
    bool wants_spawners; // even if the command does not seem to run a runtime with tasks
    bool with_source_text;
    bool outside_only; // load nothing into the program, and change none of its memory
    void (*say)(const char *format, ...); // for what the user must hear at once
};
