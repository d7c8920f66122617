// Gets tasks' time, and stalled collections, into the profile.
#include "base/text.h"
#include "features/tasks/internal.h"
#include "record/builder.h"
#include "record/post.h"

static void apply_process(struct builder *builder, const struct note *note)
{
    struct tasks *tasks = note->context;
    if (!*(const bool *)note_payload(note)) {
        u64_map_remove(&tasks->pids, note->owner.pid);
        return;
    }
    u64_map_slot(&tasks->pids, note->owner.pid);
    // The profile of a program without tasks does without these.
    if (tasks->has_metrics)
        return;
    tasks->task_metric = profile_add_metric(builder->profile, METRIC_TASK_WALL, UNIT_NANOSECONDS);
    tasks->stall_metric = profile_add_metric(builder->profile, METRIC_GC_STALL, UNIT_NANOSECONDS);
    tasks->has_metrics = builder->revised_saved = true;
}

void book_process(struct tasks *tasks, struct tracker *tracker, const struct process *process,
                  bool has_begun)
{
    struct note note = { .apply = apply_process, .context = tasks, .owner.pid = process->pid };
    post_note(tracker, note, NULL, &has_begun, sizeof has_begun);
}

static struct task_thread *thread_of(struct tasks *tasks, uint32_t tid)
{
    uint64_t *thread = u64_map_slot(&tasks->threads, tid);
    if (!*thread)
        *thread = (uintptr_t)xcalloc(1, sizeof(struct task_thread));
    return (struct task_thread *)(uintptr_t)*thread;
}

static void apply_thread_end(struct builder *builder, const struct note *note)
{
    (void)builder;
    struct tasks *tasks = note->context;
    free(u64_map_pointer(&tasks->threads, note->owner.tid));
    u64_map_remove(&tasks->threads, note->owner.tid);
}

void book_thread_end(struct tasks *tasks, struct tracker *tracker, const struct thread *thread)
{
    struct note note = { .apply = apply_thread_end, .context = tasks, .owner.tid = thread->tid };
    post_note(tracker, note, NULL, NULL, 0);
}

static struct task_reading read_task(struct tasks *tasks, const struct profile *profile,
                                     uint32_t stack)
{
    uint64_t *known = u64_map_slot(&tasks->known_readings, stack);
    if (!*known) {
        vec_push(&tasks->readings, runtimes_read_task(profile, stack));
        *known = tasks->readings.len;
    }
    return tasks->readings.items[*known - 1];
}

struct wait_cause parked_task_cause(const struct task_reading *reading, enum task_queue queue)
{
    if (!reading->is_parked)
        return (struct wait_cause){ .category = CATEGORY_WAIT_OTHER };
    if (reading->is_runtimes)
        return (struct wait_cause){ .category = CATEGORY_IDLE };
    bool is_woken =
        queue == TASK_ON_RUN_QUEUE || (queue == TASK_ON_NO_QUEUE && reading->joins_queue);
    return is_woken ? (struct wait_cause){ .category = CATEGORY_WAIT_CPU } : reading->cause;
}

// A parked task belongs to no thread, even while one waits on its stack.
static uint32_t parked_sample(struct builder *builder, const struct owner *owner, uint32_t stack,
                              struct wait_cause cause)
{
    struct owner process = { .pid = owner->pid,
                             .process = owner->process,
                             .rank = owner->rank,
                             .labels.detail = cause.detail };
    str_id category = profile_string(builder->profile, cause.category);
    return profile_sample(builder->profile, stack, builder_labels(builder, &process, category));
}

static void apply_parked(struct builder *builder, const struct note *note)
{
    struct tasks *tasks = note->context;
    const struct parked_time *time = note_payload(note);
    uint32_t stack = builder_stack(builder, note);
    struct task_reading reading = read_task(tasks, builder->profile, stack);
    uint32_t sample =
        parked_sample(builder, &note->owner, reading.is_parked ? reading.stack : stack,
                      parked_task_cause(&reading, time->queue));
    profile_add_timed(builder->profile, sample, tasks->task_metric, time->amount_ns,
                      builder_time(builder, time->start_ns), time->end_ns - time->start_ns);
}

void book_parked(struct tasks *tasks, struct tracker *tracker, const struct process *process,
                 const struct trace *trace, struct parked_time time)
{
    struct note note = { .apply = apply_parked, .context = tasks, .owner = process_owner(process) };
    post_note(tracker, note, trace, &time, sizeof time);
}

static void apply_stall(struct builder *builder, const struct note *note)
{
    struct stall *stalls = thread_of(note->context, note->owner.tid)->stalls;
    int64_t time_ns = builder_time(builder, note->time_ns);
    if (*(const bool *)note_payload(note)) {
        memmove(stalls + 1, stalls, (RECENT_STALLS - 1) * sizeof *stalls);
        stalls[0] = (struct stall){ time_ns, INT64_MAX };
    } else {
        stalls[0].end_ns = time_ns;
    }
}

void book_stall(struct tasks *tasks, struct tracker *tracker, uint32_t tid, int64_t time_ns,
                bool begins)
{
    struct note note = {
        .apply = apply_stall, .context = tasks, .owner.tid = tid, .time_ns = time_ns
    };
    post_note(tracker, note, NULL, &begins, sizeof begins);
}

// The end of a stall is seen late, by when the thread has stopped for the collection.
static bool has_reached_safepoint(struct profile *profile, uint32_t sample)
{
    const struct label *label = profile_find_label(
        profile, profile->samples.items[sample].label_set, profile_string(profile, LABEL_CATEGORY));
    const char *category = label ? profile_text(profile, label->text) : "";
    return text_equal(category, CATEGORY_GC) || text_equal(category, CATEGORY_WAIT_GC) ||
           text_equal(category, CATEGORY_IDLE);
}

static void add_stalled(const struct tasks *tasks, struct profile *profile,
                        const struct wall_time *time, struct stall stall)
{
    int64_t start_ns = MAX(time->start_ns, stall.start_ns);
    int64_t overlap_ns = MIN(time->start_ns + time->duration_ns, stall.end_ns) - start_ns;
    if (overlap_ns < 0 || !stall.end_ns)
        return;
    double share = time->duration_ns ? (double)overlap_ns / (double)time->duration_ns : 1;
    int64_t amount_ns = (int64_t)(share * (double)time->amount_ns);
    if (amount_ns)
        profile_add_timed(profile, time->sample, tasks->stall_metric, amount_ns, start_ns,
                          overlap_ns);
}

static bool is_stackless(const struct profile *profile, uint32_t stack)
{
    struct stack node = profile->stacks.items[stack];
    return !node.parent && !profile->locations.items[node.location].address;
}

void book_thread_time(void *context, struct builder *builder, const struct wall_time *time)
{
    struct tasks *tasks = context;
    struct profile *profile = builder->profile;
    if (!time->owner->tid || !u64_map_find(&tasks->pids, time->owner->pid))
        return;
    struct task_thread *thread = thread_of(tasks, time->owner->tid);
    if (thread->stalls[0].end_ns && !has_reached_safepoint(profile, time->sample))
        for (size_t i = 0; i < RECENT_STALLS; i++)
            add_stalled(tasks, profile, time, thread->stalls[i]);

    uint32_t sample = time->sample, stack = profile->samples.items[sample].stack;
    bool counts = thread->is_in_task;
    if (!is_stackless(profile, stack)) {
        struct task_reading reading = read_task(tasks, profile, stack);
        counts = reading.is_task;
        thread->is_in_task = reading.is_task && !reading.is_runtimes;
        if (counts && reading.is_parked)
            sample = parked_sample(builder, time->owner, reading.stack,
                                   parked_task_cause(&reading, TASK_ON_WAIT_QUEUE));
    }
    if (counts)
        profile_add_timed(profile, sample, tasks->task_metric, time->amount_ns, time->start_ns,
                          time->duration_ns);
}

void booking_deinit(struct tasks *tasks)
{
    uint64_t tid, thread;
    for (size_t at = 0; u64_map_next(&tasks->threads, &at, &tid, &thread);)
        free((void *)(uintptr_t)thread);
    u64_map_deinit(&tasks->threads);
    u64_map_deinit(&tasks->pids);
    u64_map_deinit(&tasks->known_readings);
    vec_free(&tasks->readings);
    vec_free(&tasks->deadlock_text);
}
