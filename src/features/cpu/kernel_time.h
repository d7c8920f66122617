// Gathers the clues for each thread's kernel ledger, and sets a watch on a thread whose kernel time
// they leave in doubt. A thread that only computes is never watched.
#pragma once

#include "features/cpu/call_sites.h"
#include "features/cpu/kernel_ledger.h"

// `{0}` is a new one.
struct kernel_account {
    struct kernel_ledger ledger;
    uint64_t sp;        // as last seen
    int64_t watched_ns; // when its watch was set; 0 while it has none
    bool is_answered;   // its last watch was
    int64_t watched_clock_ns;
    uint64_t answer_sp;
    int64_t equal_answers;
};

// The thread that it is about.
struct kernel_subject {
    struct thread *thread;
    struct kernel_account *account;
    struct call_sites *sites; // its process's
    int64_t clock_ns;         // its time on a CPU so far
};

// A tick in user code, whose snapshot has been unwound into `trace`.
void kernel_time_see_sample(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                            const struct snapshot *snapshot, const struct trace *trace);
void kernel_time_see_clue(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                          const struct kernel_clue_event *event);

// Books what has waited too long for a clue. Returns whether anything is left to review.
bool kernel_time_review(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                        int64_t time_ns);
// `silent_ns` is how long the thread has run since its last event.
bool kernel_time_wants_watch(const struct kernel_ledgers *ledgers, struct kernel_subject subject,
                             int64_t silent_ns);
void kernel_time_watch(struct kernel_ledgers *ledgers, struct kernel_subject subject,
                       int64_t silent_ns);
void kernel_time_end(struct kernel_ledgers *ledgers, struct kernel_subject subject);

// As is_at_system_call, for a snapshot and its trace.
bool sample_is_at_system_call(const struct snapshot *snapshot, const struct trace *trace);
