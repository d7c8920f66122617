// Which regions are open in a process, and what each entry of a log does to them.
#pragma once

#include "features/regions/spans.h"
#include "record/tracker.h"

struct log_entry {
    int64_t time_ns;
    enum log_kind kind;
    uint32_t name;
    uint64_t first, second;
    struct thread_regions *thread;
};

struct process_regions {
    struct region_ledger *ledger;
    VEC(struct region_name *) names; // by the id in the logs; NULL where there is none
    struct spans spans;
    struct u64_map counters; // by name
    // The last ends that found no span.
    struct early_end {
        uint64_t key;
        int64_t time_ns;
        uint32_t tid; // 0 once it has been matched
    } early_ends[16];
    size_t early_end_count;
    int64_t early_ends_expire_ns;
    bool is_fork; // so it may end spans that its parent began
};

struct thread_regions {
    struct thread *thread;
    struct process_regions *process;
    struct owner owner;
    VEC(struct open_region) nested;
    size_t inherited; // the outermost of those, which began in the parent before a fork
    size_t untracked; // begun inside those, and beyond the limit
    struct span *newest_overlapped;
    uint64_t sp; // where it was last seen
    int64_t settled_ns;
    bool exited;
};

void process_regions_name(struct process_regions *process, uint64_t id, const char *text);
void regions_apply(const struct log_entry *entry);
// Brings `thread->region` up to date.
void regions_relabel(struct thread_regions *state);

// These end what is still open. That is the program's fault if it `exited`, and not if only the
// recording ended.
void thread_regions_end(struct thread_regions *state, bool exited, int64_t time_ns);
void process_regions_end(struct process_regions *process, bool exited, int64_t time_ns);
