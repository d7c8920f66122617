#include "script.h"

#include "../unit.h"
#include "features/features.h"
#include "features/regions/announced_code.h"
#include "formats/read.h"
#include "os/path.h"
#include "profile/validate.h"

#include <stdio.h>

#define START_NS (1000 * NS_PER_S)

const struct engine seeing_all = { .period_ns = NS_PER_MS,
                                   .sees_switches = true,
                                   .sees_every_process = true };
const struct engine seeing_samples = { .period_ns = NS_PER_MS };

struct script *script_begin(const struct engine *engine, struct record_options options)
{
    static const source_vec no_sources;
    static char *const command[] = { "/nowhere/app", NULL };
    struct script *script = xcalloc(1, sizeof *script);
    scripted_target_init(&script->target);
    script->target.now_ns = START_NS;
    script->engine = *engine;
    script->queue = event_queue_create();
    script->folder = path_make_temporary_folder("auger-script");
    script->path = xasprintf("%s/profile.pb.gz", script->folder);
    struct error error;
    pipeline_init(&script->pipeline, &script->target.target, &script->engine,
                  output_create(script->path, &error));
    options.pid = ID(1); // as when attaching, which seeks no agent
    options.command = command;
    CLEANUP(string_vec_free) string_vec settings = { 0 };
    features_add(&script->pipeline, &no_sources, &options, ID(1), &settings);
    pipeline_add_feature(&script->pipeline, announced_code_create());
    pipeline_begin(&script->pipeline, options.duration_ns);
    return script;
}

void script_destroy(struct script *script)
{
    // A script that stops at a checkpoint leaves its processes running.
    if (script->pipeline.tracker.processes.count)
        tracker_finish(&script->pipeline.tracker, script->target.now_ns);
    profile_destroy(script->file);
    pipeline_deinit(&script->pipeline);
    event_queue_destroy(script->queue);
    scripted_target_deinit(&script->target);
    path_remove_tree(script->folder);
    free(script->folder);
    free(script->path);
    free(script);
}

struct scripted_thread *script_thread(struct script *script, uint32_t tid)
{
    return scripted_thread(&script->target, tid);
}

void *script_event(struct script *script, double ms, uint32_t pid, uint32_t tid,
                   enum event_kind kind, size_t size)
{
    struct event *event = memset(event_queue_keep(script->queue, kind, size), 0, size);
    *event = (struct event){ kind, (uint32_t)size, START_NS + MS(ms), pid, tid };
    return event;
}

void script_bare_exec(struct script *script, double ms, uint32_t pid, const char *name)
{
    struct name_event *exec = script_event(script, ms, pid, pid, EVENT_EXEC, sizeof *exec);
    snprintf(exec->name, sizeof exec->name, "%s", name);
}

void script_maps(struct script *script, double ms, uint32_t pid)
{
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    script->target.target.list_maps(&script->target.target, pid, &maps);
    vec_for_each (entry, &maps.entries) {
        if (!entry->executable)
            continue;
        size_t path_size = strlen(entry->path) + 1;
        struct map_event *map =
            script_event(script, ms, pid, pid, EVENT_MAP, sizeof *map + path_size);
        map->start = entry->start;
        map->limit = entry->limit;
        map->file_offset = entry->file_offset;
        memcpy(map->path, entry->path, path_size);
    }
}

void script_exec(struct script *script, double ms, uint32_t pid, const char *name)
{
    script_bare_exec(script, ms, pid, name);
    script_maps(script, ms, pid);
}

void script_fork(struct script *script, double ms, uint32_t parent, uint32_t pid, uint32_t tid)
{
    struct fork_event *fork = script_event(script, ms, pid, tid, EVENT_FORK, sizeof *fork);
    fork->parent_pid = fork->parent_tid = parent;
}

void script_exit(struct script *script, double ms, uint32_t pid, uint32_t tid)
{
    script_event(script, ms, pid, tid, EVENT_THREAD_EXIT, sizeof(struct event));
}

void script_switch(struct script *script, double ms, uint32_t pid, uint32_t tid,
                   enum switch_direction direction)
{
    struct switch_event *change = script_event(script, ms, pid, tid, EVENT_SWITCH, sizeof *change);
    change->direction = direction;
}

struct sample_event *script_sample(struct script *script, double ms, uint32_t pid, uint32_t tid,
                                   enum captured_stack stack)
{
    const struct snapshot *snapshot = stacks_get(stack);
    struct sample_event *sample =
        script_event(script, ms, pid, tid, EVENT_SAMPLE, sizeof *sample + snapshot->stack_size);
    sample->cpu_ns = NS_PER_MS;
    sample->snapshot = *snapshot;
    memcpy(sample + 1, snapshot_stack(snapshot), snapshot->stack_size);
    return sample;
}

struct sample_event *script_sample_after_call(struct script *script, double ms, uint32_t pid,
                                              enum captured_stack stack)
{
    struct sample_event *sample = script_sample(script, ms, pid, pid, stack);
    stacks_return_from_call(stack, &sample->snapshot.registers);
    return sample;
}

void script_clue(struct script *script, double ms, uint32_t pid, enum kernel_clue clue,
                 enum captured_stack stack)
{
    const struct snapshot *snapshot = stacks_get(stack);
    struct kernel_clue_event *event =
        script_event(script, ms, pid, pid, EVENT_KERNEL_CLUE, sizeof *event + snapshot->stack_size);
    event->clue = clue;
    event->snapshot = *snapshot;
    memcpy(event + 1, snapshot_stack(snapshot), snapshot->stack_size);
    if (clue == CLUE_RETURN_WATCHED)
        stacks_return_from_call(stack, &event->snapshot.registers);
}

void script_samples(struct script *script, int first_ms, int last_ms, uint32_t pid,
                    enum captured_stack stack)
{
    for (int ms = first_ms; ms <= last_ms; ms++)
        script_sample(script, ms, pid, pid, stack);
}

void script_loss(struct script *script, double ms, struct lost_event fields)
{
    struct lost_event *lost = script_event(script, ms, 0, 0, EVENT_LOST, sizeof *lost);
    fields.event = lost->event;
    fields.until_ns += fields.until_ns ? START_NS : 0;
    *lost = fields;
}

static void build(struct pipeline *pipeline)
{
    AUTO_VEC buffer notes = { 0 };
    mailbox_receive(&pipeline->mailbox, 0, &notes);
    builder_apply(&pipeline->builder, buffer_bytes(&notes));
}

void script_run(struct script *script, double ms)
{
    script->target.now_ns = START_NS + MS(ms);
    // A queue with no news would let its reader sleep, so it gets an event that concerns nobody.
    script_exit(script, ms, 0, 0);
    event_queue_publish(script->queue, script->target.now_ns);
    struct event_batch batch;
    assert_true(event_queue_next(script->queue, &batch));
    tracker_handle_batch(&script->pipeline.tracker, &batch);
    build(&script->pipeline);
}

static void read_file(struct script *script)
{
    struct error error;
    profile_destroy(script->file);
    script->file = format_read_file(script->path, &error);
    if (!script->file || !profile_validate(script->file, &error))
        fail_msg("%s", error.message);
}

void script_checkpoint(struct script *script, double ms)
{
    struct error error;
    script_run(script, ms);
    assert_true(pipeline_checkpoint(&script->pipeline, &error));
    read_file(script);
}

void script_finish(struct script *script, double ms)
{
    struct error error;
    script_run(script, ms);
    tracker_finish(&script->pipeline.tracker, script->target.now_ns);
    build(&script->pipeline);
    pipeline_complete(&script->pipeline, script->target.now_ns);
    assert_true(pipeline_write(&script->pipeline, &error));
    read_file(script);
}
