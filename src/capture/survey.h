// Where each thread of a running process and of its descendants is at this moment. On Linux nothing
// here stops a thread, signals it or writes to it. A survey that is cut short leaves nothing
// behind.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "capture/thread_probe.h"

enum thread_finding {
    THREAD_FOUND_GONE,
    THREAD_FOUND_RUNNING, // or ready to
    THREAD_FOUND_BLOCKED,
    THREAD_FOUND_STOPPED, // by a signal or a debugger
};

struct surveyed_thread {
    uint32_t pid, tid, parent_pid;

    // From survey_read.
    enum thread_finding found;
    enum wait_kind kind;
    struct snapshot *snapshot; // NULL for a running thread that could not be sampled
    int64_t time_ns;
    uint64_t timeslices;
    uint32_t awaited_tid; // the thread that it joins, or that holds the mutex it wants; or 0
    bool wants_mutex;
};

// Free it with survey_deinit.
struct survey {
    VEC(struct surveyed_thread) threads; // by process, and parents before their children
    size_t refused_processes;            // descendants that belong to another user
    bool lacks_children;                 // the system does not list them
    char obstacle[256];                  // why running threads cannot be sampled, or ""
};

// Call it before any thread starts. It fails for a process that is gone or may not be read.
bool survey_list(uint32_t pid, struct survey *survey, struct error *error);
// Takes up to a third of a second, if a running thread does not get a CPU or stays in the kernel.
void survey_read(struct survey *survey);
void survey_deinit(struct survey *survey);
