// The BSD and System V functions for signals, which shells still use. Inside libc they would get
// past the hooks of sigaction and sigprocmask, so here they are made of those.
#include "timer/timer.h"

static int (*real_sigblock)(int), (*real_sigsetmask)(int), (*real_siggetmask)(void);
static int (*real_sighold)(int), (*real_sigrelse)(int), (*real_sigignore)(int);
static sighandler_t (*real_sigset)(int, sighandler_t);

// Returns the mask as it was.
static uint64_t change_bits(int how, uint64_t bits)
{
    sigset_t set = { { bits } }, before = { { 0 } };
    masks_change(how, &set, &before);
    return before.__val[0];
}

static int hook_sigblock(int bits)
{
    return (int)change_bits(SIG_BLOCK, (uint32_t)bits);
}

static int hook_sigsetmask(int bits)
{
    return (int)change_bits(SIG_SETMASK, (uint32_t)bits);
}

static int hook_siggetmask(void)
{
    return hook_sigblock(0);
}

static int hook_sighold(int number)
{
    if (number != timer_signal)
        return real_sighold(number);
    change_bits(SIG_BLOCK, signal_bit(number));
    return 0;
}

static int hook_sigrelse(int number)
{
    if (number != timer_signal)
        return real_sigrelse(number);
    change_bits(SIG_UNBLOCK, signal_bit(number));
    return 0;
}

static int hook_sigignore(int number)
{
    return signals_set_action(number, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
}

static sighandler_t hook_sigset(int number, sighandler_t handler)
{
    if (number != timer_signal)
        return real_sigset(number, handler);
    bool holds = handler == SIG_HOLD;
    struct sigaction action = { .sa_handler = handler }, before;
    if (signals_set_action(number, holds ? NULL : &action, &before) != 0)
        return SIG_ERR;
    uint64_t blocked = change_bits(holds ? SIG_BLOCK : SIG_UNBLOCK, signal_bit(number));
    return blocked & signal_bit(number) ? SIG_HOLD : before.sa_handler;
}

const struct hook old_signal_hooks[] = {
    HOOK(sigblock), HOOK(sigsetmask), HOOK(siggetmask), HOOK(sighold),
    HOOK(sigrelse), HOOK(sigignore),  HOOK(sigset),     { 0 },
};
