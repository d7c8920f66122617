// Warns of tasks that wait for each other in a cycle, with the line of each.
#include "base/text.h"
#include "features/tasks/cycles.h"
#include "features/tasks/internal.h"
#include "record/builder.h"
#include "record/post.h"

#include <inttypes.h>

enum {
    LONGEST_CHAIN = 256,
    MOST_NAMED = 8,     // of a cycle's tasks
    MOST_REPORTED = 64, // tasks of a process
    STACK_COPY = 256 << 10,
};

static const struct finding_kind deadlock = {
    "deadlock", SEVERITY_WARNING,
    "{0} {0|task|tasks} of {subject} {0|is|are} deadlocked: {detail}. Take locks in the same order "
    "everywhere, and hold none while waiting for a task."
};

struct cycle_member {
    size_t index, count;
    bool wants_lock;
};

static void apply_member(struct builder *builder, const struct note *note)
{
    struct tasks *tasks = note->context;
    const struct cycle_member *member = note_payload(note);
    buffer *text = &tasks->deadlock_text;
    text->len = member->index ? text->len : 0;
    buffer_add_text(text, member->index ? "; the one at " : "the one at ");
    wait_place_add_text(text, runtimes_wait_place(builder->profile, builder_stack(builder, note)));
    const char *other = member->index + 1 < member->count ? "the next" : "the first";
    buffer_printf(text, member->wants_lock ? " wants a lock that %s holds" : " waits for %s to end",
                  other);
    if (member->index + 1 < MIN(member->count, MOST_NAMED))
        return;
    AUTO_FREE char *subject =
        xasprintf("%s (pid %" PRIu32 ")", note->owner.process, note->owner.pid);
    profile_add_finding(builder->profile,
                        (struct finding){ .kind = &deadlock,
                                          .subject = subject,
                                          .detail = buffer_text(text),
                                          .amounts = { (int64_t)member->count } });
}

// NULL when it cannot be had just now.
static const struct trace *trace_of(struct tracker *tracker, struct process *process,
                                    struct task_source *source, uint64_t id)
{
    struct task task;
    enum task_outcome outcome = source->read_task(source, id, &task);
    if (outcome == TASK_OFF_THREAD)
        return tracker_unwind_task(tracker, process, task.snapshot);
    struct thread *thread =
        outcome == TASK_ON_THREAD ? u64_map_pointer(&tracker->threads, task.tid) : NULL;
    struct probe probe = { 0 };
    if (thread && thread->process == process)
        tracker->target->probe_thread(
            tracker->target, &(struct probe_request){ .tid = task.tid, .copy_size = STACK_COPY },
            &probe);
    AUTO_FREE struct snapshot *snapshot = probe.snapshot;
    // The thread may have gone on to another task.
    if (!snapshot || source->read_task(source, id, &task) != TASK_ON_THREAD)
        return NULL;
    return tracker_unwind_task(tracker, process, snapshot);
}

// If a stack cannot be had, the next check tries again.
static void report(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                   struct task_source *source, const u64_vec *cycle)
{
    struct note note = { .apply = apply_member,
                         .context = tasks,
                         .owner = process_owner(known->process) };
    for (size_t i = 0; i < MIN(cycle->len, MOST_NAMED); i++) {
        struct task_wait wait;
        const struct trace *trace = trace_of(tracker, known->process, source, cycle->items[i]);
        if (!trace || !source->find_wait(source, cycle->items[i], &wait))
            return;
        struct cycle_member member = { i, cycle->len, wait.is_lock };
        post_note(tracker, note, trace, &member, sizeof member);
    }
    vec_for_each (id, cycle)
        u64_map_slot(&known->deadlocked, *id);
}

static void follow_waits(struct task_source *source, uint64_t id, struct u64_map *awaited)
{
    struct task_wait wait;
    for (size_t steps = 0; steps < LONGEST_CHAIN && id - 1 < INT64_MAX &&
                           !u64_map_find(awaited, id) && source->find_wait(source, id, &wait);
         steps++) {
        *u64_map_slot(awaited, id) = wait.task;
        id = wait.task;
    }
}

void deadlocks_check(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                     struct task_source *source, size_t slots, int64_t budget_ns)
{
    enum {
        SLOTS_PER_CLOCK_READING = 8
    };
    if (known->deadlocked.count >= MOST_REPORTED)
        return;
    struct target *target = tracker->target;
    CLEANUP(u64_map_deinit) struct u64_map awaited = { 0 };
    int64_t limit_ns = target->own_cpu_ns(target) + budget_ns;
    for (size_t i = 1; i <= slots; i++) {
        struct task task;
        if (source->read_slot(source, known->next_checked_slot++ % slots, false, &task) !=
                TASK_NONE &&
            task.queue == TASK_ON_WAIT_QUEUE)
            follow_waits(source, task.id, &awaited);
        if (i % SLOTS_PER_CLOCK_READING == 0 && target->own_cpu_ns(target) > limit_ns)
            break;
    }
    AUTO_VEC u64_vec cycle = { 0 };
    for (size_t position = 0; cycle_take(&awaited, &position, &cycle);)
        if (!u64_map_find(&known->deadlocked, cycle.items[0]) &&
            cycle_of_tasks_holds(source, &cycle))
            report(tasks, tracker, known, source, &cycle);
}
