#include "record/attached.h"

#include "record/post.h"

static const struct finding_kind children_unlisted = {
    "children-unlisted", SEVERITY_WARNING,
    "This kernel does not list a process's children, so only those that started after Auger "
    "attached were recorded."
};
static const struct finding_kind children_refused = {
    "children-refused", SEVERITY_WARNING,
    "{0} child processes were not recorded, because they are setuid or belong to another user. Run "
    "Auger as root to include them."
};
static const struct finding_kind memory_unreadable = {
    "memory-unreadable", SEVERITY_WARNING,
    "The process's memory cannot be read, so JIT code has no names and waits have no stacks. Set "
    "kernel.yama.ptrace_scope to 0, run Auger as root, or start the program under auger record."
};

void tracker_take_attached(struct tracker *tracker, const struct attached_threads *found,
                           int64_t since_ns)
{
    if (found->lacks_children)
        post_finding(tracker, (struct finding){ .kind = &children_unlisted });
    vec_for_each (thread, &found->threads) {
        struct switch_event running = { .event = { EVENT_SWITCH, sizeof running, since_ns,
                                                   thread->pid, thread->tid },
                                        .direction = SWITCH_IN };
        tracker_adopt(tracker, &running.event, thread->parent_pid);
        // A thread that keeps its CPU reports no switch.
        if (tracker->engine->sees_switches && thread->is_runnable)
            tracker_handle(tracker, &running.event);
    }
    if (found->refused_processes)
        post_finding(tracker, (struct finding){ .kind = &children_refused,
                                                .amounts = { (int64_t)found->refused_processes } });
    if (found->memory_is_closed)
        post_finding(tracker, (struct finding){ .kind = &memory_unreadable });
}
