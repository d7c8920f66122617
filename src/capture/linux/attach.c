// Perf events are opened for each thread, and inherited by the threads that it starts afterwards.
// The program runs on meanwhile, so the process tree is listed again and again, until every thread
// in it has events of its own or is known to have inherited them.
#include "capture/attach.h"

#include "capture/linux/process_tree.h"
#include "capture/perf/inheritance.h"
#include "capture/perf/perf.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/interrupt.h"
#include "os/linux/proc.h"
#include "os/system.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/syscall.h>

enum {
    CLEAN_LISTINGS = 3 // in a row, with no new thread
};
#define LONGEST_SEARCH_NS (500 * NS_PER_MS)
#define REST_OF_FORK_NS NS_PER_MS // of CPU time
#define FORK_TIMEOUT_NS (250 * NS_PER_MS)
#define EXIT_CHECK_NS (50 * NS_PER_MS)

struct attachment {
    uint32_t pid;
    int process_fd, signal_fd; // either may be -1
    bool is_controlled;
    struct source *perf;
    struct u64_map refused; // the descendants that may not be recorded, by pid
};

static bool is_alive(uint32_t tid, struct proc_status *status)
{
    return proc_read_status(tid, status) && status->state != 'Z';
}

struct attachment *attachment_create(uint32_t pid, bool is_controlled, struct error *error)
{
    if (!process_is_running(pid, error))
        return NULL;
    struct attachment *attachment = xmalloc(sizeof *attachment);
    *attachment = (struct attachment){ .pid = pid, .is_controlled = is_controlled };
    attachment->process_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    attachment->signal_fd = interrupt_catch();
    system_lift_limits();
    return attachment;
}

void attachment_destroy(struct attachment *attachment)
{
    // A second Ctrl-C must not end the recorder between its file and its summary.
    interrupt_discard(attachment->signal_fd);
    close_pointee(&attachment->process_fd);
    u64_map_deinit(&attachment->refused);
    free(attachment);
}

static bool cannot_follow(uint32_t pid, size_t threads, struct error *error)
{
    if (errno == EMFILE || errno == ENFILE)
        return error_set(error,
                         "cannot attach to process %" PRIu32
                         ": its %zu threads need at least %zu file "
                         "descriptors; raise ulimit -Hn, or start it under auger record",
                         pid, threads, 2 * (threads + 1) * (size_t)sysconf(_SC_NPROCESSORS_ONLN));
    return error_set(error,
                     "cannot attach to process %" PRIu32 ": %s; run Auger as the user who owns it, "
                     "or as root if it is setuid",
                     pid, strerror(errno));
}

static bool may_be_forking(uint32_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && (status.state == 'R' || status.state == 'D');
}

// A fork that began before its thread was followed gives a child with no events, which is listed
// only when the fork ends. Nearly all of a fork is spent copying the address space, under a lock
// that a read of the command line waits for. The rest needs a moment on a CPU.
static void await_forks(const tree_thread_vec *tree)
{
    AUTO_VEC buffer text = { 0 };
    vec_for_each (listed, tree)
        if (listed->tid == listed->pid) {
            text.len = 0;
            proc_read_file(listed->pid, "cmdline", &text);
        }
    AUTO_VEC u64_vec ran_ns = { 0 };
    vec_for_each (listed, tree)
        vec_push(&ran_ns, (uint64_t)proc_thread_cpu_ns(listed->tid));
    int64_t deadline_ns = monotonic_ns() + FORK_TIMEOUT_NS;
    for (size_t i = 0; i < tree->len; i++) {
        uint32_t tid = tree->items[i].tid;
        while (monotonic_ns() < deadline_ns && may_be_forking(tid) &&
               proc_thread_cpu_ns(tid) < (int64_t)ran_ns.items[i] + REST_OF_FORK_NS)
            poll(NULL, 0, 1);
    }
}

struct thread_search {
    struct attachment *attachment;
    struct source *perf;
    tree_thread_vec tree;
    struct u64_map tried; // tid → whether it was followed
    struct perf_inheritors inheritors;
    bool knows_inheritors;
};

static void watch_forks_of(struct thread_search *search, uint32_t tid)
{
    search->knows_inheritors =
        search->knows_inheritors &&
        perf_inheritors_watch(&search->inheritors, perf_channels_of(search->perf), tid);
}

// Lists the process tree, and follows the threads that may lack events.
static bool follow_new_threads(struct thread_search *search, bool is_first, struct error *error)
{
    struct attachment *attachment = search->attachment;
    size_t before = search->tried.count;
    process_tree_list(attachment->pid, &search->tree);
    perf_inheritors_collect(&search->inheritors, perf_channels_of(search->perf));
    vec_for_each (listed, &search->tree) {
        if (u64_map_find(&search->tried, listed->tid) ||
            u64_map_find(&search->inheritors.tids, listed->tid))
            continue;
        bool followed = perf_follow(search->perf, listed->tid, !is_first);
        int cause = followed ? 0 : errno;
        *u64_map_slot(&search->tried, listed->tid) = followed;
        if (followed && !is_first)
            watch_forks_of(search, listed->tid);
        if (followed || cause == ESRCH)
            continue;
        errno = cause;
        if (listed->pid == attachment->pid || (cause != EACCES && cause != EPERM))
            return cannot_follow(attachment->pid, search->tree.len, error);
        u64_map_slot(&attachment->refused, listed->pid);
    }
    // Watching forks costs descriptors, so it begins only once a listing has found a new thread.
    if (!is_first && search->tried.count != before)
        vec_for_each (listed, &search->tree) {
            const uint64_t *followed = u64_map_find(&search->tried, listed->tid);
            if (followed && *followed)
                watch_forks_of(search, listed->tid);
        }
    return true;
}

bool attachment_follow(struct attachment *attachment, const struct engine *engine,
                       struct error *error)
{
    struct source *perf = attachment->perf = engine->source;
    struct thread_search search = { .attachment = attachment,
                                    .perf = perf,
                                    .knows_inheritors = true };
    bool ok = follow_new_threads(&search, true, error);
    // The first pass may find a fork that has yet to take the lock.
    for (int pass = 0; ok && pass < 2; pass++)
        await_forks(&search.tree);
    // A thread that is not yet followed may start another, and a listing may skip threads when one
    // exits, so it is repeated.
    int64_t deadline_ns = monotonic_ns() + LONGEST_SEARCH_NS;
    for (size_t round = 0, clean = 0;
         ok && clean < CLEAN_LISTINGS &&
         (round < CLEAN_LISTINGS || (search.knows_inheritors && monotonic_ns() < deadline_ns));
         round++) {
        if (clean && search.inheritors.fds.len)
            poll(NULL, 0, 1); // for a thread that was followed in the middle of starting another
        size_t before = search.tried.count;
        ok = follow_new_threads(&search, false, error);
        clean = search.tried.count == before ? clean + 1 : 0;
    }
    perf_inheritors_deinit(&search.inheritors, perf_channels_of(perf));
    u64_map_deinit(&search.tried);
    vec_free(&search.tree);
    return ok;
}

void attachment_start(struct attachment *attachment)
{
    perf_enable(attachment->perf);
}

static bool memory_is_closed(uint32_t pid)
{
    AUTO_VEC buffer text = { 0 };
    return !proc_read_file(pid, "syscall", &text) && (errno == EPERM || errno == EACCES);
}

void attachment_list(const struct attachment *attachment, struct attached_threads *found)
{
    AUTO_VEC tree_thread_vec tree = { 0 };
    *found = (struct attached_threads){ .refused_processes = attachment->refused.count };
    found->lacks_children = !process_tree_list(attachment->pid, &tree);
    struct proc_status status;
    vec_for_each (listed, &tree)
        if (!u64_map_find(&attachment->refused, listed->pid) && is_alive(listed->tid, &status))
            vec_push(&found->threads,
                     (struct attached_thread){ listed->pid, listed->tid, listed->parent_pid,
                                               status.state == 'R' });
    found->memory_is_closed = memory_is_closed(attachment->pid);
}

static bool input_has_ended(void)
{
    char ignored[256];
    ssize_t got = read(STDIN_FILENO, ignored, sizeof ignored);
    return got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
}

void attachment_wait(struct attachment *attachment, int64_t deadline_ns)
{
    static const char ready[] = "recording\n";
    if (attachment->is_controlled)
        file_write_fd(STDOUT_FILENO, ready, strlen(ready));
    struct pollfd watched[] = {
        { .fd = attachment->signal_fd, .events = POLLIN },
        { .fd = attachment->process_fd, .events = POLLIN },
        { .fd = attachment->is_controlled ? STDIN_FILENO : -1, .events = POLLIN },
    };
    // Kernels before 5.3 have no descriptor for a process.
    bool must_check = attachment->process_fd < 0;
    for (struct proc_status status; !must_check || is_alive(attachment->pid, &status);) {
        int64_t left_ns = deadline_ns ? deadline_ns - monotonic_ns() : INT64_MAX;
        if (left_ns <= 0)
            return;
        struct timespec timeout =
            timespec_from_ns(MIN(left_ns, must_check ? EXIT_CHECK_NS : NS_PER_S));
        ppoll(watched, ARRAY_LEN(watched), &timeout, NULL);
        if (watched[0].revents || watched[1].revents || (watched[2].revents && input_has_ended()))
            return;
    }
}
