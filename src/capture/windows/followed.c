#include "capture/windows/followed.h"

#include "arch/system_call.h"
#include "base/text.h"
#include "capture/windows/code_map.h"
#include "capture/windows/scheduler.h"
#include "capture/windows/suspension.h"
#include "capture/windows/system_calls.h"
#include "os/clock.h"

#define LONGEST_NAMING_INTERVAL_NS (500 * NS_PER_MS)
#define NEW_THREAD_AGE_NS (20 * NS_PER_MS)

enum {
    MOST_PERIODS_IN_SAMPLE = 50
};

struct followed_thread {
    struct thread_reader reader;
    uint32_t tid; // as the pipeline knows it
    int64_t cpu_ns, owed_ns;
    int64_t found_ns, naming_due_ns;
    char name[sizeof(((struct name_event *)0)->name)];
};

struct followed {
    struct sampling *sampling;
    HANDLE handle, last_thread; // the second is where the search for new ones goes on
    uint32_t pid;
    bool is_announced, is_32_bit;
    int64_t counted_ns; // the CPU time of the threads that were seen
    struct code_map code;
    VEC(struct followed_thread) threads;
};

static bool began_before_attaching(const struct followed *process, int64_t age_ns)
{
    return process->sampling->attached_ns &&
           monotonic_ns() - age_ns < process->sampling->attached_ns;
}

struct followed *followed_create(struct sampling *sampling, HANDLE handle)
{
    struct followed *process = xmalloc(sizeof *process);
    *process =
        (struct followed){ .sampling = sampling, .handle = handle, .pid = GetProcessId(handle) };
    if (began_before_attaching(process, process_age_ns(handle)))
        process->counted_ns = process_cpu_time_ns(handle);
    return process;
}

void followed_destroy(struct followed *process)
{
    vec_for_each (thread, &process->threads)
        CloseHandle(thread->reader.thread);
    vec_free(&process->threads);
    code_map_deinit(&process->code);
    close_handle_pointee(&process->last_thread);
    CloseHandle(process->handle);
    free(process);
}

static void post(struct followed *process, uint32_t tid, enum event_kind kind, struct event *event,
                 size_t size)
{
    *event = (struct event){ .kind = kind, .pid = process->pid, .tid = tid };
    outbox_post(&process->sampling->outbox, event, size);
}

static void post_name(struct followed *process, struct followed_thread *thread,
                      enum event_kind kind, const char *name)
{
    struct name_event named = { .parent_pid =
                                    kind == EVENT_EXEC ? process_parent(process->handle) : 0 };
    memcpy(named.name, name, text_whole_length(name, sizeof named.name - 1));
    if (memcmp(named.name, thread->name, sizeof named.name) != 0)
        post(process, thread->tid, kind, &named.event, sizeof named);
    memcpy(thread->name, named.name, sizeof named.name);
}

static void post_new_code(struct followed *process, uint32_t tid)
{
    vec_for_each (area, &process->code.areas) {
        if (!area->is_new)
            continue;
        area->is_new = false;
        size_t size = sizeof(struct map_event) + strlen(area->path) + 1;
        AUTO_FREE struct map_event *map = xmalloc(size);
        *map = (struct map_event){ .start = area->start,
                                   .limit = area->limit,
                                   .inode = area->timestamp };
        memcpy(map->path, area->path, strlen(area->path) + 1);
        post(process, tid, EVENT_MAP, &map->event, size);
    }
}

static void write_off(struct followed *process, struct followed_thread *thread)
{
    struct unsampled_event unsampled = { .cpu_ns = thread->owed_ns };
    if (thread->owed_ns > 0)
        post(process, thread->tid, EVENT_UNSAMPLED, &unsampled.event, sizeof unsampled);
    thread->owed_ns = 0;
}

// Returns whether the thread has run since the last reading.
static bool read_clock(struct followed *process, struct followed_thread *thread)
{
    int64_t used_ns = MAX(thread_cpu_time_ns(thread->reader.thread) - thread->cpu_ns, 0);
    thread->cpu_ns += used_ns;
    thread->owed_ns += used_ns;
    process->counted_ns += used_ns;
    return used_ns;
}

static void add_thread(struct followed *process, HANDLE handle)
{
    struct followed_thread thread = { .found_ns = monotonic_ns() };
    thread_reader_init(&thread.reader, process->handle, handle);
    thread.tid = process->is_announced ? thread.reader.real_tid : process->pid;
    int64_t age_ns = thread_age_ns(handle);
    if (began_before_attaching(process, age_ns))
        thread.cpu_ns = thread_cpu_time_ns(handle);
    // A fork would say that the thread has no past. Any other event has it taken in as it is.
    if (process->is_announced && age_ns < NEW_THREAD_AGE_NS) {
        struct fork_event fork = { .parent_pid = process->pid };
        post(process, thread.tid, EVENT_FORK, &fork.event, sizeof fork);
    } else {
        AUTO_FREE char *name = process_name(process->handle);
        post_name(process, &thread, process->is_announced ? EVENT_THREAD_NAME : EVENT_EXEC, name);
    }
    if (!process->is_announced)
        process->is_32_bit = process_is_32_bit(process->handle);
    process->is_announced = true;
    post_new_code(process, thread.tid);
    read_clock(process, &thread);
    if (thread.owed_ns > 2 * process->sampling->period_ns)
        write_off(process, &thread);
    vec_push(&process->threads, thread);
}

static void find_new_threads(struct followed *process)
{
    // Before its loader begins, a process has no code to show, and no command line to read.
    if (!process->is_announced && !code_map_update(&process->code, process->handle, true) &&
        !has_ended(process->handle))
        return;
    for (HANDLE next; (next = process_next_thread(process->handle, process->last_thread));) {
        close_handle_pointee(&process->last_thread);
        process->last_thread = next;
        add_thread(process, handle_copy(next));
    }
}

// Leaves the thread's registers and stack in the shared sample.
static bool catch_running(struct followed *process, struct followed_thread *thread)
{
    struct sampling *sampling = process->sampling;
    struct sample_event *sample = sampling->sample;
    enum thread_state state = thread_state_now(thread->reader.thread);
    if (process->is_32_bit || state == STATE_WAITING ||
        !thread_reader_copy(&thread->reader, &sample->snapshot, sampling->most_stack))
        return false;
    struct system_call call = system_call_at(sample->snapshot.registers.value[REGISTER_PC]);
    sample->in_kernel = call.is_call;
    if (call.is_call)
        registers_mark_system_call(&sample->snapshot.registers);
    // A thread that is on its way into or out of a wait is runnable too, but may have stood in the
    // queue there for far longer than it ran.
    return !thread->reader.suspend_count && call.habit != CALL_WAITS;
}

void followed_sample(struct followed *process)
{
    struct sampling *sampling = process->sampling;
    struct sample_event *sample = sampling->sample;
    find_new_threads(process);
    bool has_read_code = false;
    vec_for_each (thread, &process->threads) {
        if (!read_clock(process, thread) || thread->owed_ns < sampling->period_ns / 2)
            continue;
        if (thread->owed_ns > MOST_PERIODS_IN_SAMPLE * MAX(sampling->period_ns, NS_PER_MS))
            write_off(process, thread);
        if (!thread->owed_ns || !catch_running(process, thread))
            continue;
        if (!has_read_code)
            code_map_update(&process->code, process->handle, false);
        has_read_code = true;
        code_map_explain(&process->code, process->handle,
                         sample->snapshot.registers.value[REGISTER_PC]);
        post_new_code(process, thread->tid);
        sample->cpu_ns = thread->owed_ns;
        thread->owed_ns = 0;
        post(process, thread->tid, EVENT_SAMPLE, &sample->event,
             sizeof *sample + sample->snapshot.stack_size);
    }
}

// A thread is mostly named as it starts, so the looks grow rarer with its age.
static void look_for_name(struct followed *process, struct followed_thread *thread, int64_t now_ns)
{
    thread->naming_due_ns = now_ns + MIN(now_ns - thread->found_ns, LONGEST_NAMING_INTERVAL_NS);
    AUTO_FREE char *name = thread_name(thread->reader.thread);
    if (name)
        post_name(process, thread, EVENT_THREAD_NAME, name);
}

static void end_thread(struct followed *process, struct followed_thread *thread, bool is_last)
{
    read_clock(process, thread);
    // The rest is of threads that came and went between two looks.
    int64_t rest_ns =
        is_last ? MAX(process_cpu_time_ns(process->handle) - process->counted_ns, 0) : 0;
    thread->owed_ns += rest_ns;
    process->counted_ns += rest_ns;
    write_off(process, thread);
    post(process, thread->tid, EVENT_THREAD_EXIT, &(struct event){ 0 }, sizeof(struct event));
    CloseHandle(thread->reader.thread);
}

bool followed_review(struct followed *process, int64_t now_ns)
{
    bool is_over = has_ended(process->handle);
    for (size_t i = process->threads.len; i--;) {
        struct followed_thread *thread = &process->threads.items[i];
        if (is_over || has_ended(thread->reader.thread)) {
            end_thread(process, thread, process->threads.len == 1);
            vec_splice(&process->threads, i, 1, 0);
        } else if (now_ns >= thread->naming_due_ns) {
            look_for_name(process, thread, now_ns);
        }
    }
    return !is_over;
}
