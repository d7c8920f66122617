#include "os/thread.h"

#include "base/fatal.h"
#include "os/clock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool thread_try_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread)
{
    // The kernel kills the process outright when a thread faults with that signal blocked.
    static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE, SIGILL };
    sigset_t blocked, saved;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_LEN(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (failure)
        errno = failure;
    else
        pthread_setname_np(*thread, name);
    return !failure;
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (!thread_try_start(name, run, argument, &thread))
        fatal("cannot start a thread: %s; raise ulimit -u or -v", strerror(errno));
    return thread;
}

size_t thread_usable_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return (size_t)CPU_COUNT(&cores);
    long online = sysconf(_SC_NPROCESSORS_ONLN); // more than the set has room for
    return (size_t)MAX(online, 1);
}

void thread_ask_for_short_waits(int64_t slice_ns)
{
    // The kernel's struct sched_attr, which glibc declares only from 2.41.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { 0 };
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = (uint64_t)slice_ns;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
}
