// The timer engine: each thread has a timer on its own CPU clock, whose signal takes a sample.
#pragma once

#include "core/agent.h"
#include "protocol/timer.h"

#include <signal.h>

// It is ignored by default, so a program that gets past the hooks cannot be killed by it, and few
// programs have a use for it.
#define TIMER_SIGNAL SIGURG

// Does nothing unless the recorder has chosen this engine.
void timer_start(void);

// False in a child that came from vfork or a bare clone: it has no timer, and may share the memory.
bool timer_owns_process(void);
// Reports the calling thread's CPU time since its last sample.
void timer_report_thread(void);
// Takes a sample and returns true if the signal came from the thread's timer.
bool timer_handle(const siginfo_t *info, const ucontext_t *context);
// Stops or restarts the calling thread's timer.
void timer_set_running(bool running);

// The program's view of the signal, and of its signal stacks, is kept apart from the real one.
enum {
    SIGNAL_STACK_SIZE = 256 << 10
};
bool signals_take_over(void);
void *signal_stack_create(void);
void signal_stack_destroy(void *stack);
// `stack` then belongs to the thread. `blocked` is what its creator's signals_seem_blocked gave.
void signals_enter_thread(void *stack, bool blocked);
void signals_leave_thread(void);
bool signals_seem_blocked(void);
// Makes the real mask what the program believes, for another program to inherit. If that returns
// true and this program goes on, call the second.
bool signals_before_exec(void);
void signals_after_exec(void);

// A function of libc to replace. `real` points to the function pointer that gets the original.
struct hook {
    const char *name;
    void *replacement;
    void *real;
};
#define HOOK(name)                                       \
    {                                                    \
#name, (void *)hook_##name, (void *)&real_##name \
    }

// Each list ends with an entry that has no name.
extern const struct hook signal_hooks[], launch_hooks[];

// Redirects calls from every file, loaded now or later. `lists` ends with NULL.
void hooks_install(const struct hook *const *lists);
