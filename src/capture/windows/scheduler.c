#include "capture/windows/scheduler.h"

#include "os/clock.h"

#include <pthread.h>
#include <winternl.h>

enum {
    SYSTEM_THREAD_INFORMATION_CLASS = 40,
    KERNEL_STATE_WAITING = 5,
};

static struct scheduler_facts facts;

// Microsoft documents the struct, but not this way to have it for one thread.
static enum thread_state query_state(HANDLE thread)
{
    struct {
        int64_t times[3];
        uint32_t wait_time;
        uint64_t start, pid, tid;
        uint32_t priority, base_priority, switches, state, reason;
    } info;
    if (NtQueryInformationThread(thread, (THREADINFOCLASS)SYSTEM_THREAD_INFORMATION_CLASS, &info,
                                 sizeof info, NULL) != 0 ||
        !info.state)
        return STATE_UNKNOWN;
    return info.state == KERNEL_STATE_WAITING ? STATE_WAITING : STATE_RUNNABLE;
}

// The counter's rate is not published. A spin that lost its CPU reads low, and one whose clock
// readings were held up reads high, so the middle one of several counts.
static double measure_cycles_per_ns(void)
{
    double rates[9];
    for (size_t i = 0; i < ARRAY_LEN(rates); i++) {
        ULONG64 first, last;
        if (!QueryThreadCycleTime(GetCurrentThread(), &first))
            return 0;
        int64_t start_ns = monotonic_ns(), spun_ns;
        do
            QueryThreadCycleTime(GetCurrentThread(), &last);
        while ((spun_ns = monotonic_ns() - start_ns) < 500 * NS_PER_US);
        size_t place = i;
        double rate = (double)(last - first) / (double)spun_ns;
        for (; place && rates[place - 1] > rate; place--)
            rates[place] = rates[place - 1];
        rates[place] = rate;
    }
    return rates[ARRAY_LEN(rates) / 2];
}

// Wine's is not the one that it states. Time in the kernel and outside it may step together.
static int64_t measure_clock_step_ns(void)
{
    int64_t step_ns = 16 * NS_PER_MS, last_ns = thread_ticked_time_ns(GetCurrentThread());
    for (int steps = 0, looks = 0; steps < 2 && looks < 1000; looks++) {
        for (int64_t end_ns = monotonic_ns() + NS_PER_MS; monotonic_ns() < end_ns;)
            continue;
        int64_t now_ns = thread_ticked_time_ns(GetCurrentThread());
        if (now_ns > last_ns) {
            step_ns = MIN(step_ns, now_ns - last_ns);
            steps++;
        }
        last_ns = now_ns;
    }
    return step_ns;
}

static void find_facts(void)
{
    HANDLE self = GetCurrentThread();
    int priority = GetThreadPriority(self);
    SetThreadPriority(self, THREAD_PRIORITY_TIME_CRITICAL);
    facts.cycles_per_ns = measure_cycles_per_ns();
    SetThreadPriority(self, priority);
    if (facts.cycles_per_ns <= 0)
        facts.clock_step_ns = measure_clock_step_ns();
    facts.tells_states = query_state(self) == STATE_RUNNABLE;
}

const struct scheduler_facts *scheduler_facts(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_facts);
    return &facts;
}

int64_t thread_ticked_time_ns(HANDLE thread)
{
    FILETIME unused, kernel, user;
    return GetThreadTimes(thread, &unused, &unused, &kernel, &user)
               ? ns_from_filetime(kernel) + ns_from_filetime(user)
               : 0;
}

int64_t thread_cpu_time_ns(HANDLE thread)
{
    double rate = scheduler_facts()->cycles_per_ns;
    ULONG64 cycles;
    if (rate <= 0)
        return thread_ticked_time_ns(thread);
    return QueryThreadCycleTime(thread, &cycles) ? (int64_t)((double)cycles / rate) : 0;
}

int64_t process_cpu_time_ns(HANDLE process)
{
    double rate = scheduler_facts()->cycles_per_ns;
    ULONG64 cycles;
    return rate > 0 && QueryProcessCycleTime(process, &cycles) ? (int64_t)((double)cycles / rate)
                                                               : 0;
}

enum thread_state thread_state_now(HANDLE thread)
{
    return scheduler_facts()->tells_states ? query_state(thread) : STATE_UNKNOWN;
}
