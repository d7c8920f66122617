// A process that was already running. Nothing here stops it, signals it or writes to it.
#pragma once

#include "base/vec.h"
#include "capture/engine.h"

struct attachment;

struct attached_thread {
    uint32_t pid, tid, parent_pid;
    bool is_runnable;
};

// The threads that an attachment follows, and what it cannot see.
struct attached_threads {
    VEC(struct attached_thread) threads; // parents before their children; the caller frees it
    size_t refused_processes;            // descendants that belong to another user
    bool lacks_children; // the system does not list those from before the attachment
    bool memory_is_closed;
};

// Call it before any thread starts. From here on, signals are kept for attachment_wait. With
// `is_controlled`, standard output says when sampling begins, and the end of standard input stops
// it.
struct attachment *attachment_create(uint32_t pid, bool is_controlled, struct error *error);
void attachment_destroy(struct attachment *attachment);

// Has an engine that was opened for attaching follow every thread of the process and of its
// descendants. Nothing is sampled before attachment_start, when its source must be drained.
bool attachment_follow(struct attachment *attachment, const struct engine *engine,
                       struct error *error);
void attachment_start(struct attachment *attachment);
void attachment_list(const struct attachment *attachment, struct attached_threads *found);
// Returns when the process ends, the recorder is told to stop, or `deadline_ns` passes (0: never).
void attachment_wait(struct attachment *attachment, int64_t deadline_ns);
