// Keeps the timer's signal open in a thread that blocks all signals, while the program sees the
// mask that it asked for.
//
// Masks also change where no hook sees it: as a handler returns, in siglongjmp, and by bare system
// calls. So the real mask itself says whether the signal seems blocked, through a stand-in, a
// signal that Linux never sends and that programs block only along with all others:
//
//     the program blocks        the real mask has        the timer
//     both                      the stand-in             runs
//     the timer's signal alone  the timer's signal       takes another signal, or stops meanwhile
#include "arch/agent_arch.h"
#include "timer/timer.h"

#define STAND_IN SIGSTKFLT

static AGENT_THREAD_LOCAL struct {
    // The program blocked the stand-in without the timer's signal. A thread whose start was not
    // seen takes the likelier case.
    bool stand_in_is_alone;
    bool withholds_timer;  // the signal is really blocked
    uint32_t revealed_pid; // the last process without timers that was given the real mask
} self;

static __typeof__(sigprocmask) *real_sigprocmask, *real_pthread_sigmask;

static uint64_t read_real(void)
{
    uint64_t mask = 0;
    raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask;
}

bool masks_single_out(int number)
{
    return (read_real() & (signal_bit(number) | signal_bit(STAND_IN))) == signal_bit(number);
}

static void change_real(int how)
{
    uint64_t only = signal_bit(timer_signal);
    raw_syscall(SYS_rt_sigprocmask, how, &only, NULL, sizeof only);
}

static uint64_t as_seen(uint64_t real)
{
    return !self.stand_in_is_alone && real & signal_bit(STAND_IN) ? real | signal_bit(timer_signal)
                                                                  : real;
}

static bool reveal(void)
{
    uint64_t real = self.stand_in_is_alone ? 0 : read_real();
    if (as_seen(real) == real)
        return false;
    change_real(SIG_BLOCK);
    return true;
}

// A child of vfork shares `self` with its parent, so it must use the real mask from here on.
static bool uses_real_mask(void)
{
    if (timer_owns_process())
        return false;
    uint32_t pid = raw_syscall(SYS_getpid);
    if (self.revealed_pid != pid)
        reveal();
    self.revealed_pid = pid;
    return true;
}

bool masks_reveal(void)
{
    return !self.stand_in_is_alone && !uses_real_mask() && reveal();
}

void masks_hide(void)
{
    change_real(SIG_UNBLOCK);
}

bool masks_hide_signal(void)
{
    return !self.stand_in_is_alone;
}

bool masks_withhold_timer(void)
{
    return self.withholds_timer;
}

static void withhold_timer(bool withheld)
{
    if (self.withholds_timer == withheld)
        return;
    self.withholds_timer = withheld;
    timer_set_running(!withheld);
}

void masks_enter_thread(bool hidden)
{
    uint64_t real = read_real();
    bool is_blocked = real & signal_bit(timer_signal);
    self.stand_in_is_alone = !is_blocked && !hidden;
    self.withholds_timer = is_blocked && !(real & signal_bit(STAND_IN));
    if (timer_list_is_closed())
        reveal();
    else if (is_blocked && !self.withholds_timer)
        masks_hide();
}

// It sends the signal again, to a thread that will take it or to none.
bool masks_leave_pending(siginfo_t *info, ucontext_t *context)
{
    // Once it is really blocked, only a call such as sigsuspend can have let it in.
    uint64_t real = context->uc_sigmask.__val[0];
    if (as_seen(real) == real)
        return false;
    withhold_timer(true);
    context->uc_sigmask.__val[0] = as_seen(real);
    long pid = raw_syscall(SYS_getpid);
    if (info->si_code == SI_TKILL)
        raw_syscall(SYS_rt_tgsigqueueinfo, pid, raw_syscall(SYS_gettid), timer_signal, info);
    else if (raw_syscall(SYS_rt_sigqueueinfo, pid, timer_signal, info) < 0)
        raw_syscall(SYS_kill, pid, timer_signal);
    return true;
}

// For a change that names neither the timer's signal nor the stand-in.
static int change_others(__typeof__(sigprocmask) *real, int how, const sigset_t *set,
                         sigset_t *before)
{
    bool opens = set && how == SIG_SETMASK;
    int result = real(how, set, before);
    if (result == 0 && before)
        before->__val[0] = as_seen(before->__val[0]);
    if (opens && self.withholds_timer && timer_owns_process())
        withhold_timer(false);
    return result;
}

static int change_mask(__typeof__(sigprocmask) *real, int how, const sigset_t *set,
                       sigset_t *before)
{
    uint64_t named = set ? set->__val[0] : 0, own = signal_bit(timer_signal);
    if (!(named & (own | signal_bit(STAND_IN))) ||
        (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return change_others(real, how, set, before);
    if (uses_real_mask())
        return real(how, set, before);

    uint64_t old = read_real(), seen = as_seen(old);
    uint64_t wanted = how == SIG_BLOCK ? seen | named : how == SIG_UNBLOCK ? seen & ~named : named;
    // What is really blocked, as in a handler, stays so.
    bool newly_blocks = wanted & own && !(old & own);
    bool hides = newly_blocks && wanted & signal_bit(STAND_IN) && !timer_list_is_closed();
    if (newly_blocks && !hides && timer_leave_sigurg(NULL))
        return change_mask(real, how, set, before);

    sigset_t changed = *set;
    changed.__val[0] = hides ? wanted & ~own : wanted;
    if (newly_blocks && !hides)
        withhold_timer(true);
    // A signal that was left pending arrives during the call.
    if (wanted & signal_bit(STAND_IN))
        self.stand_in_is_alone = !(wanted & own);
    int result = real(SIG_SETMASK, &changed, before);
    if (result == 0 && before)
        before->__val[0] = seen;
    if (!(changed.__val[0] & own))
        withhold_timer(false);
    return result;
}

int masks_change(int how, const sigset_t *set, sigset_t *before)
{
    return change_mask(real_sigprocmask, how, set, before);
}
#define hook_sigprocmask masks_change

static int hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    return change_mask(real_pthread_sigmask, how, set, before);
}

const struct hook mask_hooks[] = { HOOK(sigprocmask), HOOK(pthread_sigmask), { 0 } };
