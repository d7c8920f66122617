// Windows gives a blocked thread's registers only while it is suspended. So that is done once for
// each wait: later probes see that the thread has not run, or that its stack is as it was.
//
// The scheduler keeps no account of run-queue delay. It is estimated as the time for which probes
// found the thread runnable, less its CPU time. Only the tracker's thread probes.
#include "capture/thread_probe.h"

#include "base/hash.h"
#include "capture/windows/suspension.h"
#include "capture/windows/system_calls.h"
#include "os/clock.h"

// Being suspended and resumed takes a little of a thread's CPU time.
#define MOST_DISTURBANCE_NS (200 * NS_PER_US)

struct probed {
    struct thread_reader reader;
    struct thread_times times; // its `timeslices` rise with each new wait
    int64_t time_ns, active_ns;
    bool was_runnable;
    struct snapshot *wait; // as the thread was last found blocked, or NULL
    size_t copy_size;      // that was asked for then
    enum wait_kind kind;
};

static struct u64_map threads; // by tid

static void forget(uint32_t tid)
{
    struct probed *probed = u64_map_pointer(&threads, tid);
    CloseHandle(probed->reader.process);
    CloseHandle(probed->reader.thread);
    free(probed->wait);
    free(probed);
    u64_map_remove(&threads, tid);
}

// Most threads end without another probe.
static void forget_ended(void)
{
    static size_t due_count = 64;
    if (threads.count < due_count)
        return;
    AUTO_VEC u32_vec ended = { 0 };
    uint64_t tid, probed;
    for (size_t at = 0; u64_map_next(&threads, &at, &tid, &probed);)
        if (has_ended(((struct probed *)probed)->reader.thread))
            vec_push(&ended, (uint32_t)tid);
    vec_for_each (each, &ended)
        forget(*each);
    due_count = 2 * threads.count + 64;
}

static struct probed *find(uint32_t tid)
{
    struct probed *probed = u64_map_pointer(&threads, tid);
    if (probed)
        return probed;
    HANDLE thread = thread_open(tid);
    HANDLE process = thread ? process_open(GetProcessIdOfThread(thread)) : NULL;
    if (!process || process_is_32_bit(process)) {
        close_handle_pointee(&thread);
        close_handle_pointee(&process);
        return NULL;
    }
    forget_ended();
    probed = xcalloc(1, sizeof *probed);
    thread_reader_init(&probed->reader, process, thread);
    *u64_map_slot(&threads, tid) = (uintptr_t)probed;
    return probed;
}

// A wait anywhere else would have written other return addresses over some of this.
static bool has_same_stack(const struct probed *probed)
{
    size_t size = probed->wait->stack_size;
    AUTO_FREE uint8_t *now = xmalloc(size);
    return process_read(probed->reader.process, probed->wait->registers.value[REGISTER_SP], now,
                        size) == size &&
           memcmp(now, snapshot_stack(probed->wait), size) == 0;
}

static bool is_in_same_wait(const struct probed *probed, enum thread_state state, int64_t used_ns)
{
    if (!probed->wait || state == STATE_RUNNABLE || used_ns > MOST_DISTURBANCE_NS)
        return false;
    return (!used_ns && !scheduler_facts()->clock_step_ns) || has_same_stack(probed);
}

static enum probe_outcome look(struct probed *probed, const struct probe_request *request,
                               int64_t used_ns)
{
    enum thread_state state = thread_state_now(probed->reader.thread);
    bool is_same = is_in_same_wait(probed, state, used_ns);
    if (is_same && request->known_timeslices == probed->times.timeslices)
        return PROBE_SAME_WAIT;
    // Another caller gets the same copy, unless it wants more.
    if (is_same && request->copy_size <= probed->copy_size)
        return PROBE_WAIT;
    probed->times.timeslices += !is_same;
    free(probed->wait);
    probed->wait = NULL;
    if (state == STATE_RUNNABLE)
        return PROBE_RUNNABLE;
    AUTO_FREE struct snapshot *snapshot = thread_reader_take(&probed->reader, request->copy_size);
    if (!snapshot)
        return PROBE_GONE;
    struct system_call call = system_call_at(snapshot->registers.value[REGISTER_PC]);
    if (!probed->reader.suspend_count && !system_call_is_blocked(call, state))
        return PROBE_RUNNABLE;
    probed->kind = call.kind;
    probed->copy_size = request->copy_size;
    probed->wait = xmemdup(snapshot, sizeof *snapshot + snapshot->stack_size);
    return PROBE_WAIT;
}

static void estimate_delay(struct probed *probed, bool is_runnable, int64_t now_ns, int64_t used_ns)
{
    if (probed->time_ns)
        probed->active_ns +=
            (now_ns - probed->time_ns) * (probed->was_runnable + is_runnable) / 2 - used_ns;
    // CPU time that no probe met must not hide a later delay.
    probed->active_ns =
        MAX(probed->active_ns, -MAX(scheduler_facts()->clock_step_ns, 10 * NS_PER_MS));
    int64_t delay_ns = MAX(probed->active_ns - scheduler_facts()->clock_step_ns, 0);
    probed->times.runnable_ns += delay_ns;
    probed->active_ns -= delay_ns;
    probed->was_runnable = is_runnable;
    probed->time_ns = now_ns;
}

void thread_probe_take(const struct probe_request *request, struct probe *probe)
{
    *probe = (struct probe){ .outcome = PROBE_GONE, .time_ns = monotonic_ns() };
    struct probed *probed = find(request->tid);
    if (!probed)
        return;
    if (has_ended(probed->reader.thread))
        return forget(request->tid);
    int64_t used_ns = MAX(thread_cpu_time_ns(probed->reader.thread) - probed->times.running_ns, 0);
    probed->times.running_ns += used_ns;
    probe->time_ns = monotonic_ns();
    probe->outcome = look(probed, request, used_ns);
    if (probe->outcome == PROBE_GONE)
        return;
    estimate_delay(probed, probe->outcome == PROBE_RUNNABLE, probe->time_ns, used_ns);
    probe->times = probed->times;
    probe->kind = probed->kind;
    if (probe->outcome == PROBE_WAIT)
        probe->snapshot = xmemdup(probed->wait, sizeof *probed->wait + probed->wait->stack_size);
}
