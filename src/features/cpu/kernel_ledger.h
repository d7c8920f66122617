// Puts one thread's kernel time on the user stacks that caused it, under an engine that takes no
// samples in the kernel. The amount is known, as ticks that gave no sample. The stacks come from
// clues that lie near those ticks on the thread's own CPU clock:
//
//   - a counted fault stands for a known number of page faults, and takes what those cost. Where
//     such clues follow closely, the rest between them is theirs too, or that of a system call
//     which was lately seen among them.
//   - a tick that lands on the return from a system call takes the few around it. Brief calls,
//     made often, give plenty of these.
//   - the answer to a watch takes the stretch of kernel time that it ends. That
//     serves long calls and huge pages.
//
// Ticks with no clue near enough are booked with no stack.
#pragma once

#include "features/cpu/booking.h"

// What all ledgers share.
struct kernel_ledgers {
    struct cpu_books *books;
    struct tracker *tracker;
    int64_t fault_clue_ns; // what the faults of one clue cost; 0 until it is needed
};

struct kept_clue {
    struct trace trace;
    const char *detail; // NULL while there has been no such clue
    int64_t clock_ns;
    const char *region;
};

struct missed_ticks {
    struct owner owner;
    int64_t time_ns, clock_ns; // of the last
    int64_t count;
};

// `{0}` is a new one.
struct kernel_ledger {
    VEC(struct missed_ticks) unplaced;    // the oldest first
    struct kept_clue fault, call, answer; // the last of each kind
    struct kept_clue fault_answer;        // not yet confirmed
    int64_t fault_credit_ns;              // what counted faults have cost, and not yet been given
    int64_t fault_cost_ns; // of the faults of one clue, as this thread has them; 0 at first
    int64_t ticks_since_faults;
    int64_t fault_run_start_ns;    // since when counts of faults have followed each other
    struct kept_clue among_faults; // the last call that came between two close counts of faults
    int64_t doubtful_ticks;        // a watch might explain them; the watcher resets it
};

// A clue, at `clock_ns` on the thread's CPU clock.
struct clue {
    const struct trace *trace;
    const char *detail;
    int64_t clock_ns;
    const char *region; // interned, or NULL: it says nothing of time in any other
};

void kernel_ledger_add(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                       struct missed_ticks ticks);
void kernel_ledger_count_faults(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                                struct clue clue);
void kernel_ledger_see_call(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                            struct clue clue);
// Returns whether it told anything new. If not, a call may be going unwatched.
bool kernel_ledger_answer(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                          struct clue clue);
// Stops waiting for a clue to the ticks from before `time_ns`.
void kernel_ledger_settle(struct kernel_ledgers *ledgers, struct kernel_ledger *ledger,
                          int64_t time_ns);
void kernel_ledger_deinit(struct kernel_ledger *ledger);
