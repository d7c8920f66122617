#include "record/recorder.h"

#include "capture/agent/source.h"
#include "os/clock.h"
#include "os/system.h"
#include "os/thread.h"

// What is named while the program runs is not left for after its exit. In a short run that would be
// most of the work, so the builder comes often at first.
#define FIRST_NAMING_INTERVAL_NS (3 * NS_PER_MS)
#define NAMING_INTERVAL_NS (100 * NS_PER_MS)
#define CHECKPOINT_INTERVAL_NS NS_PER_S
#define RETRY_INTERVAL_NS (10 * NS_PER_S)

struct recorder *recorder_create(const char *output_path, const struct engine *engine,
                                 struct error *error)
{
    struct output *output = output_create(output_path, error);
    if (!output)
        return NULL;
    allocator_grow_in_large_steps();
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->queue = event_queue_create();
    pipeline_init(&recorder->pipeline, host_target(), engine, output);
    return recorder;
}

// The newest goes first: the agents' thread may call on the engine's source until it is stopped.
static void close_sources(struct recorder *recorder)
{
    for (size_t i = recorder->sources.len; i--;)
        recorder->sources.items[i]->destroy(recorder->sources.items[i]);
    vec_free(&recorder->sources);
}

void recorder_destroy(struct recorder *recorder)
{
    close_sources(recorder);
    pipeline_deinit(&recorder->pipeline);
    event_queue_destroy(recorder->queue);
    free(recorder);
}

static void *run_tracker(void *argument)
{
    struct recorder *recorder = argument;
    thread_ask_for_short_waits(500 * NS_PER_US);
    struct event_batch batch;
    while (event_queue_next(recorder->queue, &batch))
        tracker_handle_batch(&recorder->pipeline.tracker, &batch);
    tracker_finish(&recorder->pipeline.tracker, recorder->end_ns);
    mailbox_close(&recorder->pipeline.mailbox);
    return NULL;
}

// Returns how long to wait for the next one.
static int64_t checkpoint(struct recorder *recorder, bool *failed_before)
{
    struct error error;
    if (pipeline_checkpoint(&recorder->pipeline, &error))
        return CHECKPOINT_INTERVAL_NS;
    if (!*failed_before && recorder->say)
        recorder->say("%s. The file keeps the checkpoints so far, and recording goes on in memory",
                      error.message);
    *failed_before = true;
    return RETRY_INTERVAL_NS;
}

static int64_t next_naming_ns(const struct builder *builder)
{
    int64_t now_ns = monotonic_ns(), interval_ns = builder_time(builder, now_ns) / 32;
    return now_ns + MIN(MAX(interval_ns, FIRST_NAMING_INTERVAL_NS), NAMING_INTERVAL_NS);
}

static void *run_builder(void *argument)
{
    struct recorder *recorder = argument;
    struct pipeline *pipeline = &recorder->pipeline;
    AUTO_VEC buffer notes = { 0 };
    int64_t checkpoint_ns = monotonic_ns() + CHECKPOINT_INTERVAL_NS / 2;
    for (bool open = true, failed = false; open;) {
        open = mailbox_receive(&pipeline->mailbox, next_naming_ns(&pipeline->builder), &notes);
        builder_apply(&pipeline->builder, buffer_bytes(&notes));
        int64_t now_ns = monotonic_ns();
        if (now_ns >= checkpoint_ns && !recorder->end_ns)
            checkpoint_ns = now_ns + checkpoint(recorder, &failed);
    }
    pipeline_complete(pipeline, recorder->end_ns);
    return NULL;
}

void recorder_start_draining(struct recorder *recorder)
{
    if (!recorder->drainer)
        recorder->drainer = drainer_start(&recorder->sources, recorder->queue);
}

void recorder_start(struct recorder *recorder)
{
    if (recorder->pipeline.tracker.agents)
        agent_source_start(recorder->pipeline.tracker.agents);
    recorder->builder_thread = thread_start("auger-build", run_builder, recorder);
    recorder->tracker_thread = thread_start("auger-track", run_tracker, recorder);
    recorder_start_draining(recorder);
}

void recorder_stop(struct recorder *recorder, int64_t tree_cpu_ns)
{
    int64_t now_ns = monotonic_ns();
    // The builder reads it only in its last checkpoint, which waits for the tracker.
    if (now_ns <= recorder->pipeline.tracker.deadline_ns)
        recorder->pipeline.builder.tree_cpu_ns = tree_cpu_ns;
    recorder->end_ns = now_ns;
    drainer_stop(recorder->drainer);
    // Features may still use a source until the tracker is done.
    pthread_join(recorder->tracker_thread, NULL);
    close_sources(recorder);
    pthread_join(recorder->builder_thread, NULL);
}
