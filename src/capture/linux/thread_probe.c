// Reads a blocked thread's system call, registers and scheduler times from /proc, and its stack
// from its memory. None of that stops or wakes the thread.
#include "capture/thread_probe.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>

enum {
    LINE_SIZE = 256,
    NO_CALL = -1,
    // Newer than some C libraries' headers.
    CALL_CLONE3 = 435,
    CALL_EPOLL_PWAIT2 = 441,
    CALL_FUTEX_WAITV = 449,
    CALL_FUTEX_WAIT = 455,
};

static bool read_line(const struct probe_request *request, const char *name, char *line)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/%s", request->tid, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, line, LINE_SIZE - 1);
    line[MAX(got, 0)] = '\0';
    return got > 0;
}

static struct thread_times read_times(const struct probe_request *request)
{
    char line[LINE_SIZE], *rest = line;
    read_line(request, "schedstat", line);
    struct thread_times times;
    times.running_ns = strtoll(rest, &rest, 10);
    times.runnable_ns = strtoll(rest, &rest, 10);
    times.timeslices = strtoull(rest, &rest, 10);
    return times;
}

// "CALL ARGUMENT... SP PC", with no arguments for a thread that is in no system call.
static long parse_call(char *line, struct registers *registers)
{
    static const uint8_t order[] = { ARCH_SYSCALL_ARGUMENTS, REGISTER_SP, REGISTER_PC };
    long call = strtol(line, &line, 10);
    *registers = (struct registers){ 0 };
    for (size_t i = call < 0 ? ARRAY_LEN(order) - 2 : 0; i < ARRAY_LEN(order); i++) {
        registers->value[order[i]] = strtoull(line, &line, 16);
        registers->known |= REGISTER_BIT(order[i]);
    }
    return call;
}

// Newer architectures have only the second of each pair, which waits for the same things.
static long modern_call(long call)
{
#define MODERNISE(older, newer) \
    if (call == (older))        \
        return newer;
    ARCH_OLDER_SYSCALLS(MODERNISE)
#undef MODERNISE
    return call;
}

static enum wait_kind kind_of_call(long call, const struct registers *registers)
{
    static const uint8_t arguments[] = { ARCH_SYSCALL_ARGUMENTS };
    uint32_t first = (uint32_t)registers->value[arguments[0]];
    uint32_t second = (uint32_t)registers->value[arguments[1]];
    switch (modern_call(call)) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return WAIT_SLEEP;
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return WAIT_SIGNAL;
    case SYS_futex:
    case CALL_FUTEX_WAITV:
    case CALL_FUTEX_WAIT:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return WAIT_LOCK;
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case CALL_CLONE3:
        return WAIT_PROCESS;
    case SYS_ppoll:
        return second ? WAIT_EVENTS : WAIT_SLEEP;
    case SYS_pselect6:
        return first ? WAIT_EVENTS : WAIT_SLEEP;
    case SYS_epoll_pwait:
    case CALL_EPOLL_PWAIT2:
        return WAIT_EVENTS;
    // These wait for the kernel's own locks and memory, or the call is not known.
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_madvise:
    case SYS_brk:
    case SYS_membarrier:
    case SYS_execve:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_sched_setaffinity:
    case SYS_kill:
    case SYS_tgkill:
    case SYS_restart_syscall:
    case NO_CALL:
        return WAIT_OTHER;
    default: // what else blocks works on files, sockets and devices
        return WAIT_TRANSFER;
    }
}

// Outside a system call, a thread is either stopped or waits for a page.
static enum wait_kind kind_of_wait(uint32_t tid, long call, const struct registers *registers)
{
    if (!registers->value[REGISTER_SP])
        return WAIT_IN_KERNEL_WORKER;
    struct proc_status status;
    bool faulted = call == NO_CALL && proc_read_status(tid, &status) && status.state == 'D';
    return faulted ? WAIT_TRANSFER : kind_of_call(call, registers);
}

static struct snapshot *copy_stack(const struct probe_request *request,
                                   const struct registers *registers)
{
    uint64_t sp = registers->value[REGISTER_SP];
    size_t size = request->stack_top - sp - 1 < request->copy_size ? request->stack_top - sp
                                                                   : request->copy_size;
    struct snapshot *snapshot = xmalloc(sizeof *snapshot + size);
    snapshot->registers = *registers;
    snapshot->stack_size = (uint32_t)proc_read_memory(request->tid, sp, snapshot + 1, size);
    return xrealloc(snapshot, 1, sizeof *snapshot + snapshot->stack_size);
}

static bool stayed_blocked(const struct probe_request *request, const struct probe *probe,
                           const char *call_line)
{
    char again[LINE_SIZE];
    return probe->times.timeslices
               ? read_times(request).timeslices == probe->times.timeslices
               : read_line(request, "syscall", again) && text_equal(again, call_line);
}

void thread_probe_take(const struct probe_request *request, struct probe *probe)
{
    *probe = (struct probe){ .outcome = PROBE_SAME_WAIT, .times = read_times(request) };
    bool has_not_run =
        request->known_timeslices && probe->times.timeslices == request->known_timeslices;
    probe->time_ns = monotonic_ns();
    if (has_not_run && request->trust_timeslices)
        return;
    char line[LINE_SIZE];
    if (!read_line(request, "syscall", line))
        probe->outcome = errno == EPERM || errno == EACCES ? PROBE_REFUSED : PROBE_GONE;
    else if (text_starts_with(line, "running"))
        probe->outcome = PROBE_RUNNABLE;
    probe->time_ns = monotonic_ns();
    if (probe->outcome != PROBE_SAME_WAIT || has_not_run)
        return;

    struct registers registers;
    long call = parse_call(line, &registers);
    if (call < 0 && !registers.value[REGISTER_SP]) { // a zombie
        probe->outcome = PROBE_GONE;
        return;
    }
    struct snapshot *snapshot = copy_stack(request, &registers);
    probe->outcome = stayed_blocked(request, probe, line) ? PROBE_WAIT : PROBE_WOKE;
    probe->kind = kind_of_wait(request->tid, call, &registers);
    if (probe->outcome == PROBE_WAIT)
        probe->snapshot = snapshot;
    else
        free(snapshot);
}
