// Reports each program that the process starts, so that the recorder can name those in which the
// agent never turns up. The kernel itself ends a timer, and drops its signal, at an exec.
#include "arch/agent_arch.h"
#include "os/clock.h"
#include "timer/timer.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static __typeof__(execve) *real_execve, *real_execvpe;
static __typeof__(execv) *real_execv, *real_execvp;
static __typeof__(execl) *real_execl, *real_execlp, *real_execle;
static __typeof__(fexecve) *real_fexecve;
static __typeof__(posix_spawn) *real_posix_spawn, *real_posix_spawnp;
static __typeof__(system) *real_system;
static __typeof__(popen) *real_popen;
static int (*real_execveat)(int, const char *, char *const *, char *const *, int);

// Under a seccomp filter, even the clock may be out of bounds.
static int64_t launch_time_ns(void)
{
    return agent_link() ? monotonic_ns() : 0;
}

static void report_launch(pid_t pid, int64_t since_ns, const char *program,
                          char *const *environment)
{
    struct launch launch = { since_ns, pid, agent_preloads(environment, AGENT_FILE_NAME) };
    if (agent_shares_pids())
        agent_write(RECORD_LAUNCH, &launch, sizeof launch, program, AGENT_WAIT);
}

static struct exec_changes begin_exec(const char *program, char *const *environment)
{
    if (timer_owns_process())
        timer_report_thread();
    // A child that is alone in a new namespace has no pid that the recorder knows.
    if (raw_syscall(SYS_getppid))
        report_launch((pid_t)raw_syscall(SYS_getpid), launch_time_ns(), program, environment);
    return signals_before_exec();
}

static int fail_exec(struct exec_changes changes)
{
    signals_after_exec(changes);
    report_launch((pid_t)raw_syscall(SYS_getpid), launch_time_ns(), "", NULL);
    return -1;
}

static int exec_with(__typeof__(execve) *real, const char *program, char *const *arguments,
                     char *const *environment)
{
    struct exec_changes changes = begin_exec(program, environment);
    real(program, arguments, environment);
    return fail_exec(changes);
}

static int hook_execve(const char *path, char *const *arguments, char *const *environment)
{
    return exec_with(real_execve, path, arguments, environment);
}

static int hook_execvpe(const char *name, char *const *arguments, char *const *environment)
{
    return exec_with(real_execvpe, name, arguments, environment);
}

static int hook_execv(const char *path, char *const *arguments)
{
    return exec_with(real_execve, path, arguments, environ);
}

static int hook_execvp(const char *name, char *const *arguments)
{
    return exec_with(real_execvpe, name, arguments, environ);
}

static int hook_fexecve(int fd, char *const *arguments, char *const *environment)
{
    struct exec_changes changes =
        begin_exec(arguments && *arguments ? *arguments : "?", environment);
    real_fexecve(fd, arguments, environment);
    return fail_exec(changes);
}

static int hook_execveat(int folder, const char *path, char *const *arguments,
                         char *const *environment, int flags)
{
    const char *program = path && *path ? path : arguments && *arguments ? *arguments : "?";
    struct exec_changes changes = begin_exec(program, environment);
    real_execveat(folder, path, arguments, environment, flags);
    return fail_exec(changes);
}

static int exec_list(__typeof__(execve) *real, const char *program, const char *first, va_list rest,
                     bool ends_in_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec_with(real, program, arguments,
                     ends_in_environment ? va_arg(rest, char **) : environ);
}

#define LIST_HOOK(name, real, ends_in_environment)                               \
    static int hook_##name(const char *program, const char *first, ...)          \
    {                                                                            \
        va_list rest;                                                            \
        va_start(rest, first);                                                   \
        int result = exec_list(real, program, first, rest, ends_in_environment); \
        va_end(rest);                                                            \
        return result;                                                           \
    }
LIST_HOOK(execl, real_execve, false)
LIST_HOOK(execlp, real_execvpe, false)
LIST_HOOK(execle, real_execve, true)

#define SPAWN_HOOK(name)                                                                       \
    static int hook_##name(                                                                    \
        pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,            \
        const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) \
    {                                                                                          \
        pid_t unwanted, *child = pid ? pid : &unwanted;                                        \
        int64_t since_ns = launch_time_ns();                                                   \
        struct exec_changes changes = signals_before_exec();                                   \
        int result = real_##name(child, program, actions, attributes, arguments, environment); \
        signals_after_exec(changes);                                                           \
        if (result == 0)                                                                       \
            report_launch(*child, since_ns, program, environment);                             \
        return result;                                                                         \
    }
SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

// These two spawn from inside libc, and give no pid to report.
static int hook_system(const char *command)
{
    struct exec_changes changes = signals_before_exec();
    int status = real_system(command);
    signals_after_exec(changes);
    return status;
}

static FILE *hook_popen(const char *command, const char *mode)
{
    struct exec_changes changes = signals_before_exec();
    FILE *pipe = real_popen(command, mode);
    signals_after_exec(changes);
    return pipe;
}

const struct hook launch_hooks[] = {
    HOOK(execve),       HOOK(execvpe),  HOOK(execv),
    HOOK(execvp),       HOOK(fexecve),  HOOK(execl),
    HOOK(execlp),       HOOK(execle),   HOOK(posix_spawn),
    HOOK(posix_spawnp), HOOK(execveat), HOOK(system),
    HOOK(popen),        { 0 },
};
