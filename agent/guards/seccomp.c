// Reads each seccomp filter before the program installs it, and withdraws the agent unless the
// filter leaves it the calls that it needs.
//
// A filter outlives an exec, and cannot be read afterwards. So a variable holds the number of
// filters that are known to be harmless, and a program that starts with more gets no agent.
#include "arch/agent_arch.h"
#include "base/memory.h"
#include "guards/guards.h"
#include "timer/timer.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

// The agent copes when a call that it `tries` fails, but not when one that it `needs` does.
static const uint16_t needs[] = { SYS_close,     SYS_read,       SYS_getpid,  SYS_gettid,
                                  SYS_geteuid,   SYS_munmap,     SYS_madvise, SYS_rt_sigprocmask,
                                  SYS_nanosleep, SYS_getsockopt, SYS_sendmsg, SYS_recvmsg,
                                  ARCH_SYS_POLL };
static const uint16_t tries[] = { SYS_openat,    SYS_mmap,    SYS_mprotect,         SYS_socket,
                                  SYS_connect,   SYS_kill,    SYS_process_vm_readv, SYS_tgkill,
                                  SYS_pwrite64,  SYS_fcntl,   SYS_memfd_create,     SYS_getrlimit,
                                  SYS_ftruncate, SYS_munlock, SYS_getrusage };
static const uint16_t timer_needs[] = { SYS_rt_sigreturn, SYS_rt_sigaction,
                                        SYS_sigaltstack,  SYS_clock_gettime,
                                        SYS_timer_create, SYS_timer_settime,
                                        SYS_timer_delete, SYS_rt_sigqueueinfo,
                                        SYS_getppid,      SYS_rt_tgsigqueueinfo };
static const uint16_t timer_tries[] = { SYS_prctl };

static __typeof__(prctl) *real_prctl;
static __typeof__(syscall) *real_syscall;

static void take_status_line(const char *line, void *count)
{
    // Before Linux 5.9 there is only the first, the mode, which then stands for the count.
    if (strncmp(line, "Seccomp:\t", strlen("Seccomp:\t")) == 0 ||
        strncmp(line, "Seccomp_filters:\t", strlen("Seccomp_filters:\t")) == 0) {
        line = strchr(line, '\t') + 1;
        *(uint64_t *)count = agent_take_number(&line, 10);
    }
}

static uint64_t count_filters(void)
{
    char room[2048];
    uint64_t count = 0;
    agent_read_lines("/proc/thread-self/status", room, sizeof room, take_status_line, &count);
    return count;
}

bool seccomp_is_known_harmless(char **environment)
{
    const char *harmless = agent_variable(environment, AGENT_FILTERS_VARIABLE);
    return !harmless || count_filters() <= agent_take_number(&harmless, 10);
}

// In place, since the program may have copied the pointers of its environment already.
static void vouch_for_filters(void)
{
    char *digits = agent_variable(environ, AGENT_FILTERS_VARIABLE);
    uint64_t count = count_filters();
    for (size_t at = digits ? strlen(digits) : 0; at--; count /= 10)
        digits[at] = (char)('0' + count % 10);
}

static bool passes(const struct sock_fprog *filter, const uint16_t *calls, size_t count,
                   enum filter_verdict worst)
{
    for (size_t i = 0; i < count; i++)
        if (filter_judge(filter, calls[i]) > worst)
            return false;
    return true;
}

static bool is_harmless(const struct sock_fprog *filter, const struct agent_settings *settings)
{
    return passes(filter, needs, ARRAY_LEN(needs), FILTER_ALLOWS) &&
           passes(filter, tries, ARRAY_LEN(tries), FILTER_FAILS) &&
           (!settings->timer_period_ns ||
            (passes(filter, timer_needs, ARRAY_LEN(timer_needs), FILTER_ALLOWS) &&
             passes(filter, timer_tries, ARRAY_LEN(timer_tries), FILTER_FAILS)));
}

static bool is_bad_pointer(const void *pointer)
{
    // Under an earlier filter, the agent may have no way to tell.
    return !pointer || (!agent_can_read((uint64_t)pointer) && agent_can_read((uint64_t)&pointer));
}

// libseccomp learns what the kernel offers from calls that must fail.
static bool is_refused_by_kernel(const struct sock_fprog *filter)
{
    return is_bad_pointer(filter) || !filter->len || filter->len > BPF_MAXINSNS ||
           is_bad_pointer(filter->filter) || is_bad_pointer(filter->filter + filter->len - 1);
}

// `filter` is NULL for the strict mode. Returns whether the agent stays.
static bool prepare_for(const struct sock_fprog *filter, bool reaches_all_threads)
{
    const struct agent_shared *shared = agent_link();
    bool stays = shared && filter && is_harmless(filter, &shared->settings);
    if (!stays) {
        timer_withdraw();
        agent_withdraw(WITHDRAWAL_SECCOMP);
    }
    bool can_nap = raw_syscall(SYS_nanosleep, NULL) == -EFAULT;
    for (int call = 0; call < AGENT_CALL_NUMBERS; call++)
        if (!filter || filter_judge(filter, call) == FILTER_PUNISHES)
            agent_forbid_call(call);
    if (!stays && reaches_all_threads && can_nap)
        agent_await_calls();
    return stays;
}

static int hook_prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    unsigned long mode = va_arg(rest, unsigned long), third = va_arg(rest, unsigned long),
                  fourth = va_arg(rest, unsigned long), fifth = va_arg(rest, unsigned long);
    va_end(rest);
    const struct sock_fprog *filter = (const struct sock_fprog *)third;
    bool stays = false;
    if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT)
        prepare_for(NULL, false);
    else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER &&
             !is_refused_by_kernel(filter))
        stays = prepare_for(filter, false);
    int result = real_prctl(option, mode, third, fourth, fifth);
    if (stays)
        vouch_for_filters();
    return result;
}

static long call_seccomp(unsigned operation, unsigned flags, const struct sock_fprog *filter)
{
    bool stays = false;
    if (operation == SECCOMP_SET_MODE_STRICT && !flags && !filter)
        prepare_for(NULL, false);
    else if (operation == SECCOMP_SET_MODE_FILTER && !is_refused_by_kernel(filter))
        stays = prepare_for(filter, flags & SECCOMP_FILTER_FLAG_TSYNC);
    long result = real_syscall(SYS_seccomp, operation, flags, filter);
    if (stays)
        vouch_for_filters();
    return result;
}

// Like libc's own, it passes on six arguments, however many it was given.
static long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp)
        return call_seccomp(a, b, (const struct sock_fprog *)c);
    if (number == SYS_prctl && a == PR_SET_SECCOMP)
        return hook_prctl(PR_SET_SECCOMP, b, c, d, e);
    return real_syscall(number, a, b, c, d, e, f);
}

const struct hook seccomp_hooks[] = { HOOK(prctl), HOOK(syscall), { 0 } };
