#include "capture/linux/group_signals.h"

#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

// A scheduler signals a job's processes one after another.
#define GRACE_NS (50 * NS_PER_MS)

struct signal_witness {
    pid_t pid;
    int fd;
};

static _Noreturn void answer_questions(int fd)
{
    // With Auger's name, `pkill auger` would look like a signal to the group.
    prctl(PR_SET_NAME, "signal-witness");
    memset(program_invocation_name, '-', strlen(program_invocation_name));
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (standard != fd)
            close(standard);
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

struct signal_witness *signal_witness_start(void)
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
    return xmemdup(&(struct signal_witness){ pid, ends[0] }, sizeof(struct signal_witness));
}

void signal_witness_stop(struct signal_witness *witness)
{
    if (!witness)
        return;
    shutdown(witness->fd, SHUT_RDWR);
    close(witness->fd);
    waitpid(witness->pid, NULL, 0);
    free(witness);
}

bool signal_witness_saw(const struct signal_witness *witness, int signal_number)
{
    uint8_t asked = (uint8_t)signal_number, saw = 0;
    return witness && send(witness->fd, &asked, 1, MSG_NOSIGNAL) == 1 &&
           read(witness->fd, &saw, 1) == 1 && saw;
}
