// The timer engine: each thread has a timer on its own CPU clock, whose signal takes a sample.
#pragma once

#include "core/agent.h"
#include "core/libc_hooks.h"
#include "protocol/timer.h"

#include <signal.h>

// Timers, in timer.c. The first two do nothing unless the recorder has chosen this engine.

void timer_start(void);
// In place of that: only tells the recorder that the program has begun.
void timer_announce(void);
// Ends every thread's timer, and gives the signal back to the program.
void timer_withdraw(void);

// A child that came from vfork or a bare clone has no timer, and may share the memory.
bool timer_is_in_bare_child(void);
// False there, and once the engine has withdrawn.
bool timer_owns_process(void);
// Reports the calling thread's CPU time since its last sample.
void timer_report_thread(void);
// Takes a sample and returns true if the signal came from the thread's timer.
bool timer_handle(const siginfo_t *info, const ucontext_t *context);
// Stops or restarts the calling thread's timer.
void timer_set_running(bool running);
// Takes another signal, and leaves SIGURG to the program with `action`, or with NULL the action
// that it has. False when there are other threads, whose timers and masks are out of reach.
bool timer_leave_sigurg(const struct sigaction *action);

// Every timer of the process, in timer_list.c.

// Returns the timer's place, or -1 after deleting it, when the list is full or closed.
int timer_list_add(int timer);
void timer_list_delete(int place);
// Deletes all, and takes no more.
void timer_list_close(void);
bool timer_list_is_closed(void);
// In a forked child.
void timer_list_forget(void);

// The signal's action, in signals.c. The program's view of it is kept apart from the real one.

// SIGURG at first: it is ignored by default, so a program that gets past the hooks cannot be killed
// by it. But two pending SIGURGs merge, so a program that has a use for it must have it alone.
extern int timer_signal;

bool signals_take_over(void);
// The thread must have no timer meanwhile.
void signals_leave_sigurg(const struct sigaction *action);
void signals_give_back(void);
// What was changed so that another program inherits the action and mask that this one believes it
// has. If this program goes on, undo it.
struct exec_changes {
    bool action, mask;
};
struct exec_changes signals_before_exec(void);
void signals_after_exec(struct exec_changes changes);
int signals_set_action(int number, const struct sigaction *action, struct sigaction *before);

// The same for the thread's mask, in masks.c.

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

// Whether the real mask blocks that signal by name, and not along with all others.
bool masks_single_out(int number);
// `hidden` is what masks_hide_signal gave in the thread's creator.
void masks_enter_thread(bool hidden);
bool masks_hide_signal(void);
// The signal is really blocked, so the timer must not run.
bool masks_withhold_timer(void);
// Makes the real mask what the program believes. True if that changed it, which masks_hide undoes.
bool masks_reveal(void);
void masks_hide(void);
// For a signal that is not the timer's: if the program believes it blocked, makes that true.
bool masks_leave_pending(siginfo_t *info, ucontext_t *context);
int masks_change(int how, const sigset_t *set, sigset_t *before);

// The same for signal stacks, in signal_stacks.c.

enum {
    SIGNAL_STACK_SIZE = 256 << 10
};
void *signal_stack_create(void);
void signal_stack_destroy(void *stack);
// `stack` then belongs to the thread.
void signal_stack_enter_thread(void *stack);
void signal_stack_leave_thread(void);

extern const struct hook signal_hooks[], mask_hooks[], signal_stack_hooks[], old_signal_hooks[],
    launch_hooks[];
