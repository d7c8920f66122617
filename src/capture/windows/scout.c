#include "capture/windows/scout.h"

#include "capture/windows/process_tree.h"
#include "os/clock.h"
#include "os/thread.h"

enum {
    KEY_JOB,
    KEY_STOP
};

struct scout {
    HANDLE job, port;
    struct process_tree tree;
    size_t refusals;
    scout_report *report;
    void *context;
    pthread_t thread;
};

static void report_from(struct scout *scout, size_t first)
{
    for (size_t i = first; i < scout->tree.members.len; i++)
        scout->report(scout->context, handle_copy(scout->tree.members.items[i].handle));
}

static void search(struct scout *scout)
{
    size_t known = scout->tree.members.len;
    process_tree_extend(&scout->tree);
    report_from(scout, known);
    process_tree_drop_ended(&scout->tree);
}

static void take_from_job(struct scout *scout, uint32_t pid)
{
    size_t known = scout->tree.members.len;
    HANDLE process = process_open(pid);
    BOOL is_ours;
    // The id may have passed to a stranger since the message was sent.
    if (process && IsProcessInJob(process, scout->job, &is_ours) && is_ours)
        process_tree_add(&scout->tree, process);
    else
        close_handle_pointee(&process);
    report_from(scout, known);
}

static void *run(void *argument)
{
    struct scout *scout = argument;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_ABOVE_NORMAL);
    const int64_t interval_ns = (scout->job ? 500 : 200) * NS_PER_MS;
    for (int64_t due_ns = monotonic_ns() + interval_ns;;) {
        DWORD message, timeout_ms = (DWORD)(MAX(due_ns - monotonic_ns(), 0) / NS_PER_MS + 1);
        ULONG_PTR key;
        OVERLAPPED *pid;
        bool has_news = GetQueuedCompletionStatus(scout->port, &message, &key, &pid, timeout_ms);
        if (has_news && key == KEY_STOP)
            return NULL;
        if (has_news && message == JOB_OBJECT_MSG_NEW_PROCESS)
            take_from_job(scout, (uint32_t)(uintptr_t)pid);
        if (monotonic_ns() >= due_ns) {
            search(scout);
            due_ns = monotonic_ns() + interval_ns;
        }
    }
}

struct scout *scout_start(HANDLE job, HANDLE root, scout_report *report, void *context)
{
    struct scout *scout = xmalloc(sizeof *scout);
    *scout = (struct scout){ .job = job ? handle_copy(job) : NULL,
                             .port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1),
                             .report = report,
                             .context = context };
    if (job) {
        JOBOBJECT_ASSOCIATE_COMPLETION_PORT link = { (void *)KEY_JOB, scout->port };
        SetInformationJobObject(job, JobObjectAssociateCompletionPortInformation, &link,
                                sizeof link);
    } else {
        process_tree_add(&scout->tree, root);
        report_from(scout, 0);
        search(scout);
        scout->refusals = scout->tree.refused.count;
    }
    scout->thread = thread_start("auger-scout", run, scout);
    return scout;
}

size_t scout_refusals(const struct scout *scout)
{
    return scout->refusals;
}

void scout_stop(struct scout *scout)
{
    PostQueuedCompletionStatus(scout->port, 0, KEY_STOP, NULL);
    pthread_join(scout->thread, NULL);
    process_tree_deinit(&scout->tree);
    close_handle_pointee(&scout->port);
    close_handle_pointee(&scout->job);
    free(scout);
}
