// Keeps the timer's signal handled and unblocked, on a stack with room for it, while the program
// sees the handler, mask and signal stack that it asked for.
#include "arch/agent_arch.h"
#include "timer/timer.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
    // A smaller stack may not hold the program's handler and this one, each with the kernel's
    // frame.
    SMALLEST_SHARED_STACK = 16 << 10,
    SMALLEST_VALID_STACK = 2048
};

static const uint64_t timer_signal_only = UINT64_C(1) << (TIMER_SIGNAL - 1);

static struct sigaction programs_action;

static AGENT_THREAD_LOCAL struct {
    bool seems_blocked;     // as the program believes
    bool left_pending;      // it is really blocked, while one meant for the program waits
    uint32_t vfork_child;   // the last child of vfork that was given the real mask
    void *stack;            // NULL in a thread whose start was not seen
    stack_t replaced_stack; // the program's own stack, when this one is used in its place
} self;

static __typeof__(sigaction) *real_sigaction, *real___sigaction;
static __typeof__(signal) *real_signal, *real_bsd_signal, *real_sysv_signal, *real___sysv_signal;
static __typeof__(sigprocmask) *real_sigprocmask, *real_pthread_sigmask;
static __typeof__(sigaltstack) *real_sigaltstack;

// Returns whether it was blocked before.
static bool change_real_mask(int how)
{
    uint64_t before = 0;
    raw_syscall(SYS_rt_sigprocmask, how, &timer_signal_only, &before, sizeof before);
    return before & timer_signal_only;
}

static bool is_really_blocked(void)
{
    uint64_t mask = 0;
    raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask & timer_signal_only;
}

// Sends the signal again, to a thread that will take it or to none.
static void leave_pending(siginfo_t *info, ucontext_t *context)
{
    timer_set_running(false);
    self.left_pending = true;
    sigaddset(&context->uc_sigmask, TIMER_SIGNAL);
    long pid = raw_syscall(SYS_getpid);
    if (info->si_code == SI_TKILL)
        raw_syscall(SYS_rt_tgsigqueueinfo, pid, raw_syscall(SYS_gettid), TIMER_SIGNAL, info);
    else if (raw_syscall(SYS_rt_sigqueueinfo, pid, TIMER_SIGNAL, info) < 0)
        raw_syscall(SYS_kill, pid, TIMER_SIGNAL);
}

static void call_programs_handler(siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = programs_action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return;
    if (action.sa_flags & SA_RESETHAND)
        programs_action.sa_handler = SIG_DFL;
    uint64_t mask = context->uc_sigmask.__val[0] | action.sa_mask.__val[0] |
                    (action.sa_flags & SA_NODEFER ? 0 : timer_signal_only);
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(TIMER_SIGNAL, info, context);
    else
        action.sa_handler(TIMER_SIGNAL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (timer_handle(info, context))
        return;
    // Once it is really blocked, only a call such as sigsuspend can have let it in.
    if (self.seems_blocked && !self.left_pending)
        leave_pending(info, context);
    else
        call_programs_handler(info, context);
}

// Whether a call is restarted matters only for the program's own signals.
static bool install_handler(__typeof__(sigaction) *install, bool restart, struct sigaction *before)
{
    struct sigaction action = { .sa_sigaction = on_signal,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | (restart ? SA_RESTART : 0) };
    // Also libc's own signals, which sigfillset leaves out: a cancelled thread would not return.
    action.sa_mask.__val[0] = UINT64_MAX;
    return install(TIMER_SIGNAL, &action, before) == 0;
}

bool signals_take_over(void)
{
    // A sanitizer's `sigaction` would hold signals back, and is not yet ready to be called.
    return real_sigaction && install_handler(real_sigaction, true, &programs_action);
}

static void swap_action(const struct sigaction *action, struct sigaction *before)
{
    struct sigaction old = programs_action;
    if (action) {
        programs_action = *action;
        bool handles = action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
        install_handler(real_sigaction, !handles || action->sa_flags & SA_RESTART, NULL);
    }
    if (before)
        *before = old;
}

static int hook_sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    if (number != TIMER_SIGNAL || !timer_owns_process())
        return real_sigaction(number, action, before);
    swap_action(action, before);
    return 0;
}
#define hook___sigaction hook_sigaction

static sighandler_t swap_handler(__typeof__(signal) *real, int number, sighandler_t handler,
                                 int flags)
{
    if (number != TIMER_SIGNAL || handler == SIG_ERR || !timer_owns_process())
        return real(number, handler);
    struct sigaction before;
    swap_action(&(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, &before);
    return before.sa_handler;
}

static sighandler_t hook_signal(int number, sighandler_t handler)
{
    return swap_handler(real_signal, number, handler, SA_RESTART);
}
#define hook_bsd_signal hook_signal

static sighandler_t hook_sysv_signal(int number, sighandler_t handler)
{
    return swap_handler(real_sysv_signal, number, handler, (int)SA_RESETHAND | SA_NODEFER);
}
#define hook___sysv_signal hook_sysv_signal

// A child of vfork shares `self` with its parent, so it must use the real mask from here on.
static bool in_vfork_child(void)
{
    if (timer_owns_process())
        return false;
    uint32_t pid = raw_syscall(SYS_getpid);
    if (self.vfork_child != pid && self.seems_blocked)
        change_real_mask(SIG_BLOCK);
    self.vfork_child = pid;
    return true;
}

static int change_mask(__typeof__(sigprocmask) *real, int how, const sigset_t *set,
                       sigset_t *before)
{
    bool named = set && sigismember(set, TIMER_SIGNAL), seemed_blocked = self.seems_blocked;
    if ((!named && !seemed_blocked) || in_vfork_child())
        return real(how, set, before);
    // In a handler that blocks it, the program's view is the real one, and ends with the handler.
    if (!seemed_blocked && is_really_blocked())
        return real(how, set, before);
    bool blocks =
        set && (named || how == SIG_SETMASK) ? named && how != SIG_UNBLOCK : seemed_blocked;
    sigset_t changed;
    if (named && blocks && !self.left_pending) {
        changed = *set;
        sigdelset(&changed, TIMER_SIGNAL);
        set = &changed;
    }
    // A signal that was left pending arrives during the call.
    self.seems_blocked = blocks;
    int result = real(how, set, before);
    if (result != 0)
        self.seems_blocked = seemed_blocked;
    else if (before && seemed_blocked)
        sigaddset(before, TIMER_SIGNAL);
    if (self.left_pending && !self.seems_blocked) {
        self.left_pending = false;
        timer_set_running(true);
    }
    return result;
}

static int hook_sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    return change_mask(real_sigprocmask, how, set, before);
}

static int hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    return change_mask(real_pthread_sigmask, how, set, before);
}

bool signals_seem_blocked(void)
{
    return self.seems_blocked;
}

bool signals_before_exec(void)
{
    if (!self.seems_blocked || in_vfork_child())
        return false;
    return !change_real_mask(SIG_BLOCK);
}

void signals_after_exec(void)
{
    change_real_mask(SIG_UNBLOCK);
}

void *signal_stack_create(void)
{
    long guard =
        raw_syscall(SYS_mmap, NULL, arch_page_size() + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
    if (guard < 0)
        return NULL;
    raw_syscall(SYS_mprotect, guard, arch_page_size(), PROT_NONE);
    return (void *)(guard + arch_page_size());
}

void signal_stack_destroy(void *stack)
{
    raw_syscall(SYS_munmap, (char *)stack - arch_page_size(), arch_page_size() + SIGNAL_STACK_SIZE);
}

// Julia, Rust and the sanitizers install no stack where they find one, so this one is hidden.
static int hook_sigaltstack(const stack_t *wanted, stack_t *before)
{
    if (!self.stack || !timer_owns_process())
        return real_sigaltstack(wanted, before);
    stack_t own = { .ss_sp = self.stack, .ss_size = SIGNAL_STACK_SIZE }, old;
    stack_t asked = wanted ? *wanted : own;
    bool disables = asked.ss_flags == SS_DISABLE;
    bool is_small = !asked.ss_flags && asked.ss_size >= SMALLEST_VALID_STACK &&
                    asked.ss_size < SMALLEST_SHARED_STACK;
    if (real_sigaltstack(disables || is_small ? &own : wanted, &old) != 0)
        return -1;
    if (old.ss_sp == self.stack)
        old = (stack_t){ self.replaced_stack.ss_sp,
                         self.replaced_stack.ss_size ? old.ss_flags : SS_DISABLE,
                         self.replaced_stack.ss_size };
    if (wanted)
        self.replaced_stack = is_small ? asked : (stack_t){ 0 };
    if (before)
        *before = old;
    return 0;
}

void signals_enter_thread(void *stack, bool blocked)
{
    stack_t own = { .ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE }, old = { 0 };
    self.stack = stack;
    raw_syscall(SYS_sigaltstack, NULL, &old);
    if (old.ss_flags & SS_DISABLE)
        raw_syscall(SYS_sigaltstack, &own, NULL);
    self.seems_blocked = is_really_blocked() || blocked;
    change_real_mask(SIG_UNBLOCK);
}

void signals_leave_thread(void)
{
    stack_t none = { .ss_flags = SS_DISABLE }, old = { 0 };
    raw_syscall(SYS_sigaltstack, NULL, &old);
    // A thread that exits from a handler is still on it.
    if (self.stack && (old.ss_sp != self.stack || raw_syscall(SYS_sigaltstack, &none, NULL) == 0))
        signal_stack_destroy(self.stack);
    self.stack = NULL;
}

const struct hook signal_hooks[] = {
    HOOK(sigaction),   HOOK(__sigaction),
    HOOK(signal),      HOOK(bsd_signal),
    HOOK(sysv_signal), HOOK(__sysv_signal),
    HOOK(sigprocmask), HOOK(pthread_sigmask),
    HOOK(sigaltstack), { 0 },
};
