#include "capture/survey.h"

#include "capture/windows/guard.h"
#include "capture/windows/process_tree.h"
#include "capture/windows/scheduler.h"
#include "capture/windows/suspension.h"
#include "capture/windows/system_calls.h"
#include "os/clock.h"

static void list_threads(const struct tree_member *process, struct survey *survey)
{
    uint32_t parent_pid = process_parent(process->handle);
    for (HANDLE thread = NULL, next; true; thread = next) {
        next = process_next_thread(process->handle, thread);
        close_handle_pointee(&thread);
        if (!next)
            return;
        if (!has_ended(next))
            vec_push(&survey->threads,
                     (struct surveyed_thread){ .pid = process->pid,
                                               .tid = thread ? GetThreadId(next) : process->pid,
                                               .parent_pid = parent_pid });
    }
}

bool survey_list(uint32_t pid, struct survey *survey, struct error *error)
{
    *survey = (struct survey){ 0 };
    HANDLE root = process_open_named(pid, error);
    if (!root)
        return false;
    CLEANUP(process_tree_deinit) struct process_tree tree = { 0 };
    process_tree_add(&tree, root);
    if (!guard_ensure(error))
        return false;
    process_tree_extend(&tree);
    survey->refused_processes = tree.refused.count;
    vec_for_each (process, &tree.members)
        if (!process_is_32_bit(process->handle))
            list_threads(process, survey);
    return true;
}

static void read_thread(struct surveyed_thread *found)
{
    AUTO_HANDLE HANDLE process = process_open(found->pid), thread = thread_open(found->tid);
    found->found = THREAD_FOUND_GONE;
    if (!process || !thread || GetProcessIdOfThread(thread) != found->pid)
        return;
    struct thread_reader reader;
    thread_reader_init(&reader, process, thread);
    enum thread_state state = thread_state_now(thread);
    found->snapshot = thread_reader_take(&reader, PROBE_LARGEST_COPY);
    found->time_ns = monotonic_ns();
    if (!found->snapshot)
        return;
    struct system_call call = system_call_at(found->snapshot->registers.value[REGISTER_PC]);
    found->kind = call.kind;
    found->found = reader.suspend_count                  ? THREAD_FOUND_STOPPED
                   : system_call_is_blocked(call, state) ? THREAD_FOUND_BLOCKED
                                                         : THREAD_FOUND_RUNNING;
}

void survey_read(struct survey *survey)
{
    vec_for_each (found, &survey->threads)
        read_thread(found);
}

void survey_deinit(struct survey *survey)
{
    vec_for_each (found, &survey->threads)
        free(found->snapshot);
    vec_free(&survey->threads);
}
