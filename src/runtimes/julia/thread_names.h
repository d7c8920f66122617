// Names the threads of a running Julia by their parts: "thread 2 :default", "GC", "signals",
// "BLAS".
#pragma once

#include "runtimes/julia/threads.h"
#include "runtimes/live.h"

// `{0}` is a new one.
struct thread_names {
    const struct module *runtime;
    uint64_t signal_listener;
    struct julia_thread_layout layout;
    bool has_layout;
    julia_thread_vec threads;
    struct u64_map named; // tids
    int64_t listed_ns;
};

void thread_names_note_runtime(struct thread_names *names, const struct module *runtime);
void thread_names_deinit(struct thread_names *names);
// Call it for each trace.
void thread_names_tell(struct thread_names *names, struct julia_reader *reader,
                       struct live_process *process, uint32_t tid, int64_t time_ns,
                       const struct trace *trace);
