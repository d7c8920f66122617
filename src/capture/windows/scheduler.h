// What Windows' scheduler tells of a thread without disturbing it.
#pragma once

#include "capture/windows/process.h"

// What this machine's gives, as tried on the calling thread.
struct scheduler_facts {
    // Of the cycle counter that Windows keeps for each thread; 0 where there is none.
    double cycles_per_ns;
    int64_t clock_step_ns; // of thread_cpu_time_ns; 0 with that counter
    bool tells_states;
};

const struct scheduler_facts *scheduler_facts(void);

// These count time in the kernel too, and give 0 when unknown. A process's is known only with the
// cycle counter: Wine, which has none, answers GetProcessTimes with the caller's own times.
int64_t thread_cpu_time_ns(HANDLE thread);
int64_t process_cpu_time_ns(HANDLE process);
// By the scheduler's ticks, whether or not there is a cycle counter.
int64_t thread_ticked_time_ns(HANDLE thread);

enum thread_state {
    STATE_UNKNOWN,
    STATE_RUNNABLE, // on a CPU, or ready for one
    STATE_WAITING,
};

enum thread_state thread_state_now(HANDLE thread);
