#include "features/cpu/lockstep.h"

#include "base/text.h"
#include "record/post.h"

enum {
    FEWEST_PERIODS = 25
};

static const struct finding_kind lockstep = {
    "lockstep", SEVERITY_WARNING,
    "{subject} seems to be paced by the clock, since {detail}. The timer engine samples at the "
    "kernel's tick, so it may have met that work in the same phase each time: totals are right, "
    "but functions' shares may be far off. Record with perf events; see 'auger doctor'."
};

struct rhythm {
    int64_t samples, cpu_ns;
    int64_t in_clock; // samples
};

// The system's own image holds little but the functions that read the time.
static bool reads_clock(const struct trace *trace)
{
    const struct module *module =
        trace->frames.len ? trace->frames.items[0].site->code->owner : NULL;
    return module && text_equal(module_path(module), "[vdso]");
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (event->kind != EVENT_SAMPLE || !thread || tracker->paused)
        return;
    const struct sample_event *sample = (const struct sample_event *)event;
    struct rhythm *rhythm = thread_state(thread, feature, sizeof *rhythm);
    rhythm->samples++;
    rhythm->cpu_ns += sample->cpu_ns;
    rhythm->in_clock +=
        !sample->in_kernel && reads_clock(tracker_unwind_sample(tracker, thread, sample));
}

static const char *sign_of_pacing(const struct rhythm *rhythm, int64_t period_ns)
{
    if (rhythm->cpu_ns < FEWEST_PERIODS * period_ns)
        return NULL;
    if (rhythm->in_clock > rhythm->samples / 20)
        return "it keeps reading the time";
    // By chance alone, a thread is met once for each period that it runs.
    if (rhythm->cpu_ns < rhythm->samples * period_ns * 2 / 3)
        return "the tick found it running far too often";
    return NULL;
}

static void thread_ended(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns)
{
    (void)time_ns;
    const char *sign = sign_of_pacing(thread_state(thread, feature, sizeof(struct rhythm)),
                                      tracker->engine->period_ns);
    if (sign)
        post_finding(tracker, (struct finding){ .kind = &lockstep,
                                                .subject = thread->process->name,
                                                .detail = sign });
}

static void destroy(struct feature *feature)
{
    free(feature);
}

struct feature *lockstep_feature_create(void)
{
    struct feature *feature = xmalloc(sizeof *feature);
    *feature =
        (struct feature){ .event = on_event, .thread_ended = thread_ended, .destroy = destroy };
    return feature;
}
