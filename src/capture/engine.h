// How samples, context switches and exits are had. Only src/capture knows the engines by name; the
// rest of the recorder asks what the one in use can see.
#pragma once

#include "base/error.h"
#include "capture/source.h"

struct agent_settings;
struct counters;

// An engine that is open.
struct engine {
    const struct engine_type *type;
    int64_t period_ns;       // the CPU time between two samples
    int64_t highest_rate_hz; // beyond which the system drops samples; 0 when there is no such limit

    bool sees_switches; // each thread's context switches, and so all its time on a CPU
    // Every process's fork, exec, maps and exit. Otherwise it knows only of the programs that load
    // the agent, and of an exit only if the process reports it.
    bool sees_every_process;
    // It looks at the threads at uneven times. So it is never in step with their work, and may
    // learn of new code only after a stack has passed through it.
    bool polls;

    // For an engine that takes no samples in the kernel; else 0. It gives clues instead.
    int64_t faults_per_clue;
    int64_t (*page_fault_ns)(void); // what an ordinary one costs on this machine
    // From 0 for the system call that is likeliest to compute for long; -1 for one that is always
    // brief. A `number` of -1 is a call that could be any.
    int (*system_call_rank)(long number);

    struct counters *counters; // that it samples on beside CPU time, or NULL

    // The caller drains and destroys it. NULL when all events come through the agents' rings.
    struct source *source;
    // Fills in what the agent needs to know. NULL for an engine that works from outside.
    void (*instruct_agents)(const struct engine *engine, struct agent_settings *settings);

    char obstacle[128]; // after a failure to open: the error's cause, without its remedy
};

struct engine_request {
    const struct engine_type *type; // NULL for the best one that works
    uint32_t pid;                   // of a child that has yet to exec; 0 in order to attach
    int64_t rate_hz;
    bool shares_machine;       // with other recorders of the same job
    bool outside_only;         // do not fall back to an engine that needs the agent
    struct counters *counters; // or NULL. With these, only an engine that `has_counters` will do.
    // Is told why a lesser engine was taken. May be NULL.
    void (*say)(const char *format, ...);
};

struct engine_type {
    const char *name; // as --engine and the profile have it
    bool can_attach, has_counters;
    bool needs_agent;   // it works from inside the program
    const char *limits; // against the best engine, as a clause
    bool (*open)(struct engine *engine, const struct engine_request *request, struct error *error);
};

// This system's engines, the best first, and then NULL.
extern const struct engine_type *const engine_types[];
// Their names for a usage line, with the one that stands for any.
extern const char engine_choices[];
// The system's name if the agent is not ported to it; else NULL.
extern const char *const system_without_agent;

// False for an unknown name. "auto" gives NULL.
bool engine_type_find(const char *name, const struct engine_type **type);
bool engine_open(struct engine *engine, const struct engine_request *request, struct error *error);
