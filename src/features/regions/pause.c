#include "features/regions/pause.h"

#include "capture/agent/source.h"
#include "features/regions/annotations.h"
#include "os/clock.h"
#include "protocol/regions.h"
#include "record/builder.h"
#include "record/post.h"

// Waking the sources takes a round trip, which would swamp a short window.
#define DORMANT_AFTER_NS (50 * NS_PER_MS)
#define JIT_POLL_NS (20 * NS_PER_MS)

static const struct finding_kind resumed_after_detach = {
    "resumed-after-detach", SEVERITY_WARNING,
    "The program resumed after __itt_detach, which ends the recording for good. Use __itt_pause to "
    "stop for a while."
};
static const struct finding_kind started_paused = {
    "never-resumed", SEVERITY_WARNING,
    "The recording started paused and was never resumed, so it holds no samples. Call "
    "auger_resume() or __itt_resume() before the part to record, or leave out --paused."
};
static const struct finding_kind paused_at_once = {
    "never-resumed", SEVERITY_WARNING,
    "The recording was paused at once and was never resumed, so it holds no samples. Call "
    "auger_resume() or __itt_resume() before the part to record."
};

struct pause_feature {
    struct feature feature;
    struct agent_source *agents;
    const source_vec *sources;
    bool started_paused;

    pthread_mutex_t lock; // the agents' thread also wakes the sources
    bool dormant;

    // The tracker's, and after it is done the builder's.
    bool paused, detached, resumed, resumed_too_late;
    int64_t since_ns, paused_ns, polled_ns;
    struct timeline_budget annotations;
    struct thinning thinning;
};

static void tell_sources(struct pause_feature *pause, bool dormant)
{
    vec_for_each (source, pause->sources)
        if ((*source)->set_dormant)
            (*source)->set_dormant(*source, dormant);
    pause->dormant = dormant;
}

static void wake(struct pause_feature *pause)
{
    pthread_mutex_lock(&pause->lock);
    if (pause->dormant) {
        tell_sources(pause, false);
        agent_source_set_paused(pause->agents, false);
    }
    pthread_mutex_unlock(&pause->lock);
}

static void answer_wake(void *context, uint32_t pid, struct bytes request, int fd, buffer *reply)
{
    (void)pid;
    (void)request;
    (void)fd;
    wake(context);
    buffer_add_byte(reply, 1);
}

// A process may have resumed in an event that the tracker has yet to see.
static void sleep_unless_resumed_since(struct pause_feature *pause, int64_t time_ns)
{
    pthread_mutex_lock(&pause->lock);
    if (!pause->dormant && agent_source_last_resume_ns(pause->agents) < time_ns) {
        agent_source_set_paused(pause->agents, true);
        if (agent_source_last_resume_ns(pause->agents) < time_ns)
            tell_sources(pause, true);
        else
            agent_source_set_paused(pause->agents, false);
    }
    pthread_mutex_unlock(&pause->lock);
}

static void resume(struct pause_feature *pause, struct tracker *tracker, int64_t time_ns)
{
    wake(pause);
    pause->resumed = true;
    pause->paused_ns += time_ns - pause->since_ns;
    struct timed_marker marker = { "paused", MARKER_PAUSE, pause->since_ns, time_ns };
    if (thinning_admits(&pause->annotations, &pause->thinning, marker.start_ns, time_ns))
        annotations_post_marker(tracker, (struct owner){ 0 }, marker);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    (void)thread;
    struct pause_feature *pause = (struct pause_feature *)feature;
    if (event->kind != EVENT_PAUSE)
        return;
    uint64_t action = ((const struct pause_change *)(event + 1))->action;
    pause->detached |= action == PAUSE_DETACH;
    pause->resumed_too_late |= action == PAUSE_RESUME && pause->detached;
    bool paused = action != PAUSE_RESUME || pause->detached;
    if (paused == pause->paused)
        return;
    int64_t time_ns = MAX(event->time_ns, pause->since_ns);
    tracker_set_paused(tracker, paused, time_ns);
    if (!paused)
        resume(pause, tracker, time_ns);
    pause->paused = paused;
    pause->since_ns = time_ns;
}

// Samples usually prompt this. Without it, a short window just before the exit would find the
// whole warm-up's code still unread.
static void follow_jit_code(struct tracker *tracker, int64_t time_ns)
{
    uint64_t pid, process;
    for (size_t at = 0; u64_map_next(&tracker->processes, &at, &pid, &process);)
        address_space_at(&((struct process *)(uintptr_t)process)->space, time_ns);
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct pause_feature *pause = (struct pause_feature *)feature;
    if (!pause->paused || time_ns - pause->polled_ns < JIT_POLL_NS)
        return;
    pause->polled_ns = time_ns;
    if (pause->agents && time_ns - pause->since_ns > DORMANT_AFTER_NS)
        sleep_unless_resumed_since(pause, time_ns - DORMANT_AFTER_NS);
    if (!pause->detached)
        follow_jit_code(tracker, time_ns);
}

static void prepare(struct feature *feature, struct builder *builder)
{
    ((struct pause_feature *)feature)->since_ns = builder->start_ns;
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    struct pause_feature *pause = (struct pause_feature *)feature;
    struct profile *profile = builder->profile;
    if (!final || (!pause->paused && !pause->resumed))
        return;
    int64_t start_ns = builder_time(builder, pause->since_ns);
    int64_t last_ns = pause->paused ? MAX(profile->duration_ns - start_ns, 0) : 0;
    if (last_ns)
        vec_push(&profile->attached.markers,
                 (struct marker){ start_ns, last_ns, profile_string(profile, "paused"),
                                  MARKER_PAUSE, 0 });
    profile_add_tally(profile, TALLY_PAUSED_NS, pause->paused_ns + last_ns);
    annotations_report_thinning(&pause->annotations, profile, "pauses");
    if (pause->resumed_too_late)
        profile_add_finding(profile, (struct finding){ .kind = &resumed_after_detach });
    else if (!pause->resumed && pause->started_paused)
        profile_add_finding(profile, (struct finding){ .kind = &started_paused });
    else if (!pause->resumed && !profile_tally(profile, TALLY_STACKS))
        profile_add_finding(profile, (struct finding){ .kind = &paused_at_once });
}

static void destroy(struct feature *feature)
{
    pthread_mutex_destroy(&((struct pause_feature *)feature)->lock);
    free(feature);
}

struct feature *pause_feature_create(struct tracker *tracker, const source_vec *sources,
                                     bool start_paused)
{
    struct pause_feature *pause = xcalloc(1, sizeof *pause);
    pause->feature = (struct feature){ .sets_context = true,
                                       .prepare = prepare,
                                       .event = on_event,
                                       .tick = tick,
                                       .checkpoint = checkpoint,
                                       .destroy = destroy };
    pause->agents = tracker->agents;
    pause->sources = sources;
    tracker->paused = pause->paused = pause->started_paused = start_paused;
    pthread_mutex_init(&pause->lock, NULL);
    if (pause->agents)
        agent_source_serve(pause->agents, REQUEST_WAKE, answer_wake, pause);
    return &pause->feature;
}
