// Every system call of the agent passes here, so that none meets a seccomp filter which would
// punish the program for it.
#include "arch/agent_arch.h"
#include "core/agent.h"

#include <errno.h>

enum {
    NAP_US = 1000,
    MOST_NAPS = 500 // A thread that was cancelled in a call, or lost in a fork, never ends it.
};

static _Atomic bool forbidden[AGENT_CALL_NUMBERS];
static _Atomic uint32_t in_progress;

long agent_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    in_progress++;
    long result = forbidden[number] ? -EPERM : raw_syscall6(number, a, b, c, d, e, f);
    in_progress--;
    return result;
}

void agent_forbid_call(int number)
{
    forbidden[number] = true;
}

void agent_await_calls(void)
{
    // The first nap also lets a signal handler that has made its last call return.
    struct timespec nap = { 0, NAP_US * 1000L };
    int naps = 0;
    do
        raw_syscall6(SYS_nanosleep, (long)&nap, 0, 0, 0, 0, 0);
    while (in_progress && ++naps < MOST_NAPS);
}
