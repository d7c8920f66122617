// Feeds the real queue and pipeline with scripted events, on one thread and with no clock, and
// reads back the file that they write. Times are in milliseconds from the start, and the period is
// 1 ms.
#pragma once

#include "stacks.h"
#include "target.h"

#include "os/clock.h"
#include "record/options.h"
#include "record/pipeline.h"

// Ids beyond the kernel's largest, so that no real process is meant. Rows show them less this.
#define ID(number) (5000000 + (number))
#define MS(count) ((int64_t)((count) * (double)NS_PER_MS))

struct script {
    struct scripted_target target;
    struct engine engine;
    struct event_queue *queue;
    struct pipeline pipeline;
    char *folder, *path;
    struct profile *file; // as last read; validated
};

// An engine that sees what perf events do, and one that sees what the agent's timers do.
extern const struct engine seeing_all, seeing_samples;

struct script *script_begin(const struct engine *engine, struct record_options options);
void script_destroy(struct script *script);
struct scripted_thread *script_thread(struct script *script, uint32_t tid);

// These queue an event, in any order of time. A zeroed one of any kind:
void *script_event(struct script *script, double ms, uint32_t pid, uint32_t tid,
                   enum event_kind kind, size_t size);
// An exec without maps, and the maps of the test program.
void script_bare_exec(struct script *script, double ms, uint32_t pid, const char *name);
void script_maps(struct script *script, double ms, uint32_t pid);
void script_exec(struct script *script, double ms, uint32_t pid, const char *name);
void script_fork(struct script *script, double ms, uint32_t parent, uint32_t pid, uint32_t tid);
void script_exit(struct script *script, double ms, uint32_t pid, uint32_t tid);
void script_switch(struct script *script, double ms, uint32_t pid, uint32_t tid,
                   enum switch_direction direction);
struct sample_event *script_sample(struct script *script, double ms, uint32_t pid, uint32_t tid,
                                   enum captured_stack stack);
// The same sample, as if it had landed on the return from a system call.
struct sample_event *script_sample_after_call(struct script *script, double ms, uint32_t pid,
                                              enum captured_stack stack);
void script_clue(struct script *script, double ms, uint32_t pid, enum kernel_clue clue,
                 enum captured_stack stack);
// One sample of the first thread each millisecond, both ends included.
void script_samples(struct script *script, int first_ms, int last_ms, uint32_t pid,
                    enum captured_stack stack);
void script_loss(struct script *script, double ms, struct lost_event fields);

// Moves the clock on, as after a drain at that time, and lets the pipeline catch up.
void script_run(struct script *script, double ms);
// These two run on, write, and read the file into `file`. A checkpoint leaves what a recorder that
// was killed then would.
void script_checkpoint(struct script *script, double ms);
void script_finish(struct script *script, double ms);

// The file's totals as sorted lines of "LABEL... FRAME;FRAME VALUE". `keys` are the labels to show,
// between commas; an absent one shows as "-". The frames are those named at_*, without that prefix,
// and those in brackets. Times are in milliseconds. Valid until the next call.
const char *script_rows(const struct script *script, const char *metric, const char *keys);
// "ID NAME COMMAND RANK START-END" for each process, in the file's order.
const char *script_processes(const struct script *script);
// "CODE AMOUNT" for each finding, with its first amount.
const char *script_findings(const struct script *script);

#define EXPECT_ROWS(script, metric, keys, rows) \
    assert_string_equal(script_rows(script, metric, keys), rows)
