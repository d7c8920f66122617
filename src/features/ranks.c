#include "features/ranks.h"

#include "os/clock.h"
#include "os/linux/proc.h"
#include "record/builder.h"
#include "record/post.h"
#include "runtimes/julia/workers.h"

#include <inttypes.h>
#include <stdio.h>

#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)
enum {
    MOST_SEARCHES = 50
};

struct ranks {
    struct feature feature;
    struct job_place recorder_place;
    // The builder's: pid → the rank that became known after the process had started.
    struct u64_map learned;
};

struct inquiry {
    bool environment_read;
    // For a Julia that has Distributed.
    bool is_worker;
    uint64_t image_start, image_size_at, id_address;
    int64_t next_search_ns;
    unsigned searches;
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

static void apply_learned(struct builder *builder, const struct note *note)
{
    *u64_map_slot(&((struct ranks *)note->context)->learned, note->owner.pid) =
        profile_string(builder->profile, note->owner.rank);
}

static void learn(struct ranks *ranks, struct tracker *tracker, struct process *process,
                  uint64_t rank)
{
    process->rank = rank_text(tracker, rank);
    post_note(
        tracker,
        (struct note){ .apply = apply_learned, .context = ranks, .owner = process_owner(process) },
        NULL, NULL, 0);
}

// Just after an exec the environment is still empty, so this is tried until it is not.
static void read_environment(struct ranks *ranks, struct tracker *tracker, struct process *process)
{
    AUTO_VEC buffer environment = { 0 };
    bool readable = proc_read_file(process->pid, "environ", &environment);
    inquiry_of(ranks, process)->environment_read = !readable || environment.len;
    struct job_place place = job_place_in(buffer_bytes(&environment));
    if (place.has_rank && process->rank != rank_text(tracker, place.rank))
        learn(ranks, tracker, process, place.rank);
}

static void read_worker_id(struct ranks *ranks, struct tracker *tracker, struct process *process,
                           int64_t time_ns)
{
    struct inquiry *inquiry = inquiry_of(ranks, process);
    uint64_t size = 0, id = 0;
    if (!inquiry->id_address && time_ns >= inquiry->next_search_ns &&
        inquiry->searches++ < MOST_SEARCHES) {
        inquiry->next_search_ns = time_ns + SEARCH_INTERVAL_NS;
        proc_read_memory(process->pid, inquiry->image_size_at, &size, sizeof size);
        inquiry->id_address =
            julia_find_worker_id(proc_read_memory, process->pid, inquiry->image_start, size);
    }
    if (!inquiry->id_address ||
        !proc_read_memory(process->pid, inquiry->id_address, &id, sizeof id) || id <= 1)
        return;
    inquiry->image_start = 0;
    learn(ranks, tracker, process, id);
    struct process *master = u64_map_pointer(&tracker->processes, process->parent_pid);
    if (master && !master->rank && inquiry_of(ranks, master)->image_start &&
        !inquiry_of(ranks, master)->is_worker)
        learn(ranks, tracker, master, 1);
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
    if (inquiry->image_start && inquiry->is_worker)
        read_worker_id(ranks, tracker, thread->process, event->time_ns);
}

static void process_started(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from)
{
    struct ranks *ranks = (struct ranks *)feature;
    inquiry_of(ranks, process)->environment_read = forked_from != NULL;
    if (!process->rank && ranks->recorder_place.has_rank)
        process->rank = rank_text(tracker, ranks->recorder_place.rank);
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)tracker;
    uint64_t data, size;
    if (!julia_is_distributed_image(module_path(module)) ||
        !module_find_symbol(module, "jl_system_image_data", false, &data) ||
        !module_find_symbol(module, "jl_system_image_size", false, &size))
        return;
    struct inquiry *inquiry = inquiry_of((struct ranks *)feature, process);
    AUTO_VEC buffer words = { 0 };
    proc_read_file(process->pid, "cmdline", &words);
    vec_for_each (byte, &words)
        *byte = *byte ? *byte : ' ';
    inquiry->is_worker = julia_is_worker_command(buffer_text(&words));
    inquiry->image_start = data + bias;
    inquiry->image_size_at = size + bias;
}

static uint32_t with_learned_rank(const struct ranks *ranks, struct profile *profile,
                                  uint32_t label_set)
{
    const struct label *pid =
        profile_find_label(profile, label_set, profile_string(profile, LABEL_PID));
    const uint64_t *rank = pid ? u64_map_find(&ranks->learned, (uint64_t)pid->number) : NULL;
    return rank ? profile_label_set_with(profile, label_set,
                                         (struct label){ .key = profile_string(profile, LABEL_RANK),
                                                         .text = (str_id)*rank })
                : label_set;
}

static void prepare(struct feature *feature, struct builder *builder)
{
    uint32_t size = ((struct ranks *)feature)->recorder_place.size;
    AUTO_FREE char *text = xasprintf("%" PRIu32, size);
    if (size)
        profile_set_fact(builder->profile, FACT_RANKS, text);
}

// What a process did before its rank was known gets that rank too.
static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    const struct ranks *ranks = (struct ranks *)feature;
    struct profile *profile = builder->profile;
    if (!final || !ranks->learned.count)
        return;
    AUTO_VEC u32_vec ranked = { 0 };
    for (uint32_t set = 0, count = (uint32_t)profile->label_sets.len; set < count; set++)
        vec_push(&ranked, with_learned_rank(ranks, profile, set));
    vec_for_each (sample, &profile->samples)
        sample->label_set = ranked.items[sample->label_set];
    vec_for_each (process, &profile->attached.processes)
        process->label_set = ranked.items[process->label_set];
}

static void destroy(struct feature *feature)
{
    u64_map_deinit(&((struct ranks *)feature)->learned);
    free(feature);
}

struct feature *ranks_feature_create(struct job_place recorder_place)
{
    struct ranks *ranks = xcalloc(1, sizeof *ranks);
    ranks->feature = (struct feature){ .prepare = prepare,
                                       .event = on_event,
                                       .process_started = process_started,
                                       .module_mapped = module_mapped,
                                       .checkpoint = checkpoint,
                                       .destroy = destroy };
    ranks->recorder_place = recorder_place;
    return &ranks->feature;
}
