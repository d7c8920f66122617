// One kind of thing that a recording measures: CPU time, waits, the heap, regions.
//
// A feature sees events on the tracker's thread, where it may unwind stacks and read the process
// table. It posts notes to the builder's thread, where they are named and added to the profile.
// Keep the two halves' state apart. Every hook may be NULL.
#pragma once

#include "capture/event.h"

struct builder;
struct module;
struct process;
struct thread;
struct tracker;

enum {
    MAX_FEATURES = 24
};

struct feature {
    // It sets what other features read: a thread's labels, the pause, frames or names. Such
    // features see each event first, and each checkpoint last. Beyond that, the order is undefined.
    bool sets_context;
    // Set by the pipeline: the feature's index into each thread's and process's `state`.
    size_t slot;

    // Before any thread starts: the place to add metrics.
    void (*prepare)(struct feature *feature, struct builder *builder);

    // On the tracker's thread. `event` comes after the tracker has applied a fork, exec, name or
    // map, and before it applies an exit. `thread` is NULL for an event whose pid is 0.
    void (*event)(struct feature *feature, struct tracker *tracker, struct thread *thread,
                  const struct event *event);
    // `forked_from` is NULL for an image that began with an exec, or was already running.
    void (*process_started)(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from);
    void (*module_mapped)(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias);
    // These two also come for all that is left when the recording ends. An exec ends the old
    // image and its threads, and starts new ones.
    void (*thread_ended)(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns);
    void (*process_ended)(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns);
    // Before a snapshot is unwound: the place to move its ip out of code that the agent made.
    void (*correct_registers)(struct feature *feature, struct tracker *tracker,
                              struct process *process, struct registers *registers);
    // Also before that, with the whole snapshot.
    void (*unwinding)(struct feature *feature, struct tracker *tracker, struct thread *thread,
                      const struct snapshot *snapshot);
    // After that: the place to add frames and labels to `tracker->trace`. The snapshot is
    // `tracker->snapshot`.
    void (*unwound)(struct feature *feature, struct tracker *tracker, struct thread *thread,
                    int64_t time_ns);
    // Before `thread->region` changes: the place to book time that no event has shown yet. It
    // comes at most once a millisecond for a thread.
    void (*region_changing)(struct feature *feature, struct tracker *tracker, struct thread *thread,
                            int64_t time_ns);
    // Just before `tracker->paused` flips.
    void (*pause_changing)(struct feature *feature, struct tracker *tracker, int64_t time_ns);
    // After each batch of events, so at least 50 times a second. All events up to then are in.
    void (*tick)(struct feature *feature, struct tracker *tracker, int64_t time_ns);
    // After the last tick, and before the processes that are left are ended.
    void (*finishing)(struct feature *feature, struct tracker *tracker, int64_t time_ns);

    // On the builder's thread, before each checkpoint and before the final file.
    void (*checkpoint)(struct feature *feature, struct builder *builder, bool final);

    void (*destroy)(struct feature *feature);
};
