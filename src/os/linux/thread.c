#include "os/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t blocked, saved;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (failure) {
        fprintf(stderr, "auger: cannot start a thread: %s; raise ulimit -u or -v\n",
                strerror(failure));
        _exit(125);
    }
    pthread_setname_np(thread, name);
    return thread;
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
