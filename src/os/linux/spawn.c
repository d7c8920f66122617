#include "os/spawn.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define TIME_TO_END_NS (5 * NS_PER_S)

enum {
    CALL_PIDFD_OPEN = 434, // newer than some C libraries' headers
    LARGEST_OUTPUT = 64 << 20,
    CHECK_PERIOD_MS = 5
};

// Returns 0 or an error number.
static int start_program(const struct spawn_request *request, int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (request->keep_errors)
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    // It would otherwise inherit the signals that this thread blocks.
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure =
        posix_spawnp(pid, request->command[0], &actions, &attributes, request->command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static struct spawn_outcome await_program(pid_t pid, int64_t deadline_ns)
{
    // It ends the wait at once. Without it, before Linux 5.3, poll only sleeps.
    AUTO_CLOSE int exit_fd = (int)syscall(CALL_PIDFD_OPEN, pid, 0);
    bool timed_out = false;
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int64_t overdue_ns = monotonic_ns() - deadline_ns;
        timed_out = overdue_ns > 0;
        if (timed_out)
            kill(pid, overdue_ns > TIME_TO_END_NS ? SIGKILL : SIGTERM);
        poll(&(struct pollfd){ .fd = exit_fd, .events = POLLIN }, 1, CHECK_PERIOD_MS);
    }
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return (struct spawn_outcome){ code, timed_out };
}

// Files in memory take the place of pipes, which the program's descendants could hold open.
bool spawn_and_wait(const struct spawn_request *request, buffer *output,
                    struct spawn_outcome *outcome)
{
    AUTO_CLOSE int input_fd = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
    if (input_fd < 0 || output_fd < 0 ||
        !file_write_fd(input_fd, request->input.data, request->input.size) ||
        lseek(input_fd, 0, SEEK_SET) != 0)
        return false;
    signal(SIGCHLD, SIG_DFL); // if it was inherited as ignored, the exit status would be lost
    pid_t pid = 0;
    errno = start_program(request, input_fd, output_fd, &pid);
    if (errno)
        return false;
    *outcome = await_program(pid, monotonic_ns() + request->timeout_ns);
    lseek(output_fd, 0, SEEK_SET);
    file_read_fd(output_fd, LARGEST_OUTPUT, output);
    return true;
}

static void run_detached(bool (*start)(void *), void *argument, int lifeline, int started)
{
    setsid();
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (!start(argument))
        return;
    dup2(nothing, STDERR_FILENO);
    if (file_write_fd(started, "", 1))
        interrupt_wait(-1, lifeline);
}

// It runs in a grandchild, which is no child of this process once the one between has exited.
int spawn_detached(bool (*start)(void *), void *argument)
{
    int lifeline[2] = { -1, -1 }, started[2] = { -1, -1 };
    pid_t between = pipe2(lifeline, O_CLOEXEC) || pipe2(started, O_CLOEXEC) ? -1 : fork();
    if (between == 0) {
        close(lifeline[1]);
        if (fork() == 0)
            run_detached(start, argument, lifeline[0], started[1]);
        _exit(0);
    }
    close_pointee(&lifeline[0]);
    close_pointee(&started[1]);
    char byte;
    bool is_running = false;
    if (between > 0) {
        waitpid(between, NULL, 0);
        is_running = read(started[0], &byte, 1) == 1;
        errno = 0;
    }
    close_pointee(&started[0]);
    if (!is_running)
        close_pointee(&lifeline[1]);
    return is_running ? lifeline[1] : -1;
}
