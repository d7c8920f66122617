// The live half of a runtime: what it learns from a process while that is being recorded.
//
// It sees the process only through `struct target`, its modules and its traces. All calls come on
// the tracker's thread, from features/runtimes.c, so they must be quick. The process's memory is
// untrusted, and is read a moment after the event being handled.
#pragma once

#include "base/strtab.h"
#include "capture/target.h"
#include "symbols/frames.h"
#include "symbols/jit/space.h"
#include "symbols/module.h"
#include "unwind/walk.h"

struct task_source;

// The values of a runtime's variables for the statement that it is evaluating.
struct evaluator_place {
    uint64_t file_address;
    int32_t line;
};

// One program image, as the recorder offers it to a runtime. Valid for one call.
struct live_process {
    uint32_t pid;
    struct process_memory memory;
    struct jit_space *jit; // lasts until after `forget`
    // The runtime's own, for this process and for its parent. NULL until `module_mapped` sets it.
    void *state;
    const void *parent_state; // given only to `late_rank`
    // Given only to `unwound`: the sample's registers and stack, and the recording's strings. A
    // label's text must be a constant or come from there.
    const struct registers *registers;
    struct stack_view stack;
    struct strtab *strings;
    const struct evaluator_place *evaluating; // if the agent sent that with the stack; else NULL

    // A site that stands for a frame with no machine code, such as an interpreted statement. It
    // lasts as long as the recording. `publisher` is the runtime's library.
    struct site *(*site_for)(struct live_process *process, const struct source_frame *frame,
                             const struct module *publisher);
    // The address of a variable that any of the process's modules exports, or 0.
    uint64_t (*find_symbol)(struct live_process *process, const char *name);
    // These two hold for all samples, earlier ones too, and copy the text. The first adds what a
    // thread is for to its name, or with a `tid` of 0 to the process's. The second gives a label to
    // the samples that lack it.
    void (*tell_part)(struct live_process *process, uint32_t tid, const char *part);
    void (*label_all)(struct live_process *process, const char *key, const char *text);
    // Has the module's names made ready, since it is sure to be sampled.
    void (*expect_samples)(struct live_process *process, struct module *module);
    // Adds a finding to the profile, once however often it is reported. The strings are copied.
    void (*report)(struct live_process *process, struct finding finding);
};

// A rank that the runtime hands out after the process has started.
struct late_rank {
    uint64_t rank;
    bool ranks_parent; // the parent is of the same job, and has `parent_rank` unless it has one
    uint64_t parent_rank;
};

// The other hooks are called only for a process to which `module_mapped` has given a state. An
// exec begins with none, and so does a forked child, unless `forked` gives it one.
struct live_runtime {
    void (*module_mapped)(struct live_process *process, struct module *module, uint64_t bias);
    void *(*forked)(const void *parent_state); // may be NULL
    // Frees the state of a process that has ended.
    void (*forget)(void *state);

    // May add frames and labels to the trace of a sample that thread `tid` took at `time_ns`. May
    // be NULL.
    void (*unwound)(struct live_process *process, uint32_t tid, int64_t time_ns,
                    struct trace *trace);
    // Asked at each sample and mapping, until it answers. May be NULL.
    bool (*late_rank)(struct live_process *process, int64_t time_ns, struct late_rank *found);
    // The process's tasks (tasks.h), or NULL while it has none. Ask again for each use. May be
    // NULL.
    struct task_source *(*tasks)(struct live_process *process);
};

// The live half of each runtime that has one. NULL past the last.
const struct live_runtime *runtimes_live(size_t index);
