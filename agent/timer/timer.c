// Gives every thread its timer, takes the samples, and reports threads, forks and exits.
//
// The kernel checks CPU timers at its tick, and sends the signal as the thread returns to user
// code. So a sleeping thread gets none, and no system call is cut short.
#include "timer/timer.h"

#include "arch/agent_arch.h"
#include "os/clock.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

// Shorter than any tick, so that every tick which finds the thread running counts.
#define TIMER_INTERVAL_NS (200 * NS_PER_US)

// The calling thread's clocks. On most kernels the first two count ticks; the last is exact.
enum {
    CLOCK_TICKS = -4,
    CLOCK_USER_TICKS = -3,
    CLOCK_EXACT = -2
};

static AGENT_THREAD_LOCAL struct {
    bool has_timer;
    int timer, place; // in the list
    int64_t reported_ns, user_ns, kernel_ns;
    char name[16];
} self;

static int64_t period_ns, tick_ns;
static uint32_t own_pid;
static pthread_key_t exit_key;
static _Atomic uint32_t thread_count = 1;
static _Atomic bool has_withdrawn;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = { 0 };
    raw_syscall(SYS_clock_gettime, clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

bool timer_is_in_bare_child(void)
{
    long pid = raw_syscall(SYS_getpid);
    return pid > 0 && pid != own_pid;
}

bool timer_owns_process(void)
{
    return !has_withdrawn && raw_syscall(SYS_getpid) == own_pid;
}

static void report_cpu(int64_t cpu_ns, enum cpu_scope scope)
{
    struct cpu_report report = { cpu_ns, scope };
    agent_write(RECORD_CPU, &report, sizeof report, NULL, AGENT_WAIT);
}

void timer_report_thread(void)
{
    int64_t now_ns = read_clock(CLOCK_EXACT);
    report_cpu(now_ns - __atomic_exchange_n(&self.reported_ns, now_ns, __ATOMIC_RELAXED),
               CPU_OF_THREAD);
}

static void report_process(enum cpu_scope scope)
{
    if (timer_owns_process())
        report_cpu(read_clock(CLOCK_PROCESS_CPUTIME_ID), scope);
}

static void report_name(enum agent_record_kind kind, uint32_t parent_pid)
{
    struct agent_name named = { .parent_pid = parent_pid };
    raw_syscall(SYS_prctl, PR_GET_NAME, named.name);
    if (memcmp(named.name, self.name, sizeof self.name) != 0 || kind == RECORD_EXEC)
        agent_write(kind, &named, sizeof named, NULL, AGENT_WAIT);
    memcpy(self.name, named.name, sizeof self.name);
}

void timer_set_running(bool running)
{
    struct timespec interval = timespec_from_ns(running ? TIMER_INTERVAL_NS : 0);
    struct itimerspec setting = { interval, interval };
    if (self.has_timer && !timer_list_is_closed())
        raw_syscall(SYS_timer_settime, self.timer, 0, &setting);
}

static void create_timer(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
                              .sigev_signo = timer_signal,
                              .sigev_value.sival_ptr = &own_pid,
                              ._sigev_un._tid = (pid_t)raw_syscall(SYS_gettid) };
    self.has_timer = raw_syscall(SYS_timer_create, CLOCK_EXACT, &event, &self.timer) == 0 &&
                     (self.place = timer_list_add(self.timer)) >= 0;
    timer_set_running(!masks_withhold_timer());
}

static void delete_timer(void)
{
    bool had_timer = self.has_timer;
    self.has_timer = false;
    atomic_signal_fence(memory_order_seq_cst);
    if (had_timer)
        timer_list_delete(self.place);
}

bool timer_leave_sigurg(const struct sigaction *action)
{
    if (timer_signal != SIGURG || thread_count != 1 || timer_list_is_closed())
        return false;
    delete_timer();
    signals_leave_sigurg(action);
    if (agent_link())
        create_timer();
    return true;
}

void timer_withdraw(void)
{
    if (!own_pid || !timer_owns_process())
        return;
    timer_list_close();
    signals_give_back();
    has_withdrawn = true;
}

// Reads the tick counts, and gives how much each has grown.
static void count_ticks(int64_t *user_ns, int64_t *kernel_ns)
{
    *user_ns = read_clock(CLOCK_USER_TICKS) - self.user_ns;
    self.user_ns += *user_ns;
    *kernel_ns = read_clock(CLOCK_TICKS) - self.user_ns - self.kernel_ns;
    self.kernel_ns += *kernel_ns;
}

// A sample stands for the time since the one before. Lower rates skip ticks here, not in the
// timer, since only the last tick says whether this stack was in the kernel.
static void take_sample(const ucontext_t *context, bool paused)
{
    int64_t user_ns, kernel_ns, now_ns = read_clock(CLOCK_EXACT);
    count_ticks(&user_ns, &kernel_ns);
    struct agent_sample sample = { now_ns - self.reported_ns, kernel_ns > user_ns };
    if (period_ns > tick_ns && sample.cpu_ns < period_ns - tick_ns / 2)
        return;
    self.reported_ns = now_ns;
    report_name(RECORD_THREAD_NAME, 0);
    // Even in a pause, so that the recorder keeps up with JIT code.
    agent_report_maps(arch_context_pc(context));
    // After several ticks in user code the signal must have been blocked, and this stack is not
    // where the time went.
    if (paused || user_ns > 3 * tick_ns)
        report_cpu(sample.cpu_ns, CPU_OF_THREAD);
    else
        agent_write_stack(RECORD_SAMPLE, &sample, sizeof sample, context, AGENT_DROP);
}

bool timer_handle(const siginfo_t *info, const ucontext_t *context)
{
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &own_pid)
        return false;
    const struct agent_shared *shared = agent_link();
    if (!shared)
        delete_timer();
    else if (self.has_timer)
        take_sample(context, shared->paused);
    return true;
}

static void end_thread(void *unused)
{
    (void)unused;
    delete_timer();
    signal_stack_leave_thread();
    thread_count--;
    // The first thread of a forked child lasts as long as its process.
    if (!timer_owns_process() || agent_thread_id() == own_pid)
        return;
    report_name(RECORD_THREAD_NAME, 0);
    timer_report_thread();
    agent_write(RECORD_THREAD_EXIT, NULL, 0, NULL, AGENT_WAIT);
}

// Passed at the bottom of the new thread's signal stack, so that nothing is allocated.
struct thread_start {
    void *routine, *argument;
    uint32_t creator;
    bool hides_signal;
};

static struct thread_start *prepare_thread(void *routine, void *argument)
{
    struct thread_start *start = timer_owns_process() ? signal_stack_create() : NULL;
    if (!start)
        return NULL;
    *start = (struct thread_start){ routine, argument, agent_thread_id(), masks_hide_signal() };
    thread_count++;
    return start;
}

static void abandon_thread(struct thread_start *start)
{
    signal_stack_destroy(start);
    thread_count--;
}

static struct thread_start begin_thread(void *stack)
{
    struct thread_start start = *(struct thread_start *)stack;
    struct agent_fork fork = { .parent_tid = start.creator };
    agent_write(RECORD_THREAD_START, &fork, sizeof fork, NULL, AGENT_WAIT);
    report_name(RECORD_THREAD_NAME, 0);
    signal_stack_enter_thread(stack);
    masks_enter_thread(start.hides_signal);
    // A timer that outlived its thread would use up the limit on pending signals.
    if (pthread_setspecific(exit_key, stack) == 0)
        create_timer();
    return start;
}

static void *run_posix_thread(void *stack)
{
    struct thread_start start = begin_thread(stack);
    return ((void *(*)(void *))start.routine)(start.argument);
}

static int run_c11_thread(void *stack)
{
    struct thread_start start = begin_thread(stack);
    return ((thrd_start_t)start.routine)(start.argument);
}

static __typeof__(pthread_create) *real_pthread_create;
static __typeof__(thrd_create) *real_thrd_create;
static __typeof__(_exit) *real__exit, *real__Exit;

static int hook_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*routine)(void *), void *argument)
{
    struct thread_start *start = prepare_thread((void *)routine, argument);
    if (!start)
        return real_pthread_create(thread, attributes, routine, argument);
    int result = real_pthread_create(thread, attributes, run_posix_thread, start);
    if (result != 0)
        abandon_thread(start);
    return result;
}

static int hook_thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct thread_start *start = prepare_thread((void *)routine, argument);
    if (!start)
        return real_thrd_create(thread, routine, argument);
    int result = real_thrd_create(thread, run_c11_thread, start);
    if (result != thrd_success)
        abandon_thread(start);
    return result;
}

__attribute__((destructor)) static void end_process(void)
{
    if (own_pid)
        report_process(CPU_OF_ENDING_PROCESS);
}

static void hook__exit(int status)
{
    end_process();
    real__exit(status);
}

static void hook__Exit(int status)
{
    end_process();
    real__Exit(status);
}

static const struct hook life_hooks[] = {
    THREAD_HOOK(pthread_create), THREAD_HOOK(thrd_create), HOOK(_exit), HOOK(_Exit), { 0 }
};

static AGENT_THREAD_LOCAL uint32_t forking_thread;

static void before_fork(void)
{
    forking_thread = raw_syscall(SYS_gettid);
}

// The child has no timer, and its clocks start again.
static void after_fork_in_child(void)
{
    struct agent_fork fork = { .parent_pid = own_pid, .parent_tid = forking_thread };
    memset(&self, 0, sizeof self);
    own_pid = raw_syscall(SYS_getpid);
    thread_count = 1;
    timer_list_forget();
    agent_forget_maps();
    if (!agent_link())
        return;
    if (!agent_shares_pids())
        fork.parent_pid = fork.parent_tid = 0;
    agent_write(RECORD_FORK, &fork, sizeof fork, NULL, AGENT_WAIT);
    create_timer();
}

void timer_announce(void)
{
    const struct agent_shared *shared = agent_link();
    if (shared && shared->settings.timer_period_ns)
        report_name(RECORD_EXEC, agent_shares_pids() ? raw_syscall(SYS_getppid) : 0);
}

void timer_start(void)
{
    const struct agent_shared *shared = agent_link();
    if (!shared || !shared->settings.timer_period_ns)
        return;
    period_ns = shared->settings.timer_period_ns;
    tick_ns = shared->settings.tick_ns;
    own_pid = raw_syscall(SYS_getpid);
    timer_announce();
    agent_forget_maps();
    agent_report_maps((uint64_t)timer_start);

    void *stack = signal_stack_create();
    if (!stack || pthread_key_create(&exit_key, end_thread) != 0)
        return;
    hooks_install((const struct hook *const[]){ life_hooks, signal_hooks, mask_hooks,
                                                signal_stack_hooks, old_signal_hooks, launch_hooks,
                                                NULL });
    if (!signals_take_over())
        return;
    signal_stack_enter_thread(stack);
    masks_enter_thread(false);
    pthread_atfork(before_fork, NULL, after_fork_in_child);

    // The clocks have run on through the exec and the loader's work.
    int64_t user_ns, kernel_ns;
    count_ticks(&user_ns, &kernel_ns);
    report_process(CPU_OF_STARTING_PROCESS);
    self.reported_ns = read_clock(CLOCK_EXACT);
    create_timer();
}
