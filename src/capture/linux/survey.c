// A blocked thread is probed through /proc, and a running one is sampled once. Either may turn into
// the other meanwhile, so both are tried until one succeeds.
#include "capture/survey.h"

#include "capture/linux/process_tree.h"
#include "capture/perf/one_sample.h"
#include "capture/perf/perf.h"
#include "os/clock.h"
#include "os/linux/proc.h"
#include "os/system.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STACK_COPY = 1 << 20,
    RETRY_US = 500
};
#define PATIENCE_NS (330 * NS_PER_MS)
// Where nothing can be sampled, only a thread that blocks again and again is worth waiting for.
#define PATIENCE_WITHOUT_SAMPLES_NS (50 * NS_PER_MS)

static bool is_refused(uint32_t tid)
{
    AUTO_VEC buffer text = { 0 };
    struct proc_status status;
    // The files of a zombie belong to root.
    return !proc_read_file(tid, "syscall", &text) && (errno == EPERM || errno == EACCES) &&
           proc_read_status(tid, &status) && status.state != 'Z';
}

static void note_obstacle(struct survey *survey, int cause)
{
    struct perf_failure failure = perf_describe_failure(cause);
    snprintf(survey->obstacle, sizeof survey->obstacle, "%s; %s", failure.cause, failure.remedy);
}

bool survey_list(uint32_t pid, struct survey *survey, struct error *error)
{
    *survey = (struct survey){ 0 };
    if (!process_is_running(pid, error))
        return false;
    if (is_refused(pid))
        return error_set(error,
                         "process %" PRIu32 " may not be read; run Auger as the user who owns it, "
                         "or as root if it is setuid or kernel.yama.ptrace_scope is not 0",
                         pid);
    if (perf_is_fatal())
        note_obstacle(survey, PERF_KILLED_BY_SECCOMP);
    system_lift_limits();
    AUTO_VEC tree_thread_vec tree = { 0 };
    survey->lacks_children = !process_tree_list(pid, &tree);
    bool refused = false;
    vec_for_each (listed, &tree) {
        if (listed == tree.items || listed->pid != listed[-1].pid) {
            refused = is_refused(listed->tid);
            survey->refused_processes += refused;
        }
        if (!refused)
            vec_push(&survey->threads, (struct surveyed_thread){ .pid = listed->pid,
                                                                 .tid = listed->tid,
                                                                 .parent_pid = listed->parent_pid,
                                                                 .found = THREAD_FOUND_RUNNING });
    }
    return true;
}

// Returns whether that settled it.
static bool probe_thread(struct surveyed_thread *thread)
{
    struct probe probe;
    thread_probe_take(&(struct probe_request){ .tid = thread->tid, .copy_size = STACK_COPY },
                      &probe);
    if (probe.outcome == PROBE_RUNNABLE || probe.outcome == PROBE_WOKE)
        return false;
    struct proc_status status;
    thread->found = probe.outcome != PROBE_WAIT || !proc_read_status(thread->tid, &status)
                        ? THREAD_FOUND_GONE
                    : status.state == 'T' || status.state == 't' ? THREAD_FOUND_STOPPED
                                                                 : THREAD_FOUND_BLOCKED;
    thread->kind = probe.kind;
    thread->snapshot = probe.snapshot;
    thread->time_ns = probe.time_ns;
    thread->timeslices = probe.times.timeslices;
    return true;
}

// Returns whether the thread is settled.
static bool try_thread(struct survey *survey, struct surveyed_thread *thread,
                       struct one_sample *sampler)
{
    if (thread->found != THREAD_FOUND_RUNNING || thread->snapshot)
        return true;
    if (one_sample_is_open(sampler))
        thread->snapshot = one_sample_take(sampler, &thread->time_ns);
    if (thread->snapshot || probe_thread(thread)) {
        one_sample_close(sampler);
        return true;
    }
    // Locked memory comes free as other threads are settled.
    if (!one_sample_is_open(sampler) && !*survey->obstacle &&
        !one_sample_open(sampler, thread->tid) && errno != ESRCH && errno != PERF_NO_LOCKED_MEMORY)
        note_obstacle(survey, errno);
    return false;
}

// The thread of the same process that calls itself `id`.
static uint32_t sibling_called(const struct survey *survey, uint32_t pid, uint32_t id)
{
    struct proc_status status;
    bool has_own_ids =
        proc_read_status(pid, &status) && status.innermost_tid && status.innermost_tid != pid;
    vec_for_each (thread, &survey->threads)
        if (thread->pid == pid &&
            (has_own_ids ? proc_read_status(thread->tid, &status) && status.innermost_tid == id
                         : thread->tid == id))
            return thread->tid;
    return 0;
}

// glibc waits on the first word of a contended mutex, whose third is the holder's id. It joins a
// thread by waiting on that thread's id. A wait with a time limit ends by itself, and is left out.
static void find_awaited(const struct survey *survey, struct surveyed_thread *thread)
{
    enum {
        CONTENDED = 2
    };
    static const uint8_t arguments[] = { ARCH_SYSCALL_ARGUMENTS };
    const uint64_t *values = thread->snapshot->registers.value;
    uint32_t operation = (uint32_t)values[arguments[1]], expected = (uint32_t)values[arguments[2]];
    uint32_t words[3];
    if (values[arguments[3]] ||
        proc_read_memory(thread->tid, values[arguments[0]], words, sizeof words) != sizeof words ||
        words[0] != expected)
        return;
    thread->wants_mutex = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT && expected == CONTENDED;
    bool joins = operation == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) || operation == FUTEX_WAIT;
    uint32_t id = thread->wants_mutex ? words[2] : joins ? expected : 0;
    thread->awaited_tid = id ? sibling_called(survey, thread->pid, id) : 0;
}

static bool has_not_run(const struct surveyed_thread *thread)
{
    struct probe probe;
    thread_probe_take(
        &(struct probe_request){ .tid = thread->tid, .known_timeslices = thread->timeslices },
        &probe);
    free(probe.snapshot);
    return probe.outcome == PROBE_SAME_WAIT || (probe.outcome == PROBE_WAIT && !thread->timeslices);
}

void survey_read(struct survey *survey)
{
    AUTO_FREE struct one_sample *samplers = xcalloc(survey->threads.len, sizeof *samplers);
    for (int64_t start_ns = 0;; usleep(RETRY_US)) {
        bool is_done = true;
        for (size_t i = 0; i < survey->threads.len; i++)
            is_done &= try_thread(survey, &survey->threads.items[i], &samplers[i]);
        int64_t now_ns = monotonic_ns();
        start_ns = start_ns ?: now_ns;
        if (is_done ||
            now_ns - start_ns > (*survey->obstacle ? PATIENCE_WITHOUT_SAMPLES_NS : PATIENCE_NS))
            break;
    }
    for (size_t i = 0; i < survey->threads.len; i++)
        one_sample_close(&samplers[i]);

    // Threads that have not run since before the first holder was read, and until after the last,
    // were all in these waits at one moment. So a cycle among them is a true deadlock.
    vec_for_each (thread, &survey->threads)
        if (thread->found == THREAD_FOUND_BLOCKED && thread->kind == WAIT_LOCK)
            find_awaited(survey, thread);
    vec_for_each (thread, &survey->threads)
        if (thread->awaited_tid && !has_not_run(thread))
            thread->awaited_tid = 0;
}

void survey_deinit(struct survey *survey)
{
    vec_for_each (thread, &survey->threads)
        free(thread->snapshot);
    vec_free(&survey->threads);
}
