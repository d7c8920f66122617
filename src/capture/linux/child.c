#include "capture/child.h"

#include "capture/linux/group_signals.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/system.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct child_control {
    int fd; // a socket to the child, until it is released
    struct group_listener *listener;
    sigset_t original_mask;
};

static const int passed_on[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGCONT, SIGTSTP, SIGXCPU };

static sigset_t watched_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < ARRAY_LEN(passed_on); i++)
        sigaddset(&signals, passed_on[i]);
    return signals;
}

static _Noreturn void run_command(int control_fd, char *const *argv, const sigset_t *mask)
{
    // Each setting ends in a NUL, and a line break ends them all.
    buffer settings = { 0 };
    if (!file_read_fd(control_fd, SIZE_MAX / 2, &settings) || !settings.len ||
        vec_last(&settings) != '\n')
        _exit(EXIT_RECORDER_FAILED);
    char *text = buffer_text(&settings);
    for (size_t at = 0; at < settings.len - 1; at += strlen(text + at) + 1)
        putenv(text + at);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);
    int cause = errno;
    file_write_fd(control_fd, &cause, sizeof cause);
    _exit(EXIT_NOT_FOUND);
}

// Called after the fork, so that the command inherits none of these changes.
static void adjust_recorder(void)
{
    signal(SIGCHLD, SIG_DFL);
    system_lift_limits();
    // Under Yama, only a descendant's memory can be read, so orphans must stay descendants.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool child_prepare(struct child *child, char *const *argv, struct error *error)
{
    *child = (struct child){ .control = xmalloc(sizeof *child->control) };
    child->control->fd = -1;
    sigset_t watched = watched_signals();
    sigprocmask(SIG_BLOCK, &watched, &child->control->original_mask);
    child->control->listener = group_listener_start();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start %s: %s; raise ulimit -n", argv[0], strerror(errno));
    AUTO_CLOSE int childs_end = ends[1];
    child->control->fd = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(child->control->fd);
        run_command(childs_end, argv, &child->control->original_mask);
    }
    if (pid < 0)
        return error_set(error, "cannot start %s: %s; raise ulimit -u", argv[0], strerror(errno));
    child->pid = (uint32_t)pid;
    adjust_recorder();
    return true;
}

int child_release(struct child *child, const char *name, const string_vec *settings,
                  struct error *error)
{
    AUTO_CLOSE int control_fd = child->control->fd;
    child->control->fd = -1;
    AUTO_VEC buffer message = { 0 };
    vec_for_each (setting, settings)
        buffer_add(&message, *setting, strlen(*setting) + 1);
    buffer_add_byte(&message, '\n');
    int cause;
    // A successful exec closes the other end.
    if (!file_write_fd(control_fd, message.items, message.len) || shutdown(control_fd, SHUT_WR) ||
        read(control_fd, &cause, sizeof cause) != sizeof cause)
        return 0;
    waitpid((pid_t)child->pid, NULL, 0);
    error_format(error, "cannot run %s: %s; %s", name, strerror(cause),
                 cause == ENOENT ? "check the name and PATH"
                                 : "check that it is an executable file");
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

// The shell sees only the recorder, so that must stop when job control stops the command.
static void stop_like(int signal_number)
{
    if (signal_number != SIGTSTP && signal_number != SIGTTIN && signal_number != SIGTTOU)
        return;
    sigset_t only, saved;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    raise(signal_number);
    pthread_sigmask(SIG_UNBLOCK, &only, &saved);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

static struct child_ending ending_of(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return (struct child_ending){ .exit_code = WEXITSTATUS(wait_status) };
    int number = WTERMSIG(wait_status);
    return (struct child_ending){ 128 + number, number, number == SIGTERM || number == SIGHUP };
}

static void reap(struct child *child)
{
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0;) {
        if (pid == (pid_t)child->pid && WIFSTOPPED(status)) {
            stop_like(WSTOPSIG(status));
        } else if (pid == (pid_t)child->pid) {
            child->ended = true;
            child->ending = ending_of(status);
            child->cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
                            (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
        }
    }
}

static void pass_on(const struct child *child, const siginfo_t *info)
{
    // What the terminal, a scheduler or `kill -- -PGID` sent to the whole group has reached it.
    bool to_group = group_listener_received(child->control->listener, info->si_signo) &&
                    getpgid((pid_t)child->pid) == getpgrp();
    if (!to_group && info->si_pid != (pid_t)child->pid)
        kill((pid_t)child->pid, info->si_signo);
}

bool child_wait(struct child *child, int64_t deadline_ns)
{
    sigset_t watched = watched_signals();
    for (reap(child); !child->ended; reap(child)) {
        int64_t left_ns = deadline_ns - monotonic_ns();
        if (deadline_ns && left_ns <= 0)
            return false;
        struct timespec timeout = timespec_from_ns(left_ns);
        siginfo_t info;
        if (sigtimedwait(&watched, &info, deadline_ns ? &timeout : NULL) > 0 &&
            info.si_signo != SIGCHLD)
            pass_on(child, &info);
    }
    return true;
}

void child_deinit(struct child *child)
{
    if (child->control->fd >= 0) {
        close(child->control->fd);
        if (child->pid)
            waitpid((pid_t)child->pid, NULL, 0);
    }
    group_listener_stop(child->control->listener);
    // Signals that came while the file was finished were meant for the command.
    sigset_t watched = watched_signals();
    while (sigtimedwait(&watched, NULL, &(struct timespec){ 0 }) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &child->control->original_mask, NULL);
    free(child->control);
}

int exit_like(struct child_ending ending)
{
    if (!ending.signal_number)
        return ending.exit_code;
    fflush(NULL);
    // The recorder's core dump would overwrite the command's.
    prctl(PR_SET_DUMPABLE, 0);
    signal(ending.signal_number, SIG_DFL);
    raise(ending.signal_number);
    return ending.exit_code;
}
