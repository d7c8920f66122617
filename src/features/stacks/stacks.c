// Uses the recorder's pipeline for its maps, unwinding and names, with no thread and no file. All
// stacks are read first, so that they are of nearly one moment, and named afterwards.
#include "features/stacks/stacks.h"

#include "base/text.h"
#include "capture/survey.h"
#include "features/ranks.h"
#include "features/runtimes.h"
#include "features/tasks/cycles.h"
#include "features/tasks/tasks.h"
#include "features/wall/wait_kinds.h"
#include "record/pipeline.h"
#include "record/post.h"

enum {
    TRIES_FOR_A_TASK = 4,
    MOST_SOUGHT_CHANNELS = 1000
};

static const struct finding_kind children_unlisted = {
    "children-unlisted", SEVERITY_WARNING,
    "This kernel does not list a process's children, so they are missing. Give each with --pid."
};
static const struct finding_kind children_refused = {
    "children-refused", SEVERITY_WARNING,
    "{0} child {0|process is|processes are} missing, being setuid or another user's. Run Auger as "
    "root to include {0|it|them}."
};
static const struct finding_kind running_unsampled = {
    "running-unsampled", SEVERITY_WARNING,
    "{0} running {0|thread has|threads have} no stack: {detail}."
};
static const struct finding_kind tasks_moved = {
    "tasks-moved", SEVERITY_WARNING,
    "{0} {0|task is|tasks are} missing, having switched again and again while being read."
};

// A thread, or a task that is not running.
struct entry {
    struct owner owner;
    const struct surveyed_thread *thread; // NULL for a task
    struct task task;                     // its id is 0 for a thread that runs none
    uint32_t stack;
    struct wait_cause cause;
    const char *object; // that it waits on
    uint64_t awaited;   // a task's id, or a thread's
    int64_t deadlock;
};

struct census {
    struct pipeline pipeline;
    struct feature *runtimes;
    struct survey survey;
    VEC(struct entry) entries;
    int64_t moved, deadlocks;
    size_t sought_channels;
};

static void apply_stack(struct builder *builder, const struct note *note)
{
    struct census *census = note->context;
    census->entries.items[*(const size_t *)note_payload(note)].stack = builder_stack(builder, note);
}

static void add_entry(struct census *census, struct entry entry, const struct trace *trace)
{
    size_t index = census->entries.len;
    vec_push(&census->entries, entry);
    if (trace)
        post_note(&census->pipeline.tracker,
                  (struct note){ .apply = apply_stack, .context = census }, trace, &index,
                  sizeof index);
}

// A task that is on a thread is left in `on_threads`, by the thread's id.
static void add_tasks(struct census *census, struct process *process, struct u64_map *on_threads)
{
    struct tracker *tracker = &census->pipeline.tracker;
    struct task_source *source = runtimes_feature_tasks(census->runtimes, process);
    size_t slots = source ? source->count_slots(source) : 0;
    if (!source || tasks_warn_if_unreadable(tracker, source))
        return;
    for (size_t slot = 0; slot < slots; slot++) {
        struct task task;
        enum task_outcome outcome = source->read_slot(source, slot, true, &task);
        for (int tries = 1; outcome == TASK_MOVED && tries < TRIES_FOR_A_TASK; tries++)
            outcome = source->read_task(source, task.id, &task);
        census->moved += outcome == TASK_MOVED;
        if (outcome == TASK_ON_THREAD)
            *u64_map_slot(on_threads, task.tid) = task.id;
        if (outcome != TASK_OFF_THREAD)
            continue;
        // A runtime may trust what it reads beside a stack only once it has read that twice.
        if (!slot)
            tracker_unwind_task(tracker, process, task.snapshot);
        add_entry(census, (struct entry){ .owner = process_owner(process), .task = task },
                  tracker_unwind_task(tracker, process, task.snapshot));
    }
}

static void add_thread(struct census *census, const struct surveyed_thread *found, uint64_t task)
{
    struct tracker *tracker = &census->pipeline.tracker;
    struct thread *thread = u64_map_pointer(&tracker->threads, found->tid);
    const struct trace *trace = NULL;
    for (int times = found->tid == found->pid ? 2 : 1; found->snapshot && times--;)
        trace = tracker_unwind(tracker, thread, found->snapshot, target_now_ns(tracker->target));
    add_entry(census,
              (struct entry){ .owner = thread_owner(thread), .thread = found, .task.id = task },
              trace);
}

static void adopt_threads(struct census *census)
{
    struct tracker *tracker = &census->pipeline.tracker;
    vec_for_each (found, &census->survey.threads) {
        struct event event = { .time_ns = census->pipeline.builder.start_ns,
                               .pid = found->pid,
                               .tid = found->tid };
        struct process *process = tracker_adopt(tracker, &event, found->parent_pid)->process;
        // The first count is slow, and must not come between the threads and the tasks.
        struct task_source *source = runtimes_feature_tasks(census->runtimes, process);
        if (source && found->tid == found->pid)
            source->count_slots(source);
    }
}

static void read_stacks(struct census *census)
{
    struct tracker *tracker = &census->pipeline.tracker;
    CLEANUP(u64_map_deinit) struct u64_map on_threads = { 0 };
    survey_read(&census->survey);
    vec_for_each (found, &census->survey.threads)
        if (found == census->survey.threads.items || found->pid != found[-1].pid)
            add_tasks(census, u64_map_pointer(&tracker->processes, found->pid), &on_threads);
    vec_for_each (found, &census->survey.threads)
        if (found->found != THREAD_FOUND_GONE)
            add_thread(census, found, *u64_map_slot(&on_threads, found->tid));
}

static void apply_notes(struct pipeline *pipeline)
{
    builder_apply(&pipeline->builder, buffer_bytes(&pipeline->tracker.notes));
    pipeline->tracker.notes.len = 0;
    builder_settle(&pipeline->builder);
}

// The frames of `stack` that lie inside `outer`.
static uint32_t inner_part(struct profile *profile, uint32_t stack, uint32_t outer)
{
    AUTO_VEC u32_vec locations = { 0 };
    for (; stack != outer; stack = profile->stacks.items[stack].parent)
        vec_push(&locations, profile->stacks.items[stack].location);
    return profile_stack_from_leaf(profile, locations.items, locations.len);
}

static struct wait_cause thread_cause(struct builder *builder, const struct entry *entry)
{
    const struct surveyed_thread *found = entry->thread;
    if (found->found == THREAD_FOUND_STOPPED)
        return (struct wait_cause){ CATEGORY_WAIT_OTHER, DETAIL_STOPPED };
    if (found->found == THREAD_FOUND_BLOCKED)
        return runtimes_wait_cause(builder->profile, entry->stack, wait_kind_category(found->kind),
                                   wait_may_be_idle(found->kind, found->pid, found->tid));
    if (!found->snapshot)
        return (struct wait_cause){ .category = CATEGORY_UNKNOWN };
    str_id category = categorizer_category(builder->categorizer, entry->stack);
    return (struct wait_cause){ .category = profile_text(builder->profile, category) };
}

// A thread that looks for work on a parked task's stack becomes two entries.
static void explain_thread(struct census *census, size_t index)
{
    struct builder *builder = &census->pipeline.builder;
    struct entry *entry = &census->entries.items[index];
    const struct surveyed_thread *found = entry->thread;
    if (!found->snapshot || found->kind == WAIT_IN_KERNEL_WORKER)
        entry->stack =
            builder_stack_with(builder, 0, found->snapshot ? FRAME_KERNEL : FRAME_UNSAMPLED);
    entry->cause = thread_cause(builder, entry);
    entry->awaited = found->awaited_tid;
    entry->object = !entry->awaited ? NULL : found->wants_mutex ? "mutex" : "thread";
    struct task_reading reading = runtimes_read_task(builder->profile, entry->stack);
    // Even a collector's thread has a task in name.
    if (found->snapshot && !reading.is_task)
        entry->task.id = 0;
    if (!reading.is_parked)
        return;
    struct entry task = {
        .owner = entry->owner,
        .task = { .id = entry->task.id, .queue = TASK_ON_WAIT_QUEUE },
        .stack = entry->stack,
    };
    task.owner.tid = 0;
    task.owner.thread = NULL;
    entry->task.id = 0;
    entry->stack = inner_part(builder->profile, entry->stack, reading.stack);
    if (found->found == THREAD_FOUND_BLOCKED)
        entry->cause = (struct wait_cause){ .category = CATEGORY_IDLE };
    if (reading.is_task)
        vec_push(&census->entries, task);
}

static struct task_source *source_of(struct census *census, const struct entry *entry)
{
    return runtimes_feature_tasks(
        census->runtimes, u64_map_pointer(&census->pipeline.tracker.processes, entry->owner.pid));
}

// `before` is the task before it, which often has the same stack and waits on the same queue.
static void explain_task(struct census *census, struct entry *entry, const struct entry *before,
                         const struct task_reading *reading)
{
    entry->cause = parked_task_cause(reading, entry->task.queue);
    entry->stack = reading->is_parked ? reading->wait_site : entry->stack;
    const char *category = entry->cause.category;
    bool is_channel = text_equal(category, CATEGORY_WAIT_CHANNEL);
    if (!entry->task.id || !(is_channel || text_equal(category, CATEGORY_WAIT_LOCK) ||
                             text_equal(category, CATEGORY_WAIT_TASK)))
        return;
    struct task_source *source = source_of(census, entry);
    struct task_wait wait = { 0 };
    if (before && entry->task.queue_id && entry->task.queue_id == before->task.queue_id &&
        entry->owner.pid == before->owner.pid)
        wait = (struct task_wait){ .object = before->object, .task = before->awaited };
    else if (!is_channel || census->sought_channels++ < MOST_SOUGHT_CHANNELS)
        source->find_wait(source, entry->task.id, &wait);
    entry->object = wait.object;
    entry->awaited = wait.task;
}

static void explain(struct census *census)
{
    for (size_t i = 0; i < census->entries.len; i++)
        if (census->entries.items[i].thread)
            explain_thread(census, i);
    // Each stack is read once. `last` gives the latest task that had it.
    CLEANUP(u64_map_deinit) struct u64_map last = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map places = { 0 };
    AUTO_VEC VEC(struct task_reading) readings = { 0 };
    vec_for_each (entry, &census->entries) {
        if (entry->thread)
            continue;
        uint64_t *place = u64_map_slot(&places, entry->stack);
        if (!*place) {
            vec_push(&readings, runtimes_read_task(census->pipeline.builder.profile, entry->stack));
            *place = readings.len;
        }
        uint64_t *before = u64_map_slot(&last, entry->stack);
        explain_task(census, entry, (const struct entry *)(uintptr_t)*before,
                     &readings.items[*place - 1]);
        *before = (uintptr_t)entry;
    }
}

static uint64_t waiter_key(const struct entry *entry, uint64_t id)
{
    return hash_mix(hash_mix(entry->owner.pid, !entry->thread), id) >> 1;
}

static void mark_deadlock(struct census *census, const u64_vec *cycle)
{
    struct entry *entries = census->entries.items, *first = &entries[cycle->items[0] - 1];
    AUTO_VEC u64_vec ids = { 0 };
    vec_for_each (place, cycle)
        vec_push(&ids, entries[*place - 1].task.id);
    if (!first->thread && !cycle_of_tasks_holds(source_of(census, first), &ids))
        return;
    census->deadlocks++;
    vec_for_each (place, cycle)
        entries[*place - 1].deadlock = census->deadlocks;
}

// The graph is of places in `entries`, counted from 1.
static void find_deadlocks(struct census *census)
{
    CLEANUP(u64_map_deinit) struct u64_map places = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map awaited = { 0 };
    const struct entry *entries = census->entries.items;
    vec_for_each (entry, &census->entries) {
        uint64_t id = entry->thread ? entry->owner.tid : entry->task.id;
        if (entry->awaited)
            *u64_map_slot(&places, waiter_key(entry, id)) = (uint64_t)(entry - entries) + 1;
    }
    vec_for_each (entry, &census->entries)
        if (entry->awaited)
            *u64_map_slot(&awaited, (uint64_t)(entry - entries) + 1) =
                *u64_map_slot(&places, waiter_key(entry, entry->awaited));
    AUTO_VEC u64_vec cycle = { 0 };
    for (size_t position = 0; cycle_take(&awaited, &position, &cycle);)
        mark_deadlock(census, &cycle);
}

static void add_sample(struct profile *profile, const struct entry *entry)
{
    const struct {
        const char *key, *text;
        uint64_t number;
    } wanted[] = {
        { LABEL_PID, NULL, entry->owner.pid },
        { LABEL_TID, NULL, entry->owner.tid },
        { LABEL_PROCESS, entry->owner.process, 0 },
        { LABEL_THREAD, entry->owner.thread, 0 },
        { LABEL_RANK, entry->owner.rank, 0 },
        { LABEL_TASK, NULL, entry->task.id },
        { LABEL_CATEGORY, entry->cause.category, 0 },
        { LABEL_DETAIL, entry->cause.detail, 0 },
        { LABEL_WAITS_ON, entry->object, 0 },
        { LABEL_AWAITED, NULL, entry->awaited },
        { LABEL_DEADLOCK, NULL, (uint64_t)entry->deadlock },
    };
    struct label labels[ARRAY_LEN(wanted)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
        if (wanted[i].text || wanted[i].number)
            labels[count++] = (struct label){ .key = profile_string(profile, wanted[i].key),
                                              .text = profile_string(profile, wanted[i].text),
                                              .number = (int64_t)wanted[i].number };
    uint32_t labelled = profile_label_set(profile, labels, count);
    uint32_t sample = profile_sample(profile, entry->stack, labelled);
    profile_values(profile, sample)[0]++;
}

static void warn_if(struct profile *profile, const struct finding_kind *kind, int64_t count,
                    const char *detail)
{
    if (count)
        profile_add_finding(
            profile, (struct finding){ .kind = kind, .detail = detail, .amounts = { count } });
}

static void add_warnings(const struct census *census, struct profile *profile)
{
    const struct survey *survey = &census->survey;
    int64_t unsampled = 0;
    vec_for_each (found, &survey->threads)
        unsampled += found->found == THREAD_FOUND_RUNNING && !found->snapshot;
    warn_if(profile, &running_unsampled, unsampled,
            *survey->obstacle ? survey->obstacle
                              : "it takes a moment on a CPU outside the kernel, and none came");
    warn_if(profile, &children_unlisted, survey->lacks_children, NULL);
    warn_if(profile, &children_refused, (int64_t)survey->refused_processes, NULL);
    warn_if(profile, &tasks_moved, census->moved, NULL);
}

struct profile *stacks_take(uint32_t pid, struct error *error)
{
    static const struct engine no_engine = { .sees_every_process = true };
    struct census census = { 0 };
    if (!survey_list(pid, &census.survey, error))
        return NULL;
    struct pipeline *pipeline = &census.pipeline;
    pipeline_init(pipeline, host_target(), &no_engine, NULL);
    struct profile *profile = pipeline->builder.profile;
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    profile_set_fact(profile, FACT_ENGINE, "none");
    struct feature *ranks = ranks_feature_create((struct job_place){ 0 });
    pipeline_add_feature(pipeline, ranks);
    pipeline_add_feature(pipeline, census.runtimes = runtimes_feature_create(ranks));
    pipeline_begin(pipeline, 0);

    adopt_threads(&census);
    read_stacks(&census);
    apply_notes(pipeline);
    explain(&census);
    find_deadlocks(&census);
    vec_for_each (entry, &census.entries)
        add_sample(profile, entry);
    add_warnings(&census, profile);

    tracker_finish(&pipeline->tracker, target_now_ns(pipeline->tracker.target));
    pipeline->builder.profile = NULL;
    pipeline_deinit(pipeline);
    survey_deinit(&census.survey);
    vec_free(&census.entries);
    if (profile->samples.len)
        return profile;
    profile_destroy(profile);
    error_format(error, "process %u ended while it was read", pid);
    return NULL;
}
