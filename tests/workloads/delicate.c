// Short programs that a profiler inside them could disturb. The argument chooses one. Each prints
// what it sees, for a comparison with its bare run.
#include "burn.h"

#ifndef REGIONS
#define AUGER_DISABLE
#endif
#include <auger.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define COUNT(array) (sizeof(array) / sizeof *(array))

static char **arguments;

// It makes no system call of its own, and lasts for a few of the kernel's ticks.
SEPARATE static void *work(void *result)
{
    auger_region_begin("work");
    for (int i = 0; i < 400; i++) {
        void *volatile block = malloc(16 << 10);
        burn_steps(25000);
        free(block);
    }
    auger_region_end();
    return result;
}

static pthread_t start(void *(*routine)(void *))
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_t thread;
    if (pthread_create(&thread, &small, routine, NULL) != 0)
        exit(3);
    return thread;
}

static void report_end(pid_t child)
{
    int status;
    waitpid(child, &status, 0);
    printf("the child ended with %#x\n", status);
}

// Signals.

static volatile sig_atomic_t calls;
static sem_t handled;

static void count_call(int number)
{
    (void)number;
    calls++;
    sem_post(&handled);
}

static void change_mask(int how, int number) // 0 for all signals
{
    sigset_t set;
    number ? sigemptyset(&set) + sigaddset(&set, number) : sigfillset(&set);
    pthread_sigmask(how, &set, NULL);
}

static void shows_signals(void)
{
    sigset_t blocked, pending;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = { 0 };
        sigaction(number, NULL, &action);
        int acts = action.sa_handler == SIG_DFL ? 0 : action.sa_handler == SIG_IGN ? 1 : 2;
        int state = sigismember(&blocked, number) + 2 * sigismember(&pending, number) + 4 * acts;
        printf("%x", number == 32 || number == 33 ? 0 : state); // Those are libc's.
    }
    printf(" after %d calls\n", calls);
}

static void raises(void)
{
    signal(SIGURG, count_call);
    work(NULL);
    raise(SIGURG);
    shows_signals();
}

// Starts the program of the next argument in each way there is.
static void launch_all(void)
{
    char *command[] = { arguments[2], "shows_signals", NULL }, line[4096];
    snprintf(line, sizeof line, "exec %s %s", command[0], command[1]);
    work(NULL);
    pid_t child;
    posix_spawn(&child, command[0], NULL, NULL, command, environ);
    report_end(child);
    if ((child = vfork()) == 0)
        _exit(execv(command[0], command));
    report_end(child);
    printf("%d\n", system(line));             // NOLINT(cert-env33-c)
    printf("%d\n", pclose(popen(line, "w"))); // NOLINT(cert-env33-c)
    shows_signals();
    execv(command[0], command);
}

static void passes_on_ignored(void)
{
    signal(SIGURG, SIG_IGN);
    launch_all();
}

static void passes_on_blocked(void)
{
    change_mask(SIG_BLOCK, SIGURG);
    raise(SIGURG);
    launch_all();
}

static void *sleep_on(void *unused)
{
    change_mask(SIG_BLOCK, 0);
    sem_post(&handled);
    for (;;)
        pause();
    return unused;
}

static void passes_on_all_with_threads(void)
{
    start(sleep_on);
    sem_wait(&handled);
    for (int number = 1; number < NSIG; number++)
        if (number != SIGCHLD)
            signal(number, SIG_IGN);
    change_mask(SIG_BLOCK, 0);
    launch_all();
}

// The ways to change a mask that do not go through sigprocmask.
static void masks_indirectly(void)
{
    static sigjmp_buf open, closed;
    if (!sigsetjmp(open, 1)) {
        change_mask(SIG_BLOCK, 0);
        if (!sigsetjmp(closed, 1))
            siglongjmp(open, 1);
        shows_signals();
        sigrelse(SIGURG);
        shows_signals();
        sigsetmask(0);
        shows_signals();
        sighold(SIGURG);
        work(NULL);
        sigset(SIGURG, count_call);
        raise(SIGURG);
        shows_signals();
        return;
    }
    shows_signals();
    siglongjmp(closed, 1);
}

static void suspends(void)
{
    change_mask(SIG_BLOCK, 0);
    signal(SIGURG, count_call);
    work(NULL);
    raise(SIGURG);
    shows_signals();
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGURG);
    sigsuspend(&others);
    shows_signals();
}

// Each time, it keeps signals out for some ticks, as a long handler would.
static void *work_in_turns(void *unused)
{
    for (int turn = 0; turn < 2; turn++) {
        unsigned long all = ~0UL, before;
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
        burn_until_tick();
        burn_until_tick();
        pthread_kill(pthread_self(), SIGURG);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    }
    return unused;
}

// Two pending SIGURGs are one, so a profiler's would swallow the program's.
static void signals_a_thread(void)
{
    signal(SIGURG, count_call);
    pthread_join(start(work_in_turns), NULL);
    shows_signals();
}

static void handles_late(void)
{
    start(sleep_on);
    sem_wait(&handled);
    signals_a_thread();
    kill(getpid(), SIGURG);
    while (calls < 3)
        poll(NULL, 0, 1);
}

static void dies_of_any_other(void)
{
    signal(SIGURG, count_call);
    for (int number = SIGRTMAX - 4; number <= SIGRTMAX; number++) {
        pid_t child = fork();
        if (child == 0)
            _exit(raise(number));
        report_end(child);
    }
}

// Seccomp.

// With `allowed`, the listed calls are the only ones that pass; else they alone do not.
static void install_filter(const int *listed, size_t count, int allowed, unsigned refusal,
                           unsigned flags)
{
    struct sock_filter steps[64] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                              offsetof(struct seccomp_data, nr)) };
    for (size_t i = 0; i < count; i++)
        steps[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, listed[i], count - i, 0);
    steps[count + 1 + !allowed] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, refusal);
    steps[count + 1 + allowed] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = { count + 3, steps };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        (flags ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)
               : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) != 0)
        exit(3);
}

static void confine(unsigned refusal, unsigned flags)
{
    static const int needed[] = {
        SYS_write,          SYS_exit,           SYS_exit_group, SYS_brk,   SYS_mmap,  SYS_munmap,
        SYS_mprotect,       SYS_madvise,        SYS_futex,      SYS_clone, SYS_wait4, SYS_getrandom,
        SYS_rt_sigprocmask, SYS_set_robust_list
    };
    install_filter(needed, COUNT(needed), 1, refusal, flags);
}

static void work_and_fork(void)
{
    work(NULL);
    pid_t child = fork();
    if (child == 0)
        exit(work(NULL) != NULL);
    report_end(child);
}

static void kills_unknown_calls(void)
{
    work(NULL);
    confine(SECCOMP_RET_KILL_PROCESS, 0);
    work_and_fork();
}

static void refuses_unknown_calls(void)
{
    confine(SECCOMP_RET_ERRNO | EPERM, 0);
    work_and_fork();
}

static void confines_a_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        confine(SECCOMP_RET_TRAP, 0);
        exit(work(NULL) != NULL);
    }
    report_end(child);
}

static void *work_twice(void *unused)
{
    work(NULL);
    sem_post(&handled);
    return work(unused);
}

static void confines_all_threads(void)
{
    pthread_t thread = start(work_twice);
    sem_wait(&handled);
    confine(SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
    work(NULL);
    pthread_join(thread, NULL);
    puts("joined");
}

static void is_strict(void)
{
    work(NULL);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        exit(3);
    work(NULL);
    syscall(SYS_exit, write(1, "strict\n", 7) != 7);
}

static void launch_without(int call)
{
    install_filter(&call, 1, 0, SECCOMP_RET_KILL_PROCESS, 0);
    execl(arguments[2], arguments[2], "works", NULL);
}

static void launches_without_sockets(void)
{
    launch_without(SYS_socket);
}

static void launches_without_reboot(void)
{
    launch_without(SYS_reboot);
}

// Locked memory.

static long kilobytes(const char *field)
{
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            value = atol(line + strlen(field));
    fclose(status);
    return value;
}

static void lock_under(rlim_t bytes)
{
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes });
    errno = 0;
    int result = mlockall(MCL_CURRENT | MCL_FUTURE);
    printf("mlockall gave %d, errno %d\n", result, errno);
    printf("libc is %s\n", kilobytes("VmLck:") > 1500 ? "locked" : "not locked");
    void *more = mmap(NULL, 4 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("4 MB more are %s\n", more == MAP_FAILED ? "refused" : "granted");
    work(NULL);
}

static void locks_memory(void)
{
    lock_under(8 << 20);
}

static void locks_too_much(void)
{
    lock_under(1 << 20);
}

static void works(void)
{
    work(NULL);
    puts("worked");
}

static void works_in_a_thread(void)
{
    pthread_join(start(work), NULL);
    puts("worked");
}

#define CASE(name)  \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(works),
        CASE(works_in_a_thread),
        CASE(shows_signals),
        CASE(raises),
        CASE(passes_on_ignored),
        CASE(passes_on_blocked),
        CASE(passes_on_all_with_threads),
        CASE(masks_indirectly),
        CASE(suspends),
        CASE(signals_a_thread),
        CASE(handles_late),
        CASE(dies_of_any_other),
        CASE(kills_unknown_calls),
        CASE(refuses_unknown_calls),
        CASE(confines_a_child),
        CASE(confines_all_threads),
        CASE(is_strict),
        CASE(launches_without_sockets),
        CASE(launches_without_reboot),
        CASE(locks_memory),
        CASE(locks_too_much),
    };
    arguments = argv;
    setvbuf(stdout, NULL, _IONBF, 0);
    sem_init(&handled, 0, 0);
    auger_mark("start");
    for (size_t i = 0; argc > 1 && i < COUNT(cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
