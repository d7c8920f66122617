// The perf source that gives each thread its own events and rings, where perf.c has a pair for each
// CPU. Such events cannot be inherited, so a new thread is followed when its fork has been drained.
// An EVENT_LATE_START then tells the pipeline what it has missed.
#include "capture/perf/perf.h"
#include "capture/perf/watches.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/proc.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>

#define SWEEP_PERIOD_NS (20 * NS_PER_MS)

// The first threads get large rings, and the many of a thread pool small ones.
enum {
    FIRST_RING = 2 << 20,
    NEXT_RING = 512 << 10,
    POOL_RING = 256 << 10,
    POOL_STARTS_AT = 8,
    FOLLOWED_PER_DRAIN = 8, // each takes some tenths of a millisecond
};

struct followed {
    uint32_t pid, tid;
    bool has_ended;
    perf_channel_vec channels; // none if it could not be followed
};

struct by_thread {
    struct source source;
    struct perf_plan first;
    VEC(struct followed) threads;
    tree_thread_vec new_threads; // not yet followed
    bool may_have_missed;        // a thread, which began before its parent was followed
    u32_vec maybe_ended;         // the processes of threads that have ended
    int64_t swept_ns;
    struct perf_watches watches;
    struct perf_pace pace;
    pthread_mutex_t lock; // between a drain, a watch and a change of `dormant`
    bool dormant;
};

static struct followed *find(const struct by_thread *perf, uint32_t tid)
{
    vec_for_each (thread, &perf->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

static void watch_process(struct by_thread *perf, uint32_t pid)
{
    vec_for_each (watched, &perf->maybe_ended)
        if (*watched == pid)
            return;
    vec_push(&perf->maybe_ended, pid);
}

static void *add_event(struct event_queue *queue, enum event_kind kind, size_t size,
                       struct tree_thread thread, int64_t time_ns)
{
    struct event *event = event_queue_add(queue, kind, size);
    if (event) {
        memset(event, 0, size);
        *event = (struct event){ kind, (uint32_t)size, time_ns, thread.pid, thread.tid };
    }
    return event;
}

static void announce(struct tree_thread thread, char state, bool is_followed, int64_t time_ns,
                     struct event_queue *queue)
{
    struct late_start_event *late =
        add_event(queue, EVENT_LATE_START, sizeof *late, thread, time_ns);
    if (!late)
        return;
    late->is_followed = is_followed;
    late->cpu_ns = proc_thread_cpu_ns(thread.tid);
    AUTO_VEC buffer text = { 0 };
    proc_read_file(thread.tid, "comm", &text);
    memcpy(late->name, buffer_text(&text),
           MIN(strcspn(buffer_text(&text), "\n"), sizeof late->name - 1));
    // A thread that keeps its CPU reports no switch.
    struct switch_event *change =
        is_followed && state == 'R' ? event_queue_add_switch(queue, time_ns) : NULL;
    if (change) {
        change->event.pid = thread.pid;
        change->event.tid = thread.tid;
        change->direction = SWITCH_IN;
        change->cpu = 0;
    }
}

static void follow(struct by_thread *perf, struct tree_thread thread, struct event_queue *queue)
{
    struct perf_plan plan = perf->first;
    plan.tid = thread.tid;
    plan.scope = PERF_THREAD;
    size_t wanted = perf->threads.len < 2                ? FIRST_RING
                    : perf->threads.len < POOL_STARTS_AT ? NEXT_RING
                                                         : POOL_RING;
    plan.ring_size = MIN(plan.ring_size, wanted);
    struct followed added = { .pid = thread.pid, .tid = thread.tid };
    struct error ignored;
    struct proc_status status;
    int64_t time_ns = monotonic_ns();
    bool opened = perf_channels_open(&added.channels, &plan, perf->source.wake_fd, &ignored);
    if (!opened && errno == ESRCH) {
        add_event(queue, EVENT_THREAD_EXIT, sizeof(struct event), thread, time_ns);
        perf->may_have_missed |= thread.tid != thread.pid; // it may live on by an exec
        watch_process(perf, thread.pid);
        return;
    }
    vec_push(&perf->threads, added);
    if (perf->dormant)
        perf_channels_set_dormant(&added.channels, true);
    if (opened)
        perf->source.longest_wait_ns =
            MIN(perf->source.longest_wait_ns, perf_plan_longest_wait_ns(&plan));
    if (proc_read_status(thread.tid, &status))
        announce(thread, status.state, opened, time_ns, queue);
    perf->may_have_missed = true;
}

// A process's first thread is followed before its others. If it is missing beside them, it has
// ended, and one of them takes over its id by an exec.
static bool is_followed(const struct by_thread *perf, const struct tree_thread *listed)
{
    vec_for_each (thread, &perf->threads)
        if (thread->tid == listed->tid || thread->pid == listed->tid)
            return true;
    return false;
}

// A thread that was not yet followed may have started others.
static void list_missed(struct by_thread *perf)
{
    AUTO_VEC tree_thread_vec tree = { 0 };
    process_tree_list(perf->first.tid, &tree);
    vec_for_each (listed, &tree)
        if (!is_followed(perf, listed))
            vec_push(&perf->new_threads, *listed);
    perf->may_have_missed = false;
}

static void follow_new_threads(struct by_thread *perf, struct event_queue *queue)
{
    if (!perf->new_threads.len && perf->may_have_missed)
        list_missed(perf);
    size_t count = MIN(perf->new_threads.len, FOLLOWED_PER_DRAIN);
    for (size_t i = 0; i < count; i++)
        if (!find(perf, perf->new_threads.items[i].tid))
            follow(perf, perf->new_threads.items[i], queue);
    vec_splice(&perf->new_threads, 0, count, 0);
}

// A thread that has no perf events reports no exit, so it is checked for now and then.
static void end_unfollowed(struct by_thread *perf, int64_t now_ns, struct event_queue *queue)
{
    vec_for_each (thread, &perf->threads) {
        if (thread->channels.len || proc_thread_exists(thread->pid, thread->tid))
            continue;
        thread->has_ended = true;
        add_event(queue, EVENT_THREAD_EXIT, sizeof(struct event),
                  (struct tree_thread){ .pid = thread->pid, .tid = thread->tid }, now_ns);
    }
}

// A process with no followed thread may live on in one that was missed: its first thread ended
// early, or another took over its id by an exec. So it is watched until it is gone.
static void find_survivors(struct by_thread *perf)
{
    size_t kept = 0;
    vec_for_each (pid, &perf->maybe_ended) {
        struct proc_status status;
        if (is_followed(perf, &(struct tree_thread){ .pid = *pid, .tid = *pid }) ||
            !proc_read_status(*pid, &status))
            continue;
        perf->may_have_missed |= status.state != 'Z' || status.thread_count > 1;
        perf->maybe_ended.items[kept++] = *pid;
    }
    perf->maybe_ended.len = kept;
}

static void sweep(struct by_thread *perf, struct event_queue *queue)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns - perf->swept_ns < SWEEP_PERIOD_NS)
        return;
    perf->swept_ns = now_ns;
    end_unfollowed(perf, now_ns, queue);
    find_survivors(perf);
}

static void drain(struct source *source, struct event_queue *queue)
{
    struct by_thread *perf = (struct by_thread *)source;
    pthread_mutex_lock(&perf->lock);
    struct epoll_event ready[64];
    int count = epoll_wait(source->wake_fd, ready, ARRAY_LEN(ready), 0);
    for (int i = 0; i < count; i++) {
        struct followed *thread = find(perf, ready[i].data.u32);
        if (thread && ready[i].events & EPOLLHUP)
            thread->has_ended = true;
    }
    sweep(perf, queue);
    CLEANUP(thread_changes_deinit) struct thread_changes changes = { 0 };
    size_t kept = 0;
    vec_for_each (thread, &perf->threads) {
        vec_for_each (channel, &thread->channels)
            perf_channel_drain(channel, perf_pace_stride(&perf->pace, queue), &changes, queue);
        if (thread->has_ended) {
            perf_channels_close(&thread->channels);
            watch_process(perf, thread->pid);
        } else {
            perf->threads.items[kept++] = *thread;
        }
    }
    perf->threads.len = kept;
    perf_pace_report(&perf->pace, 0, queue);
    vec_for_each (start, &changes.started)
        vec_push(&perf->new_threads, start->thread);
    follow_new_threads(perf, queue);
    pthread_mutex_unlock(&perf->lock);
}

static void set_dormant(struct source *source, bool dormant)
{
    struct by_thread *perf = (struct by_thread *)source;
    pthread_mutex_lock(&perf->lock);
    perf->dormant = dormant;
    vec_for_each (thread, &perf->threads)
        perf_channels_set_dormant(&thread->channels, dormant);
    pthread_mutex_unlock(&perf->lock);
}

static void watch(struct source *source, const struct kernel_watch *request)
{
    struct by_thread *perf = (struct by_thread *)source;
    pthread_mutex_lock(&perf->lock);
    const struct followed *thread = find(perf, request->tid);
    if (thread)
        perf_watches_add(&perf->watches, &thread->channels, request);
    pthread_mutex_unlock(&perf->lock);
}

static void unwatch(struct source *source, uint32_t tid)
{
    perf_watches_remove(&((struct by_thread *)source)->watches, tid);
}

static void destroy(struct source *source)
{
    struct by_thread *perf = (struct by_thread *)source;
    perf_watches_deinit(&perf->watches);
    vec_for_each (thread, &perf->threads)
        perf_channels_close(&thread->channels);
    vec_free(&perf->threads);
    vec_free(&perf->new_threads);
    vec_free(&perf->maybe_ended);
    close_pointee(&source->wake_fd);
    pthread_mutex_destroy(&perf->lock);
    free(perf);
}

struct source *perf_open_by_thread(uint32_t pid, int64_t period_ns, struct counters *counters,
                                   struct error *error)
{
    struct by_thread *perf = xcalloc(1, sizeof *perf);
    perf->source = (struct source){ .drain = drain,
                                    .destroy = destroy,
                                    .set_dormant = set_dormant,
                                    .wake_fd = epoll_create1(EPOLL_CLOEXEC) };
    pthread_mutex_init(&perf->lock, NULL);
    perf->first = (struct perf_plan){ .tid = pid,
                                      .scope = PERF_THREAD_FROM_EXEC,
                                      .period_ns = period_ns,
                                      .counters = counters,
                                      .ring_size = FIRST_RING,
                                      .with_kernel = true };
    vec_push(&perf->threads, (struct followed){ .pid = pid, .tid = pid });
    if (!perf_channels_open(&perf->threads.items[0].channels, &perf->first, perf->source.wake_fd,
                            error)) {
        int cause = errno;
        destroy(&perf->source);
        errno = cause;
        return NULL;
    }
    perf->source.longest_wait_ns = perf_plan_longest_wait_ns(&perf->first);
    if (!perf->first.with_kernel) {
        perf->source.watch = watch;
        perf->source.unwatch = unwatch;
    }
    return &perf->source;
}
