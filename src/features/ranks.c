#include "features/ranks.h"

#include "record/builder.h"
#include "record/post.h"

#include <inttypes.h>
#include <stdio.h>

struct ranks {
    struct feature feature;
    struct job_place recorder_place;
    const char *carried; // the tracker's: the rank learnt by an image that an exec is replacing

    // The builder's.
    struct u64_map lifetimes; // by pid, until the checkpoint after the process's end
    size_t labelled_samples;  // those before it have every rank that is known
    bool has_any, has_news;   // late ranks at all, and since the processes were last labelled
};

// One process, through all of its execs. The same pid may have had others before it.
struct lifetime {
    size_t first_sample; // none before it is this process's
    int64_t start_ns;
    str_id rank; // 0 unless it was learnt after the start
    bool has_ended;
};

struct inquiry {
    bool environment_read, has_learnt;
};

static struct inquiry *inquiry_of(struct ranks *ranks, struct process *process)
{
    return process_state(process, &ranks->feature, sizeof(struct inquiry));
}

static const char *rank_text(struct tracker *tracker, uint64_t rank)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, rank);
    return tracker_intern(tracker, text);
}

// The label set with its process's late rank, if that process has one. `sample` and `time_ns` tell
// it from an earlier process with the same pid.
static uint32_t with_late_rank(const struct ranks *ranks, struct profile *profile,
                               uint32_t label_set, size_t sample, int64_t time_ns)
{
    const struct label *pid =
        profile_find_label(profile, label_set, profile_string(profile, LABEL_PID));
    const struct lifetime *life =
        pid ? u64_map_pointer(&ranks->lifetimes, (uint64_t)pid->number) : NULL;
    if (!life || !life->rank || sample < life->first_sample || time_ns < life->start_ns)
        return label_set;
    struct label rank = { .key = profile_string(profile, LABEL_RANK), .text = life->rank };
    const struct label *present = profile_find_label(profile, label_set, rank.key);
    return present && present->text == rank.text ? label_set
                                                 : profile_label_set_with(profile, label_set, rank);
}

// What a process did before its rank was known gets that rank too.
static void apply_late_ranks(struct ranks *ranks, struct builder *builder)
{
    struct profile *profile = builder->profile;
    for (size_t id = ranks->labelled_samples; ranks->has_any && id < profile->samples.len; id++) {
        uint32_t *labels = &profile->samples.items[id].label_set;
        uint32_t ranked = with_late_rank(ranks, profile, *labels, id, INT64_MAX);
        builder->revised_saved |= ranked != *labels && id < builder->saved_samples;
        *labels = ranked;
    }
    ranks->labelled_samples = profile->samples.len;
    for (size_t i = 0; ranks->has_news && i < profile->attached.processes.len; i++) {
        struct process_record *record = &profile->attached.processes.items[i];
        uint32_t ranked =
            with_late_rank(ranks, profile, record->label_set, SIZE_MAX, record->start_ns);
        builder->revised_saved |= ranked != record->label_set && i < builder->saved_processes;
        record->label_set = ranked;
    }
    ranks->has_news = false;
}

static void apply_birth(struct builder *builder, const struct note *note)
{
    struct ranks *ranks = note->context;
    struct lifetime *life = u64_map_pointer(&ranks->lifetimes, note->owner.pid);
    if (life && life->rank)
        apply_late_ranks(ranks, builder);
    life = life ?: xmalloc(sizeof *life);
    *life = (struct lifetime){ .first_sample = builder->profile->samples.len,
                               .start_ns = builder_time(builder, note->time_ns) };
    *u64_map_slot(&ranks->lifetimes, note->owner.pid) = (uintptr_t)life;
}

static void apply_rank(struct builder *builder, const struct note *note)
{
    struct ranks *ranks = note->context;
    struct lifetime *life = u64_map_pointer(&ranks->lifetimes, note->owner.pid);
    life->rank = profile_string(builder->profile, note->owner.rank);
    ranks->labelled_samples = MIN(ranks->labelled_samples, life->first_sample);
    ranks->has_any = ranks->has_news = true;
}

static void apply_death(struct builder *builder, const struct note *note)
{
    (void)builder;
    struct lifetime *life =
        u64_map_pointer(&((struct ranks *)note->context)->lifetimes, note->owner.pid);
    life->has_ended = true;
}

static void post_change(struct ranks *ranks, struct tracker *tracker, const struct process *process,
                        void (*apply)(struct builder *builder, const struct note *note))
{
    post_note(tracker,
              (struct note){ .apply = apply,
                             .context = ranks,
                             .owner = process_owner(process),
                             .time_ns = process->start_ns },
              NULL, NULL, 0);
}

void ranks_learn(struct feature *feature, struct tracker *tracker, struct process *process,
                 uint64_t rank)
{
    struct ranks *ranks = (struct ranks *)feature;
    process->rank = rank_text(tracker, rank);
    inquiry_of(ranks, process)->has_learnt = true;
    post_change(ranks, tracker, process, apply_rank);
}

// Just after an exec the environment is still empty, so this is tried until it is not.
static void read_environment(struct ranks *ranks, struct tracker *tracker, struct process *process)
{
    AUTO_VEC buffer environment = { 0 };
    bool readable =
        tracker->target->read_text(tracker->target, process->pid, TARGET_ENVIRONMENT, &environment);
    inquiry_of(ranks, process)->environment_read = !readable || environment.len;
    struct job_place place = job_place_in(buffer_bytes(&environment));
    if (place.has_rank && process->rank != rank_text(tracker, place.rank))
        ranks_learn(&ranks->feature, tracker, process, place.rank);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct ranks *ranks = (struct ranks *)feature;
    if (!thread || (event->kind != EVENT_SAMPLE && event->kind != EVENT_MAP))
        return;
    const struct inquiry *inquiry = inquiry_of(ranks, thread->process);
    if (!inquiry->environment_read)
        read_environment(ranks, tracker, thread->process);
}

static void process_started(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from)
{
    struct ranks *ranks = (struct ranks *)feature;
    inquiry_of(ranks, process)->environment_read = forked_from != NULL;
    if (!process->began_by_exec)
        post_change(ranks, tracker, process, apply_birth);
    else if (ranks->carried)
        process->rank = ranks->carried;
    inquiry_of(ranks, process)->has_learnt = process->began_by_exec && ranks->carried;
    if (!process->rank && ranks->recorder_place.has_rank)
        process->rank = rank_text(tracker, ranks->recorder_place.rank);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)time_ns;
    struct ranks *ranks = (struct ranks *)feature;
    ranks->carried = inquiry_of(ranks, process)->has_learnt ? process->rank : NULL;
    if (!process->ends_by_exec)
        post_change(ranks, tracker, process, apply_death);
}

static void prepare(struct feature *feature, struct builder *builder)
{
    uint32_t size = ((struct ranks *)feature)->recorder_place.size;
    AUTO_FREE char *text = xasprintf("%" PRIu32, size);
    if (size)
        profile_set_fact(builder->profile, FACT_RANKS, text);
}

static void forget_lifetimes(struct ranks *ranks, bool all)
{
    AUTO_VEC u64_vec ended = { 0 };
    uint64_t pid, life;
    for (size_t at = 0; u64_map_next(&ranks->lifetimes, &at, &pid, &life);)
        if (all || ((struct lifetime *)(uintptr_t)life)->has_ended)
            vec_push(&ended, pid);
    vec_for_each (each, &ended) {
        free(u64_map_pointer(&ranks->lifetimes, *each));
        u64_map_remove(&ranks->lifetimes, *each);
    }
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    apply_late_ranks((struct ranks *)feature, builder);
    forget_lifetimes((struct ranks *)feature, final);
}

static void destroy(struct feature *feature)
{
    forget_lifetimes((struct ranks *)feature, true);
    u64_map_deinit(&((struct ranks *)feature)->lifetimes);
    free(feature);
}

struct feature *ranks_feature_create(struct job_place recorder_place)
{
    struct ranks *ranks = xcalloc(1, sizeof *ranks);
    ranks->feature = (struct feature){ .sets_context = true,
                                       .process_ended = process_ended,
                                       .prepare = prepare,
                                       .event = on_event,
                                       .process_started = process_started,
                                       .checkpoint = checkpoint,
                                       .destroy = destroy };
    ranks->recorder_place = recorder_place;
    return &ranks->feature;
}
