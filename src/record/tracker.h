// Follows the recorded processes and threads through their events, in order of time, and lets each
// feature see them. Its thread must keep up with the samples, so it does nothing slow.
#pragma once

#include "base/strtab.h"
#include "capture/engine.h"
#include "capture/queue.h"
#include "record/address_space.h"
#include "record/feature.h"
#include "record/mailbox.h"
#include "record/note.h"
#include "record/spawners.h"
#include "unwind/deep.h"

// One program image: an exec ends it and starts another with the same pid.
struct process {
    uint32_t pid, parent_pid;
    const char *name, *command, *rank; // interned; `rank` is NULL when it has none
    int64_t start_ns;
    bool began_by_exec, ends_by_exec; // so the same process has an image before it, or after it
    struct address_space space;
    const struct module *agent; // NULL until it has loaded the agent
    bool agent_withdrew;        // from it or its forked parent, and a finding says so
    int64_t resident_bytes;     // when last read; 0 until then
    VEC(struct thread *) threads;
    void *state[MAX_FEATURES]; // by feature slot; see process_state
};

struct thread {
    uint32_t tid;
    struct process *process;
    const char *name, *region; // interned; `region` is NULL outside any
    int64_t start_ns;
    struct deep_history deep;
    void *state[MAX_FEATURES]; // by feature slot; see thread_state
};

typedef VEC(struct feature *) feature_vec;

struct tracker {
    struct target *target;
    const struct engine *engine;
    int64_t deadline_ns;               // later events are dropped; INT64_MAX for none
    struct u64_map processes, threads; // by pid and by tid
    bool paused;                       // features then measure nothing
    struct agent_source *agents;       // one of the sources; NULL where sockets are denied

    const feature_vec *features;
    struct binaries *binaries;
    struct jit_store *jit_store;
    struct strtab strings;
    struct spawners spawners;
    struct trace trace;
    const struct snapshot *snapshot;           // the one that `trace` is of, for `unwound`
    const struct sample_event *unwound_sample; // the one that `trace` is of, or NULL
    const struct evaluator_place *evaluating;  // what came with that snapshot, or NULL
    struct mailbox *mailbox;
    buffer notes;
};

void tracker_init(struct tracker *tracker, struct target *target, const struct engine *engine,
                  const feature_vec *features, struct mailbox *mailbox);
// Frees the modules and sites, so the builder must be done.
void tracker_deinit(struct tracker *tracker);

void tracker_handle_batch(struct tracker *tracker, const struct event_batch *batch);
// Handles one event at once. A feature may call it with events of its own making.
void tracker_handle(struct tracker *tracker, const struct event *event);
// Takes in the event's thread, whose start was not seen: the recorder attached, or the report was
// lost. `parent_pid` is 0 when unknown.
struct thread *tracker_adopt(struct tracker *tracker, const struct event *event,
                             uint32_t parent_pid);
// Ends every thread and process that is left.
void tracker_finish(struct tracker *tracker, int64_t end_ns);

// A copy that lasts as long as the recording, and that the builder may read. NULL stays NULL.
const char *tracker_intern(struct tracker *tracker, const char *text);
void tracker_set_paused(struct tracker *tracker, bool paused, int64_t time_ns);
void tracker_announce_region_change(struct tracker *tracker, struct thread *thread,
                                    int64_t time_ns);
// Takes in the process's executable mappings as they are now.
void tracker_read_maps(struct tracker *tracker, struct process *process);

// Unwinds a thread's snapshot, and leaves out the agent's frames. The trace is valid until the next
// call.
const struct trace *tracker_unwind(struct tracker *tracker, struct thread *thread,
                                   const struct snapshot *snapshot, int64_t time_ns);
// The same for a stack that belongs to no thread, as it is now.
const struct trace *tracker_unwind_task(struct tracker *tracker, struct process *process,
                                        const struct snapshot *snapshot);
// The same for the sample being handled, which is unwound once however many features ask.
const struct trace *tracker_unwind_sample(struct tracker *tracker, struct thread *thread,
                                          const struct sample_event *sample);

// A feature's own zeroed block, made on first use and freed after thread_ended or process_ended.
void *thread_state(struct thread *thread, const struct feature *feature, size_t size);
void *process_state(struct process *process, const struct feature *feature, size_t size);
