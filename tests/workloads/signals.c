// Programs that a signal-driven profiler could disturb. The argument chooses one. Each checks what
// it sees, spends 0.2 s in `work`, and prints "ok".
#include "burn.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition)                                            \
    do {                                                            \
        if (!(condition)) {                                         \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            _exit(1);                                               \
        }                                                           \
    } while (0)

static char **arguments;
static volatile sig_atomic_t calls;

SEPARATE static void work(void)
{
    burn_seconds(0.2);
}

static void count_call(int number)
{
    (void)number;
    calls++;
}

static void block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
}

static int is_blocked(int number)
{
    sigset_t mask;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, number);
}

static void in_thread(void *(*routine)(void *))
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, routine, &thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == &thread);
}

static void *work_blocked(void *argument)
{
    CHECK(is_blocked(SIGURG));
    work();
    sigset_t all;
    sigfillset(&all);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
    return argument;
}

static void blocks_all(void)
{
    CHECK(!is_blocked(SIGURG));
    block_all();
    in_thread(work_blocked);
}

static void resets_all(void)
{
    struct sigaction before;
    CHECK(sigaction(SIGURG, NULL, &before) == 0 && before.sa_handler == SIG_DFL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    work();
}

static void handles_all(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){ .sa_handler = count_call }, NULL);
    work();
    CHECK(calls == 0);
    CHECK(raise(SIGURG) == 0 && calls == 1);
    CHECK(signal(SIGURG, SIG_IGN) == count_call);
    CHECK(raise(SIGURG) == 0 && calls == 1);
}

static void waits_for_its_own(void)
{
    signal(SIGURG, count_call);
    block_all();
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    siginfo_t info;
    CHECK(kill(getpid(), SIGURG) == 0 && sigwaitinfo(&urgent, &info) == SIGURG);
    CHECK(info.si_code == SI_USER && info.si_pid == getpid());
    CHECK(raise(SIGURG) == 0 && calls == 0);
    CHECK(sigprocmask(SIG_UNBLOCK, &urgent, NULL) == 0 && calls == 1);
    sigset_t none;
    sigemptyset(&none);
    CHECK(sigprocmask(SIG_BLOCK, &urgent, NULL) == 0 && raise(SIGURG) == 0);
    while (calls < 2)
        sigsuspend(&none);
    CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
    work();
    CHECK(calls == 2);
}

static void save_and_restore_mask(int number)
{
    (void)number;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void masks_in_a_handler(void)
{
    struct sigaction action = { .sa_handler = save_and_restore_mask };
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0 && !is_blocked(SIGURG));
    work();
}

static void *never_retry(void *argument)
{
    int epoll = epoll_create1(0);
    struct epoll_event event;
    for (double end = thread_cpu_seconds() + 0.1; thread_cpu_seconds() < end;) {
        for (int i = 0; i < 3000; i++)
            CHECK(poll(NULL, 0, 0) == 0);
        CHECK(poll(NULL, 0, 1) == 0);
        CHECK(epoll_wait(epoll, &event, 1, 1) == 0);
        for (int i = 0; i < 20; i++)
            CHECK(nanosleep(&(struct timespec){ 0, 1 }, NULL) == 0);
    }
    return argument;
}

static void never_retries(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, never_retry, NULL) == 0);
    errno = EDOM;
    work();
    CHECK(errno == EDOM);
    never_retry(NULL);
    pthread_join(thread, NULL);
}

// `size` bytes, with a page below them that faults.
static char *guarded(size_t size)
{
    size_t page = getpagesize();
    char *memory =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory, page, PROT_NONE) == 0);
    return memory + page;
}

// The stack has no room for the kernel's signal frame.
static void *run_tiny_task(void *argument)
{
    ucontext_t caller, task;
    getcontext(&task);
    task.uc_stack = (stack_t){ .ss_sp = guarded(4096), .ss_size = 768 };
    task.uc_link = &caller;
    thread_cpu_seconds(); // binds the symbol
    makecontext(&task, work, 0);
    CHECK(swapcontext(&caller, &task) == 0);
    return argument;
}

static void tiny_task(void)
{
    in_thread(run_tiny_task);
}

static void *work_in_thread(void *argument)
{
    work();
    return argument;
}

// On AArch64 the kernel now and then puts a thread's stack there.
static void thread_near_main_stack(void)
{
    const size_t size = 256 << 10;
    char *stack = MAP_FAILED, *wanted = (char *)((uintptr_t)&stack & -size) - (16 << 20);
    for (; stack == MAP_FAILED; wanted -= 4 << 20)
        stack = mmap(wanted, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, work_in_thread, NULL) == 0);
    pthread_join(thread, NULL);
}

static void work_in_handler(int number)
{
    (void)number;
    work();
}

static void small_signal_stack(void)
{
    stack_t own = { .ss_sp = guarded(16384), .ss_size = 12288 }, seen;
    CHECK(sigaltstack(&own, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == own.ss_sp && seen.ss_size == own.ss_size);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = work_in_handler, .sa_flags = SA_ONSTACK },
              NULL);
    raise(SIGUSR1);
    CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
}

static int work_in_c11_thread(void *unused)
{
    (void)unused;
    work();
    return -7;
}

static void c11_thread(void)
{
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, work_in_c11_thread, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == -7);
}

static void *spin_until_cancelled(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        burn_steps(1000);
    return unused;
}

static void *leave_early(void *argument)
{
    pthread_exit(argument);
}

static int count_lines(const char *path)
{
    FILE *file = fopen(path, "r");
    int count = 0;
    for (int byte; file && (byte = getc(file)) != EOF;)
        count += byte == '\n';
    if (file)
        fclose(file);
    return count;
}

static void leaves_nothing_behind(void)
{
    in_thread(leave_early);
    int maps = count_lines("/proc/self/maps"), timers = count_lines("/proc/self/timers");
    for (int i = 0; i < 100; i++) {
        in_thread(leave_early);
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, spin_until_cancelled, NULL) == 0);
        burn_seconds(0.0005);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    }
    CHECK(count_lines("/proc/self/maps") < maps + 20 && count_lines("/proc/self/timers") == timers);
    work();
}

static void expect_success(pid_t pid)
{
    int status;
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

static void passes_its_mask_on(void)
{
    char *blocked[] = { arguments[0], "finds_blocked", NULL };
    char *open[] = { arguments[0], "finds_open", NULL };
    sigset_t none;
    sigemptyset(&none);
    block_all();
    pid_t pid;
    CHECK(posix_spawn(&pid, blocked[0], NULL, NULL, blocked, environ) == 0);
    expect_success(pid);
    for (int unblock = 0; unblock < 2; unblock++) {
        if ((pid = vfork()) == 0) {
            if (unblock)
                sigprocmask(SIG_SETMASK, &none, NULL);
            _exit(execv(blocked[0], unblock ? open : blocked));
        }
        expect_success(pid);
    }
    if ((pid = fork()) == 0)
        _exit(execle(blocked[0], blocked[0], blocked[1], NULL, environ));
    expect_success(pid);
    CHECK(execlp("no-such-program", "", NULL) < 0 && errno == ENOENT && is_blocked(SIGURG));
    work();
}

static void set_mask_directly(unsigned long mask)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

// Whatever signal a profiler uses is pending at the exec.
static void execs_with_a_signal_pending(void)
{
    set_mask_directly(~0UL);
    burn_seconds(0.05);
    char *command[] = { arguments[2], "unblocks", NULL };
    syscall(SYS_execve, command[0], command, (char *[]){ NULL });
    CHECK(0);
}

static void unblocks(void)
{
    set_mask_directly(0);
    work();
}

SEPARATE static void hidden_work(void)
{
    burn_seconds(0.3);
}

static void hides(void)
{
    set_mask_directly(~0UL);
    hidden_work();
    set_mask_directly(0);
    work();
}

// Ticks come at whole multiples of their length. This works after one, and sleeps through the next.
static void dodges_ticks(void)
{
    struct timespec tick, now;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    for (int round = 0; round < 4; round++) {
        for (double end = thread_cpu_seconds() + 0.1; thread_cpu_seconds() < end;) {
            clock_gettime(CLOCK_MONOTONIC, &now);
            long phase = now.tv_nsec % tick.tv_nsec;
            if (phase > tick.tv_nsec / 2)
                nanosleep(&(struct timespec){ 0, tick.tv_nsec - phase }, NULL);
            burn_steps(20000);
        }
        burn_seconds(0.02);
    }
}

static void takes_the_signal(void)
{
    unsigned long action[4] = { (unsigned long)SIG_DFL };
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, action, NULL, sizeof *action);
    work();
}

static void is_killed(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        work();
        raise(SIGKILL);
    }
    waitpid(pid, NULL, 0);
}

#ifndef STATIC
static void deep_bound(void)
{
    void *library = dlopen("./thread_plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
    CHECK(library);
    ((void (*)(void))dlsym(library, "run"))();
    work();
}

static void loads_and_sleeps(void)
{
    ((void (*)(void))dlsym(dlopen("./thread_plugin.so", RTLD_NOW), "doze"))();
}
#endif

#define CASE(name)  \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = { CASE(work),
                  CASE(blocks_all),
                  CASE(resets_all),
                  CASE(handles_all),
                  CASE(waits_for_its_own),
                  CASE(never_retries),
                  CASE(tiny_task),
                  CASE(thread_near_main_stack),
                  CASE(small_signal_stack),
                  CASE(c11_thread),
                  CASE(leaves_nothing_behind),
                  CASE(passes_its_mask_on),
                  CASE(execs_with_a_signal_pending),
                  CASE(unblocks),
                  CASE(masks_in_a_handler),
                  CASE(hides),
                  CASE(dodges_ticks),
                  CASE(takes_the_signal),
                  CASE(is_killed),
#ifndef STATIC
                  CASE(deep_bound),
                  CASE(loads_and_sleeps)
#endif
    };
    arguments = argv;
    CHECK(argc > 1);
    if (strncmp(argv[1], "finds_", 6) == 0)
        return is_blocked(SIGURG) != (strcmp(argv[1], "finds_blocked") == 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            puts("ok");
            return 0;
        }
    }
    return 2;
}
