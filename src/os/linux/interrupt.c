#include "os/interrupt.h"

#include "os/file.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t mask_before_catching, mask_before_postponing;

int interrupt_catch(void)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // as under nohup
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, &mask_before_catching);
    return signalfd(-1, &endings, SFD_CLOEXEC | SFD_NONBLOCK);
}

void interrupt_wait(int caught, int lifeline)
{
    struct pollfd watched[] = { { .fd = caught, .events = POLLIN },
                                { .fd = lifeline, .events = POLLIN } };
    char ignored[256];
    while (!watched[0].revents)
        if (poll(watched, ARRAY_LEN(watched), -1) > 0 && watched[1].revents &&
            read(lifeline, ignored, sizeof ignored) <= 0)
            return;
}

void interrupt_discard(int caught)
{
    for (struct signalfd_siginfo taken; read(caught, &taken, sizeof taken) > 0;)
        continue;
    sigprocmask(SIG_SETMASK, &mask_before_catching, NULL);
    close_pointee(&caught);
}

bool interrupt_is_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

void interrupt_postpone(void)
{
    sigset_t ctrl_c;
    sigemptyset(&ctrl_c);
    sigaddset(&ctrl_c, SIGINT);
    sigprocmask(SIG_BLOCK, &ctrl_c, &mask_before_postponing);
}

void interrupt_allow(void)
{
    sigprocmask(SIG_SETMASK, &mask_before_postponing, NULL);
}
