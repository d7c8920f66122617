// The tracker's table of processes and threads, and the events that change it.
#include "record/tracker_internal.h"

#include "base/text.h"
#include "protocol/agent.h"
#include "record/post.h"

enum {
    MOST_COMMANDS = 100000
};

static const struct finding_kind threads_unsampled = {
    "threads-unsampled", SEVERITY_WARNING,
    "Some threads were not sampled, for want of locked memory or file descriptors. Raise ulimit -l "
    "and ulimit -n."
};
static const struct finding_kind fork_unreached = {
    "fork-unreached", SEVERITY_WARNING,
    "A forked process could not reach the recorder, so any allocations, regions and timer samples "
    "of its own are missing. It needs two free file descriptors, the recorder's network namespace, "
    "and a recorder that is not stopped."
};

void tracker_init(struct tracker *tracker, struct target *target, const struct engine *engine,
                  const feature_vec *features, struct mailbox *mailbox)
{
    *tracker = (struct tracker){ .target = target,
                                 .engine = engine,
                                 .deadline_ns = INT64_MAX,
                                 .features = features,
                                 .mailbox = mailbox };
    tracker->binaries = binaries_create(target);
    tracker->jit_store = jit_store_create(target);
    strtab_init(&tracker->strings);
}

void tracker_deinit(struct tracker *tracker)
{
    u64_map_deinit(&tracker->processes);
    u64_map_deinit(&tracker->threads);
    binaries_destroy(tracker->binaries);
    jit_store_destroy(tracker->jit_store);
    strtab_deinit(&tracker->strings);
    spawners_deinit(&tracker->spawners);
    vec_free(&tracker->trace.frames);
    vec_free(&tracker->notes);
}

const char *tracker_intern(struct tracker *tracker, const char *text)
{
    str_id id = strtab_add(&tracker->strings, text);
    return text ? strtab_text(&tracker->strings, id) : NULL;
}

static void *state_in(void **slot, size_t size)
{
    if (!*slot)
        *slot = xcalloc(1, size);
    return *slot;
}

void *thread_state(struct thread *thread, const struct feature *feature, size_t size)
{
    return state_in(&thread->state[feature->slot], size);
}

void *process_state(struct process *process, const struct feature *feature, size_t size)
{
    return state_in(&process->state[feature->slot], size);
}

static void free_states(void **states)
{
    for (size_t i = 0; i < MAX_FEATURES; i++)
        free(states[i]);
}

// A text of the process as one line, or `fallback` when the process is gone.
static const char *read_line(struct tracker *tracker, uint32_t pid, enum target_text which,
                             const char *fallback)
{
    enum {
        LONGEST = 400
    };
    AUTO_VEC buffer text = { 0 };
    tracker->target->read_text(tracker->target, pid, which, &text);
    while (text.len && (vec_last(&text) == '\0' || vec_last(&text) == '\n'))
        text.len--;
    text.len = MIN(text.len, LONGEST);
    vec_for_each (byte, &text)
        *byte = *byte && *byte != '\n' ? *byte : ' ';
    text.len = text_whole_length(buffer_text(&text), text.len);
    return tracker_intern(tracker, text.len ? buffer_text(&text) : fallback);
}

// Interned text is never freed, and the profile lists only so many processes.
static bool can_keep_commands(const struct tracker *tracker)
{
    return tracker->strings.texts.len < MOST_COMMANDS;
}

struct process_start {
    uint32_t pid, parent_pid;
    const char *name;
    int64_t time_ns;
    bool by_exec;
};

static struct process *start_process(struct tracker *tracker, struct process_start start,
                                     struct process *forked_from)
{
    struct process *process = xcalloc(1, sizeof *process);
    uint32_t pid = process->pid = start.pid;
    process->parent_pid = start.parent_pid;
    process->name = start.name;
    process->start_ns = start.time_ns;
    process->began_by_exec = start.by_exec;
    if (forked_from) {
        process->command = forked_from->command;
        process->rank = forked_from->rank;
        process->agent = forked_from->agent;
        process->agent_withdrew = forked_from->agent_withdrew;
        address_space_init_fork(&process->space, &forked_from->space, pid, start.time_ns);
    } else {
        process->command = can_keep_commands(tracker)
                               ? read_line(tracker, pid, TARGET_COMMAND_LINE, start.name)
                               : start.name;
        address_space_init(&process->space, (struct process_memory){ tracker->target, pid },
                           tracker->binaries, tracker->jit_store, start.time_ns);
    }
    *u64_map_slot(&tracker->processes, pid) = (uintptr_t)process;
    EACH_FEATURE(tracker, process_started, process, forked_from);
    return process;
}

static struct thread *start_thread(struct tracker *tracker, struct process *process, uint32_t tid,
                                   const char *name, int64_t time_ns)
{
    struct thread *thread = xcalloc(1, sizeof *thread);
    *thread = (struct thread){ .tid = tid, .process = process, .name = name, .start_ns = time_ns };
    vec_push(&process->threads, thread);
    *u64_map_slot(&tracker->threads, tid) = (uintptr_t)thread;
    return thread;
}

// The process ends with its last thread. Returns whether it did.
static bool end_thread(struct tracker *tracker, struct thread *thread, int64_t time_ns)
{
    struct process *process = thread->process;
    // A thread that was adopted in a listing may have reported its exit just before.
    time_ns = MAX(time_ns, MAX(thread->start_ns, process->start_ns));
    EACH_FEATURE(tracker, thread_ended, thread, time_ns);
    vec_for_each (sibling, &process->threads)
        if (*sibling == thread)
            *sibling = process->threads.items[--process->threads.len];
    u64_map_remove(&tracker->threads, thread->tid);
    if (process->threads.len && process->space.memory.tid == thread->tid)
        address_space_read_through(&process->space, process->threads.items[0]->tid);
    deep_history_deinit(&thread->deep);
    free_states(thread->state);
    free(thread);
    if (process->threads.len)
        return false;
    EACH_FEATURE(tracker, process_ended, process, time_ns);
    u64_map_remove(&tracker->processes, process->pid);
    address_space_deinit(&process->space);
    vec_free(&process->threads);
    free_states(process->state);
    free(process);
    return true;
}

static void end_process(struct tracker *tracker, struct process *process, int64_t time_ns)
{
    while (process && !end_thread(tracker, vec_last(&process->threads), time_ns))
        continue;
}

struct thread *tracker_adopt(struct tracker *tracker, const struct event *event,
                             uint32_t parent_pid)
{
    struct process *process = u64_map_pointer(&tracker->processes, event->pid);
    if (!process) {
        process =
            start_process(tracker,
                          (struct process_start){ event->pid, parent_pid,
                                                  read_line(tracker, event->pid, TARGET_NAME, "?"),
                                                  event->time_ns, false },
                          NULL);
        tracker_read_maps(tracker, process);
        // A first thread that has ended shows no memory, though the others go on.
        if (!process->space.ranges.len && event->tid != event->pid) {
            address_space_read_through(&process->space, event->tid);
            tracker_read_maps(tracker, process);
        }
    }
    return start_thread(tracker, process, event->tid,
                        read_line(tracker, event->tid, TARGET_NAME, process->name), event->time_ns);
}

static struct thread *apply_fork(struct tracker *tracker, const struct fork_event *fork)
{
    const struct event *event = &fork->event;
    // An exit may have been lost, and the id used again.
    struct thread *namesake = u64_map_pointer(&tracker->threads, event->tid);
    if (namesake)
        end_thread(tracker, namesake, event->time_ns);
    struct process *parent = u64_map_pointer(&tracker->processes, fork->parent_pid);
    if (!parent)
        return tracker_adopt(tracker, event, event->pid == fork->parent_pid ? 0 : fork->parent_pid);
    struct process *process = parent;
    if (event->pid != fork->parent_pid) {
        end_process(tracker, u64_map_pointer(&tracker->processes, event->pid), event->time_ns);
        process = start_process(
            tracker,
            (struct process_start){ event->pid, parent->pid, parent->name, event->time_ns, false },
            parent);
    }
    const struct thread *creator = u64_map_pointer(&tracker->threads, fork->parent_tid);
    return start_thread(tracker, process, event->tid, creator ? creator->name : parent->name,
                        event->time_ns);
}

static const char *event_name(struct tracker *tracker, const struct event *event)
{
    const struct name_event *named = (const struct name_event *)event;
    str_id id = strtab_add_n(&tracker->strings, named->name,
                             text_whole_length(named->name, sizeof named->name));
    return strtab_text(&tracker->strings, id);
}

static struct thread *apply_exec(struct tracker *tracker, const struct event *event)
{
    struct process *old = u64_map_pointer(&tracker->processes, event->pid);
    uint32_t parent_pid = old ? old->parent_pid : 0;
    if (!old && event->kind == EVENT_EXEC)
        parent_pid = ((const struct name_event *)event)->parent_pid;
    bool replaces_image = old != NULL;
    if (old)
        old->ends_by_exec = true;
    end_process(tracker, old, event->time_ns);
    const char *name = event_name(tracker, event);
    struct process *process = start_process(
        tracker,
        (struct process_start){ event->pid, parent_pid, name, event->time_ns, replaces_image },
        NULL);
    return start_thread(tracker, process, event->tid, name, event->time_ns);
}

_Static_assert(offsetof(struct late_start_event, name) == offsetof(struct name_event, name),
               "event_name reads both");

static struct thread *apply_late_start(struct tracker *tracker, struct thread *thread,
                                       const struct late_start_event *late)
{
    if (!late->is_followed)
        post_finding(tracker, (struct finding){ .kind = &threads_unsampled });
    const char *name = event_name(tracker, &late->event);
    struct process *process = thread->process;
    // A new name proves an exec. A program may also start another of its own name, but a new
    // command line proves nothing, since a process can write over its own.
    if (thread->tid == process->pid && name != thread->name)
        thread = apply_exec(tracker, &late->event);
    else if (thread->tid == process->pid && can_keep_commands(tracker))
        process->command = read_line(tracker, process->pid, TARGET_COMMAND_LINE, process->command);
    thread->name = name;
    thread->process->space.maybe_stale = true;
    return thread;
}

static void apply_loss(struct tracker *tracker, const struct lost_event *lost)
{
    post_tally(tracker, TALLY_LOST, (int64_t)lost->count);
    uint64_t pid, process;
    for (size_t at = 0;
         !lost->only_samples && u64_map_next(&tracker->processes, &at, &pid, &process);)
        ((struct process *)(uintptr_t)process)->space.maybe_stale = true;
}

static void apply_agent_loss(struct tracker *tracker, const struct agent_lost_event *lost)
{
    if (lost->record_kind == RECORD_FORK)
        post_finding(tracker, (struct finding){ .kind = &fork_unreached });
}

// Whether an unknown thread's event shows that it lives. The kernel reports a little more of a
// thread after its exit.
static bool is_sign_of_life(const struct event *event)
{
    if (event->kind == EVENT_SAMPLE)
        return !((const struct sample_event *)event)->in_kernel;
    if (event->kind == EVENT_COUNTER_SAMPLE)
        return !((const struct counter_event *)event)->in_kernel;
    if (event->kind == EVENT_SWITCH)
        return false;
    return event->kind != EVENT_THREAD_EXIT;
}

static struct thread *thread_of(struct tracker *tracker, const struct event *event)
{
    if (event->kind == EVENT_FORK)
        return apply_fork(tracker, (const struct fork_event *)event);
    if (event->kind == EVENT_EXEC)
        return apply_exec(tracker, event);
    struct thread *thread = u64_map_pointer(&tracker->threads, event->tid);
    return thread || !is_sign_of_life(event) ? thread : tracker_adopt(tracker, event, 0);
}

void tracker_handle(struct tracker *tracker, const struct event *event)
{
    struct thread *thread = event->pid ? thread_of(tracker, event) : NULL;
    if (event->pid && !thread)
        return;
    if (event->kind == EVENT_LOST)
        apply_loss(tracker, (const struct lost_event *)event);
    else if (event->kind == EVENT_AGENT_LOST)
        apply_agent_loss(tracker, (const struct agent_lost_event *)event);
    else if (thread && event->kind == EVENT_MAP)
        tracker_apply_map(tracker, thread->process, (const struct map_event *)event);
    else if (thread && event->kind == EVENT_LATE_START)
        thread = apply_late_start(tracker, thread, (const struct late_start_event *)event);
    else if (thread && event->kind == EVENT_THREAD_NAME)
        thread->name = event_name(tracker, event);
    EACH_FEATURE(tracker, event, thread, event);
    tracker->unwound_sample = NULL;
    if (thread && event->kind == EVENT_THREAD_EXIT)
        end_thread(tracker, thread, event->time_ns);
}

static void send_notes(struct tracker *tracker)
{
    for (struct finding finding; jit_store_take_finding(tracker->jit_store, &finding);)
        post_finding(tracker, finding);
    size_t ready = spawners_answer_notes(&tracker->spawners, &tracker->notes);
    if (!ready)
        return;
    mailbox_send(tracker->mailbox, &(buffer){ tracker->notes.items, ready, ready });
    vec_splice(&tracker->notes, 0, ready, 0);
}

void tracker_handle_batch(struct tracker *tracker, const struct event_batch *batch)
{
    size_t held = tracker->notes.len;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->events[i]->time_ns <= tracker->deadline_ns)
            tracker_handle(tracker, batch->events[i]);
        if (tracker->notes.len > held + (1 << 20)) {
            send_notes(tracker);
            held = tracker->notes.len;
        }
    }
    EACH_FEATURE(tracker, tick, MIN(batch->horizon_ns, tracker->deadline_ns));
    send_notes(tracker);
}

void tracker_finish(struct tracker *tracker, int64_t end_ns)
{
    end_ns = MIN(end_ns, tracker->deadline_ns);
    EACH_FEATURE(tracker, finishing, end_ns);
    AUTO_VEC u64_vec pids = { 0 };
    uint64_t pid, process;
    for (size_t at = 0; u64_map_next(&tracker->processes, &at, &pid, &process);)
        vec_push(&pids, pid);
    vec_for_each (left, &pids)
        end_process(tracker, u64_map_pointer(&tracker->processes, *left), end_ns);
    send_notes(tracker);
}

void tracker_set_paused(struct tracker *tracker, bool paused, int64_t time_ns)
{
    if (paused != tracker->paused)
        EACH_FEATURE(tracker, pause_changing, time_ns);
    tracker->paused = paused;
}

void tracker_announce_region_change(struct tracker *tracker, struct thread *thread, int64_t time_ns)
{
    EACH_FEATURE(tracker, region_changing, thread, time_ns);
}
