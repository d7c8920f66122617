#include "record/pipeline.h"

#include "os/clock.h"
#include "os/mapped_file.h"
#include "os/system.h"
#include "os/thread.h"
#include "record/namer.h"
#include "record/process_log.h"
#include "record/quality.h"

#include <assert.h>

enum {
    MANY_SAMPLES = 5000
};

void pipeline_init(struct pipeline *pipeline, struct target *target, const struct engine *engine,
                   struct output *output)
{
    *pipeline = (struct pipeline){ .output = output };
    mailbox_init(&pipeline->mailbox);
    tracker_init(&pipeline->tracker, target, engine, &pipeline->features, &pipeline->mailbox);
    builder_init(&pipeline->builder);
    pipeline_add_feature(pipeline, process_log_create());
}

void pipeline_deinit(struct pipeline *pipeline)
{
    vec_for_each (feature, &pipeline->features)
        if ((*feature)->destroy)
            (*feature)->destroy(*feature);
    vec_free(&pipeline->features);
    builder_deinit(&pipeline->builder);
    profile_destroy(pipeline->builder.profile);
    tracker_deinit(&pipeline->tracker);
    mailbox_deinit(&pipeline->mailbox);
    output_destroy(pipeline->output);
}

void pipeline_add_feature(struct pipeline *pipeline, struct feature *feature)
{
    feature_vec *features = &pipeline->features;
    assert(features->len < MAX_FEATURES);
    size_t at = feature->slot = features->len;
    while (at && feature->sets_context && !features->items[at - 1]->sets_context)
        at--;
    vec_splice(features, at, 0, 1);
    features->items[at] = feature;
}

void pipeline_begin(struct pipeline *pipeline, int64_t duration_ns)
{
    struct builder *builder = &pipeline->builder;
    builder->start_ns = target_now_ns(pipeline->tracker.target);
    builder->profile->start_unix_ns = clock_ns(CLOCK_REALTIME);
    if (duration_ns)
        pipeline->tracker.deadline_ns = builder->start_ns + duration_ns;
    vec_for_each (feature, &pipeline->features)
        if ((*feature)->prepare)
            (*feature)->prepare(*feature, builder);
}

static void settle(struct pipeline *pipeline, int64_t time_ns, bool final)
{
    struct builder *builder = &pipeline->builder;
    builder->profile->duration_ns =
        builder_time(builder, MIN(time_ns, pipeline->tracker.deadline_ns));
    builder_settle(builder);
    // Backwards, so that those which set the context see all that the others have added.
    for (size_t i = pipeline->features.len; i--;) {
        struct feature *feature = pipeline->features.items[i];
        if (feature->checkpoint)
            feature->checkpoint(feature, builder, final);
    }
}

// This looks at the whole profile, so it is done ever less often.
static void review(struct pipeline *pipeline)
{
    struct builder *builder = &pipeline->builder;
    namer_attach_code(builder->namer, pipeline->with_source_text);
    pipeline->review_at_ns = 4 * builder->profile->duration_ns;
}

bool pipeline_checkpoint(struct pipeline *pipeline, struct error *error)
{
    struct builder *builder = &pipeline->builder;
    settle(pipeline, target_now_ns(pipeline->tracker.target), false);
    bool is_due = builder->profile->duration_ns >= pipeline->review_at_ns;
    if (is_due)
        review(pipeline);
    quality_review_losses(builder->profile);
    bool lacks_names = quality_lacks_names(builder->profile);
    if (is_due || builder->revised_saved || lacks_names != pipeline->lacked_names)
        quality_review_names(builder->profile);
    pipeline->lacked_names = lacks_names;
    if (builder->revised_saved)
        output_mark_stale(pipeline->output);
    builder_mark_saved(builder);
    return output_checkpoint(pipeline->output, builder->profile, error);
}

void pipeline_complete(struct pipeline *pipeline, int64_t end_ns)
{
    settle(pipeline, end_ns, true);
    namer_fetch_debug_files(pipeline->builder.namer);
    review(pipeline);
    quality_add_warnings(pipeline->builder.profile);
}

static void *release_binaries(void *builder_argument)
{
    struct builder *builder = builder_argument;
    namer_destroy(builder->namer);
    builder->namer = NULL;
    mapped_files_trim(0);
    return NULL;
}

bool pipeline_write(struct pipeline *pipeline, struct error *error)
{
    struct builder *builder = &pipeline->builder;
    // Debug information makes way for the bytes of a large file. Freeing it takes as long as
    // writing a small one, so those two run side by side.
    pthread_t releaser;
    bool is_releasing = builder->profile->samples.len <= MANY_SAMPLES &&
                        thread_try_start("auger-release", release_binaries, builder, &releaser);
    if (!is_releasing) {
        release_binaries(builder);
        allocator_return_free_memory();
    }
    profile_set_fact(builder->profile, FACT_FINISHED, "yes");
    bool written = output_finish(pipeline->output, builder->profile, error);
    if (is_releasing)
        pthread_join(releaser, NULL);
    return written;
}
