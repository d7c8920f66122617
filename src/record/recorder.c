#include "record/recorder.h"

#include "capture/agent/source.h"
#include "os/clock.h"
#include "os/thread.h"
#include "record/namer.h"
#include "record/process_log.h"

#include <assert.h>

#define NAMING_INTERVAL_NS (100 * NS_PER_MS)
#define CHECKPOINT_INTERVAL_NS NS_PER_S
#define RETRY_INTERVAL_NS (10 * NS_PER_S)

struct recorder *recorder_create(const char *output_path, struct error *error)
{
    struct output *output = output_create(output_path, error);
    if (!output)
        return NULL;
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->output = output;
    recorder->queue = event_queue_create();
    mailbox_init(&recorder->mailbox);
    tracker_init(&recorder->tracker, host_target(), &recorder->features, &recorder->mailbox);
    builder_init(&recorder->builder, monotonic_ns());
    recorder_add_feature(recorder, process_log_create());
    return recorder;
}

static void close_sources(struct recorder *recorder)
{
    vec_for_each (source, &recorder->sources)
        (*source)->destroy(*source);
    vec_free(&recorder->sources);
}

void recorder_destroy(struct recorder *recorder)
{
    close_sources(recorder);
    vec_for_each (feature, &recorder->features)
        if ((*feature)->destroy)
            (*feature)->destroy(*feature);
    vec_free(&recorder->features);
    builder_deinit(&recorder->builder);
    profile_destroy(recorder->builder.profile);
    tracker_deinit(&recorder->tracker);
    mailbox_deinit(&recorder->mailbox);
    event_queue_destroy(recorder->queue);
    output_destroy(recorder->output);
    free(recorder);
}

void recorder_add_feature(struct recorder *recorder, struct feature *feature)
{
    assert(recorder->features.len < MAX_FEATURES);
    feature->slot = recorder->features.len;
    vec_push(&recorder->features, feature);
    if (feature->prepare)
        feature->prepare(feature, &recorder->builder);
}

static void *run_tracker(void *argument)
{
    struct recorder *recorder = argument;
    thread_ask_for_short_waits(500 * NS_PER_US);
    struct event_batch batch;
    while (event_queue_next(recorder->queue, &batch))
        tracker_handle_batch(&recorder->tracker, &batch);
    tracker_finish(&recorder->tracker, recorder->end_ns);
    mailbox_close(&recorder->mailbox);
    return NULL;
}

static void settle(struct recorder *recorder, bool final)
{
    struct builder *builder = &recorder->builder;
    int64_t end_ns = recorder->end_ns;
    builder->profile->duration_ns = builder_time(builder, end_ns ? end_ns : monotonic_ns());
    vec_for_each (feature, &recorder->features)
        if ((*feature)->checkpoint)
            (*feature)->checkpoint(*feature, builder, final);
    builder_settle(builder);
}

// Returns how long to wait for the next one.
static int64_t checkpoint(struct recorder *recorder, bool *failed_before)
{
    settle(recorder, false);
    // Choosing the hottest code looks at the whole profile, so it is done ever less often.
    if (recorder->builder.profile->duration_ns >= recorder->attach_code_at_ns) {
        namer_attach_code(recorder->builder.namer, recorder->with_source_text);
        recorder->attach_code_at_ns = 4 * recorder->builder.profile->duration_ns;
    }
    struct error error;
    if (output_checkpoint(recorder->output, recorder->builder.profile, &error))
        return CHECKPOINT_INTERVAL_NS;
    if (!*failed_before && recorder->say)
        recorder->say("%s. The file keeps the checkpoints so far, and recording goes on in memory",
                      error.message);
    *failed_before = true;
    return RETRY_INTERVAL_NS;
}

static void *run_builder(void *argument)
{
    struct recorder *recorder = argument;
    AUTO_VEC buffer notes = { 0 };
    int64_t checkpoint_ns = monotonic_ns() + CHECKPOINT_INTERVAL_NS / 2;
    for (bool open = true, failed = false; open;) {
        open = mailbox_receive(&recorder->mailbox, monotonic_ns() + NAMING_INTERVAL_NS, &notes);
        builder_apply(&recorder->builder, buffer_bytes(&notes));
        int64_t now_ns = monotonic_ns();
        if (now_ns >= checkpoint_ns && !recorder->end_ns)
            checkpoint_ns = now_ns + checkpoint(recorder, &failed);
    }
    settle(recorder, true);
    namer_attach_code(recorder->builder.namer, recorder->with_source_text);
    return NULL;
}

void recorder_start_draining(struct recorder *recorder)
{
    if (!recorder->drainer)
        recorder->drainer = drainer_start(&recorder->sources, recorder->queue);
}

void recorder_start(struct recorder *recorder)
{
    if (recorder->tracker.agents)
        agent_source_start(recorder->tracker.agents);
    recorder->builder_thread = thread_start("auger-build", run_builder, recorder);
    recorder->tracker_thread = thread_start("auger-track", run_tracker, recorder);
    recorder_start_draining(recorder);
}

void recorder_stop(struct recorder *recorder)
{
    recorder->end_ns = monotonic_ns();
    drainer_stop(recorder->drainer);
    // Features may still use a source until the tracker is done.
    pthread_join(recorder->tracker_thread, NULL);
    close_sources(recorder);
    pthread_join(recorder->builder_thread, NULL);
}

bool recorder_write(struct recorder *recorder, struct error *error)
{
    profile_set_fact(recorder->builder.profile, FACT_FINISHED, "yes");
    return output_finish(recorder->output, recorder->builder.profile, error);
}
