#include "capture/linux/group_signals.h"

#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

// A batch scheduler signals a job's processes one after another, so the listener waits this long.
#define GRACE_NS (50 * NS_PER_MS)

struct group_listener {
    pid_t pid;
    int fd;
};

static _Noreturn void answer_questions(int fd)
{
    // With Auger's name, `pkill auger` would look like a signal to the group.
    prctl(PR_SET_NAME, "signal-witness");
    memset(program_invocation_name, '-', strlen(program_invocation_name));
    // It may outlive a killed recorder for a moment, and must not hold its claim on the profile.
    // That was opened earlier, so it has a lower number.
    for (int other = 0; other <= MAX(fd, STDERR_FILENO); other++)
        if (other != fd)
            close(other);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    for (uint8_t asked; read(fd, &asked, 1) == 1;) {
        sigemptyset(&signals);
        sigaddset(&signals, asked);
        struct timespec grace = timespec_from_ns(GRACE_NS);
        uint8_t saw = sigtimedwait(&signals, NULL, &grace) == asked;
        file_write_fd(fd, &saw, 1);
    }
    _exit(0);
}

struct group_listener *group_listener_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    pid_t pid = fork();
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        answer_questions(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return NULL;
    }
    return xmemdup(&(struct group_listener){ pid, ends[0] }, sizeof(struct group_listener));
}

void group_listener_stop(struct group_listener *listener)
{
    if (!listener)
        return;
    shutdown(listener->fd, SHUT_RDWR);
    close(listener->fd);
    waitpid(listener->pid, NULL, 0);
    free(listener);
}

bool group_listener_received(const struct group_listener *listener, int signal_number)
{
    uint8_t asked = (uint8_t)signal_number, saw = 0;
    return listener && send(listener->fd, &asked, 1, MSG_NOSIGNAL) == 1 &&
           read(listener->fd, &saw, 1) == 1 && saw;
}
