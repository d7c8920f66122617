// Keeps the timer's signal handled, while the program sees the action that it asked for.
#include "arch/agent_arch.h"
#include "timer/timer.h"

// For a program that uses SIGURG. Real-time signals queue, so the timer's cannot swallow another.
// The last few are favourites of emulators and thread libraries.
#define SPARE_SIGNAL (_NSIG - 4)

int timer_signal = SIGURG;

static const struct sigaction ignoring = { .sa_handler = SIG_IGN };
static struct sigaction programs_action;
static _Atomic int ignoring_launches;

static __typeof__(sigaction) *real_sigaction, *real___sigaction;
static __typeof__(signal) *real_signal, *real_bsd_signal, *real_ssignal, *real_sysv_signal,
    *real___sysv_signal;

static bool handles(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void act_for_program(siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = programs_action;
    if (action.sa_handler == SIG_DFL && timer_signal != SIGURG) {
        // It ends the process, as soon as this handler has returned.
        real_sigaction(timer_signal, &action, NULL);
        raw_syscall(SYS_tgkill, raw_syscall(SYS_getpid), raw_syscall(SYS_gettid), timer_signal);
    }
    if (!handles(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        programs_action.sa_handler = SIG_DFL;
    uint64_t mask = context->uc_sigmask.__val[0] | action.sa_mask.__val[0] |
                    (action.sa_flags & SA_NODEFER ? 0 : signal_bit(timer_signal));
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(timer_signal, info, context);
    else
        action.sa_handler(timer_signal);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (!timer_handle(info, context) && !masks_leave_pending(info, context))
        act_for_program(info, context);
}

static bool install_handler(struct sigaction *before)
{
    // Whether a call is restarted matters only for the program's own signals.
    bool restart = before || !handles(&programs_action) || programs_action.sa_flags & SA_RESTART;
    struct sigaction action = { .sa_sigaction = on_signal,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | (restart ? SA_RESTART : 0) };
    // Also libc's own signals, which sigfillset leaves out: a cancelled thread would not return.
    action.sa_mask.__val[0] = UINT64_MAX;
    return real_sigaction(timer_signal, &action, before) == 0;
}

// False once the program has taken the signal by a bare system call.
static bool is_installed(void)
{
    struct sigaction real;
    return real_sigaction(timer_signal, NULL, &real) == 0 && real.sa_sigaction == on_signal;
}

bool signals_take_over(void)
{
    // A sanitizer's `sigaction` would hold signals back, and is not yet ready to be called.
    struct sigaction inherited;
    if (!real_sigaction || real_sigaction(SIGURG, NULL, &inherited) != 0)
        return false;
    if (inherited.sa_handler != SIG_DFL || masks_single_out(SIGURG))
        timer_signal = SPARE_SIGNAL;
    return install_handler(&programs_action);
}

void signals_leave_sigurg(const struct sigaction *action)
{
    masks_reveal();
    real_sigaction(SIGURG, action ?: &programs_action, NULL);
    timer_signal = SPARE_SIGNAL;
    install_handler(&programs_action);
    masks_enter_thread(false);
}

void signals_give_back(void)
{
    if (is_installed()) {
        // This drops any timer's signal that is still pending.
        if (timer_signal != SIGURG || handles(&programs_action))
            real_sigaction(timer_signal, &ignoring, NULL);
        real_sigaction(timer_signal, &programs_action, NULL);
    }
    masks_reveal();
}

// A child of vfork has actions of its own but shares `programs_action`, so it gets the real one.
static bool uses_real_action(int number)
{
    if (number != timer_signal)
        return true;
    if (timer_owns_process())
        return false;
    if (is_installed())
        real_sigaction(number, &programs_action, NULL);
    return true;
}

static void swap_action(const struct sigaction *action, struct sigaction *before)
{
    struct sigaction old = programs_action;
    if (action && (action->sa_handler == SIG_DFL || !timer_leave_sigurg(action))) {
        if (timer_signal == SIGURG && handles(action) && !timer_list_is_closed()) {
            timer_list_close();
            agent_report_withdrawal(WITHDRAWAL_SIGURG);
        }
        programs_action = *action;
        install_handler(NULL);
    }
    if (before)
        *before = old;
}

int signals_set_action(int number, const struct sigaction *action, struct sigaction *before)
{
    if (uses_real_action(number))
        return real_sigaction(number, action, before);
    swap_action(action, before);
    return 0;
}
#define hook_sigaction signals_set_action
#define hook___sigaction signals_set_action

static sighandler_t swap_handler(__typeof__(signal) *real, int number, sighandler_t handler,
                                 int flags)
{
    if (handler == SIG_ERR || uses_real_action(number))
        return real(number, handler);
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, before;
    action.sa_mask.__val[0] = flags & SA_NODEFER ? 0 : signal_bit(number);
    swap_action(&action, &before);
    return before.sa_handler;
}

static sighandler_t hook_signal(int number, sighandler_t handler)
{
    return swap_handler(real_signal, number, handler, SA_RESTART);
}
#define hook_bsd_signal hook_signal
#define hook_ssignal hook_signal

static sighandler_t hook_sysv_signal(int number, sighandler_t handler)
{
    return swap_handler(real_sysv_signal, number, handler, (int)SA_RESETHAND | SA_NODEFER);
}
#define hook___sysv_signal hook_sysv_signal

// An exec resets a handler, and keeps SIG_IGN.
struct exec_changes signals_before_exec(void)
{
    bool ignores = programs_action.sa_handler == SIG_IGN && !uses_real_action(timer_signal);
    if (ignores) {
        ignoring_launches++;
        real_sigaction(timer_signal, &ignoring, NULL);
    }
    return (struct exec_changes){ ignores, masks_reveal() };
}

void signals_after_exec(struct exec_changes changes)
{
    if (changes.action && --ignoring_launches == 0 && timer_owns_process())
        install_handler(NULL);
    if (changes.mask)
        masks_hide();
}

const struct hook signal_hooks[] = {
    HOOK(sigaction), HOOK(__sigaction), HOOK(signal),        HOOK(bsd_signal),
    HOOK(ssignal),   HOOK(sysv_signal), HOOK(__sysv_signal), { 0 },
};
