#include "record/process_log.h"

#include "record/builder.h"
#include "record/namer.h"
#include "record/post.h"

// Each exec makes one, and pids are used again.
enum {
    MOST_PROCESS_RECORDS = 100000
};

struct process_log {
    struct feature feature;
    bool has_main_module;
    struct u64_map running; // the builder's: pid → index among the profile's processes
};

struct start {
    uint32_t parent_pid;
    const char *command;
};

static void apply_start(struct builder *builder, const struct note *note)
{
    struct process_log *log = note->context;
    const struct start *start = note_payload(note);
    struct profile *profile = builder->profile;
    builder_reuse_pid(builder, note->owner.pid);
    if (!builder_tells_apart(builder, note->owner.pid) ||
        profile->attached.processes.len >= MOST_PROCESS_RECORDS)
        return;
    int64_t start_ns = MAX(builder_time(builder, note->time_ns), 0);
    *u64_map_slot(&log->running, note->owner.pid) = profile->attached.processes.len;
    vec_push(&profile->attached.processes,
             (struct process_record){ builder_labels(builder, &note->owner, 0), start->parent_pid,
                                      profile_string(profile, start->command), start_ns,
                                      start_ns });
}

static void apply_end(struct builder *builder, const struct note *note)
{
    struct process_log *log = note->context;
    if (!u64_map_find(&log->running, note->owner.pid))
        return;
    struct process_record *record =
        &builder->profile->attached.processes.items[*u64_map_slot(&log->running, note->owner.pid)];
    // Its rank may have become known only after it started.
    record->label_set = builder_labels(builder, &note->owner, 0);
    record->end_ns = builder_time(builder, note->time_ns);
    u64_map_remove(&log->running, note->owner.pid);
}

static void process_started(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from)
{
    (void)forked_from;
    struct start start = { process->parent_pid, process->command };
    post_note(tracker,
              (struct note){ .apply = apply_start,
                             .context = feature,
                             .owner = process_owner(process),
                             .time_ns = process->start_ns },
              NULL, &start, sizeof start);
}

static void apply_command(struct builder *builder, const struct note *note)
{
    const uint64_t *index =
        u64_map_find(&((struct process_log *)note->context)->running, note->owner.pid);
    if (!index)
        return;
    str_id *command = &builder->profile->attached.processes.items[*index].command;
    str_id latest = profile_string(builder->profile, *(const char *const *)note_payload(note));
    builder->revised_saved |= latest != *command && *index < builder->saved_processes;
    *command = latest;
}

// The tracker reads the command line again when a process is followed late.
static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (event->kind == EVENT_LATE_START && thread)
        post_note(tracker,
                  (struct note){ .apply = apply_command,
                                 .context = feature,
                                 .owner = process_owner(thread->process) },
                  NULL, &thread->process->command, sizeof thread->process->command);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    post_note(tracker,
              (struct note){ .apply = apply_end,
                             .context = feature,
                             .owner = process_owner(process),
                             .time_ns = time_ns },
              NULL, NULL, 0);
}

static void apply_main_module(struct builder *builder, const struct note *note)
{
    namer_location(builder->namer, note->context, module_entry_point(note->context));
}

// pprof takes a profile's first mapping for the program.
static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)process, (void)bias;
    struct process_log *log = (struct process_log *)feature;
    if (!log->has_main_module)
        post_note(tracker, (struct note){ .apply = apply_main_module, .context = module }, NULL,
                  NULL, 0);
    log->has_main_module = true;
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    (void) final;
    uint64_t pid, index;
    for (size_t at = 0; u64_map_next(&((struct process_log *)feature)->running, &at, &pid, &index);)
        builder->profile->attached.processes.items[index].end_ns = builder->profile->duration_ns;
}

static void destroy(struct feature *feature)
{
    u64_map_deinit(&((struct process_log *)feature)->running);
    free(feature);
}

struct feature *process_log_create(void)
{
    struct process_log *log = xcalloc(1, sizeof *log);
    log->feature = (struct feature){ .event = on_event,
                                     .process_started = process_started,
                                     .process_ended = process_ended,
                                     .module_mapped = module_mapped,
                                     .checkpoint = checkpoint,
                                     .destroy = destroy };
    return &log->feature;
}
