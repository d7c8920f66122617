// The recorder's own affinity would not do: a launcher such as taskset changes the program's, and
// OpenMP may bind each thread to one CPU.
#include "features/allowed_cpus.h"

#include "base/hash.h"
#include "record/post.h"

enum {
    // By this sample a thread has been bound, and is more than a launcher.
    SAMPLE_TO_ASK_AT = 10
};

struct allowed_cpus {
    struct feature feature;
    struct u64_map cpus;
    int64_t counted;
};

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (event->kind != EVENT_SAMPLE || !thread)
        return;
    uint64_t *samples = thread_state(thread, feature, sizeof *samples);
    if (++*samples != SAMPLE_TO_ASK_AT)
        return;
    struct allowed_cpus *allowed = (struct allowed_cpus *)feature;
    AUTO_VEC u32_vec cpus = { 0 };
    uint32_t quota = tracker->target->allowed_cpus(tracker->target, thread->tid, &cpus);
    vec_for_each (cpu, &cpus)
        u64_map_slot(&allowed->cpus, *cpu);
    int64_t count = (int64_t)MIN(allowed->cpus.count, quota);
    if (cpus.len && count > allowed->counted) {
        post_tally(tracker, TALLY_CPUS, count - allowed->counted);
        allowed->counted = count;
    }
}

static void destroy(struct feature *feature)
{
    u64_map_deinit(&((struct allowed_cpus *)feature)->cpus);
    free(feature);
}

struct feature *allowed_cpus_create(void)
{
    struct allowed_cpus *allowed = xcalloc(1, sizeof *allowed);
    allowed->feature = (struct feature){ .event = on_event, .destroy = destroy };
    return &allowed->feature;
}
