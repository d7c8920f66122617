#include "features/wall/wall.h"

#include "features/wall/internal.h"
#include "record/builder.h"
#include "record/post.h"

enum {
    USUAL_COPY = 64 << 10,
    ABOVE_ROOT = 512,
    // Probes get this fraction of one CPU. With many busy threads they grow rarer to keep to it.
    CPU_SHARE_DIVISOR = 50,
};
#define SHORTEST_PROBE_INTERVAL_NS (2 * NS_PER_MS)
// A wait that goes on is booked this often, so that checkpoints have it. Its last moments may yet
// turn out to have been spent in the run queue.
#define BOOKING_INTERVAL_NS (400 * NS_PER_MS)
#define HELD_BACK_NS (100 * NS_PER_MS)
#define MOST_CREDIT_NS (100 * NS_PER_MS)
// Pooled time that no stack has claimed by then is booked without one.
#define LARGEST_POOL_NS NS_PER_S

static const struct finding_kind threads_unreadable = {
    "threads-unreadable", SEVERITY_WARNING,
    "Some threads could not be read, so their waits show as " FRAME_UNSAMPLED
    ". Run Auger as root if the program is setuid, or lower kernel.yama.ptrace_scope."
};
static const struct finding_kind waits_unmeasured = {
    "waits-unmeasured", SEVERITY_WARNING,
    "Waits were not measured: this kernel has no /proc/PID/schedstat. Use --engine perf."
};

static const struct timekeeper *timekeeper(const struct tracker *tracker)
{
    return tracker->engine->sees_switches ? &switch_timekeeper : &polled_timekeeper;
}

static void watch(struct waiter *waiter)
{
    if (waiter->watch_place)
        return;
    vec_push(&waiter->wall->watched, waiter);
    waiter->watch_place = waiter->wall->watched.len;
}

static void unwatch(struct waiter *waiter)
{
    struct wall *wall = waiter->wall;
    if (!waiter->watch_place)
        return;
    struct waiter *last = wall->watched.items[--wall->watched.len];
    wall->watched.items[waiter->watch_place - 1] = last;
    last->watch_place = waiter->watch_place;
    waiter->watch_place = 0;
}

static struct waiter *waiter_of(struct wall *wall, struct tracker *tracker, struct thread *thread)
{
    struct waiter *waiter = thread_state(thread, &wall->feature, sizeof *waiter);
    if (!waiter->wall) {
        *waiter = (struct waiter){
            .wall = wall, .tracker = tracker, .thread = thread, .copy_size = USUAL_COPY
        };
        timekeeper(tracker)->restart(waiter, thread->start_ns);
        watch(waiter);
        wall->waiter_count++;
    }
    return waiter;
}

// Start with `*position` at 0.
static struct waiter *next_waiter(struct wall *wall, struct tracker *tracker, size_t *position)
{
    uint64_t tid, thread;
    return u64_map_next(&tracker->threads, position, &tid, &thread)
               ? waiter_of(wall, tracker, (struct thread *)(uintptr_t)thread)
               : NULL;
}

void waiter_take_stack(struct waiter *waiter, const struct probe *probe)
{
    const struct snapshot *snapshot = probe->snapshot;
    const struct trace *trace =
        tracker_unwind(waiter->tracker, waiter->thread, snapshot, probe->time_ns);
    waiter->region = waiter->thread->region;
    waiter->labels = trace->labels;
    waiter_set_wait(waiter, trace, probe->kind);
    bool is_whole = trace->end == WALK_WHOLE && trace->frames.len;
    bool was_cut =
        snapshot->stack_size == waiter->copy_size ||
        snapshot->registers.value[REGISTER_SP] + snapshot->stack_size == waiter->stack_top;
    bool try_again =
        !is_whole && was_cut && snapshot->stack_size && snapshot->stack_size < PROBE_LARGEST_COPY;
    if (try_again && snapshot->stack_size == waiter->copy_size)
        waiter->copy_size = MIN(waiter->copy_size * 16, PROBE_LARGEST_COPY);
    waiter->stack_top = is_whole ? vec_last(&trace->frames).sp + ABOVE_ROOT : 0;
    waiter->has_stack = true;
    waiter->known_timeslices = try_again ? 0 : probe->times.timeslices;
    waiter->wants_new_stack = try_again;
}

static void drop_probe(struct waiter *waiter)
{
    free(waiter->probe.snapshot);
    waiter->probe.snapshot = NULL;
    waiter->has_probe = false;
}

static void warn_once(struct wall *wall, struct tracker *tracker, const struct finding_kind *kind)
{
    if (!wall->has_warned)
        post_finding(tracker, (struct finding){ .kind = kind });
    wall->has_warned = true;
}

// A probe is of the present, while events come late. So it is held until the maps, regions and
// switches from before it have been handled.
static void use_probe(struct waiter *waiter, int64_t time_ns)
{
    if (!waiter->has_probe || waiter->probe.time_ns > time_ns)
        return;
    struct tracker *tracker = waiter->tracker;
    enum probe_outcome outcome = waiter->probe.outcome;
    // An exec or a setuid call refuses probes only for a moment.
    waiter->refusals = outcome == PROBE_REFUSED ? waiter->refusals + 1 : 0;
    if (waiter->refusals == 10)
        warn_once(waiter->wall, tracker, &threads_unreadable);
    if (!tracker->engine->sees_switches && outcome == PROBE_WAIT && !waiter->probe.times.timeslices)
        warn_once(waiter->wall, tracker, &waits_unmeasured);
    waiter->wants_new_stack = false;
    timekeeper(tracker)->probed(waiter, &waiter->probe);
    drop_probe(waiter);
}

static void settle(struct waiter *waiter, int64_t time_ns, bool final)
{
    timekeeper(waiter->tracker)->settle(waiter, time_ns, final);
    if (final || waiter->queued.amount_ns > LARGEST_POOL_NS)
        book_queued(waiter, stretch_take(&waiter->queued), NULL);
    if (final ||
        waiter->short_waits.amount_ns > MAX(LARGEST_POOL_NS, 4 * waiter->wall->probe_interval_ns))
        book_stackless(waiter, stretch_take(&waiter->short_waits), FRAME_SHORT_WAITS, WAIT_OTHER);
}

static void restart_all(struct wall *wall, struct tracker *tracker, int64_t time_ns)
{
    size_t position = 0;
    for (struct waiter *waiter; (waiter = next_waiter(wall, tracker, &position));) {
        use_probe(waiter, time_ns);
        drop_probe(waiter);
        if (!tracker->paused)
            settle(waiter, time_ns, true);
        timekeeper(tracker)->restart(waiter, time_ns);
        watch(waiter);
    }
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct wall *wall = (struct wall *)feature;
    if (event->kind == EVENT_LOST && !((const struct lost_event *)event)->only_samples)
        restart_all(wall, tracker, event->time_ns);
    if (!thread)
        return;
    struct waiter *waiter = waiter_of(wall, tracker, thread);
    if (event->kind == EVENT_SAMPLE && !tracker->paused) {
        // A thread loses its CPU at the same places where it is sampled.
        const struct trace *trace =
            tracker_unwind_sample(tracker, thread, (const struct sample_event *)event);
        if (trace->frames.len > 1)
            book_queued(waiter, stretch_take(&waiter->queued), trace);
    }
    use_probe(waiter, event->time_ns);
    timekeeper(tracker)->event(waiter, event);
    watch(waiter);
}

static void take_probe(struct waiter *waiter)
{
    struct target *target = waiter->tracker->target;
    target->probe_thread(
        target,
        &(struct probe_request){ .tid = waiter->thread->tid,
                                 .known_timeslices = waiter->known_timeslices,
                                 .trust_timeslices = timekeeper(waiter->tracker)->trusts_timeslices,
                                 .stack_top = waiter->stack_top,
                                 .copy_size = waiter->copy_size },
        &waiter->probe);
    waiter->has_probe = true;
}

static void probe_threads(struct wall *wall, struct tracker *tracker, int64_t now_ns)
{
    int64_t started_ns = tracker->target->own_cpu_ns(tracker->target);
    for (size_t i = wall->watched.len; i--;) {
        struct waiter *waiter = wall->watched.items[i];
        if (waiter->has_probe)
            continue;
        if (waiter->wants_new_stack || timekeeper(tracker)->wants_probe(waiter, now_ns))
            take_probe(waiter);
        else
            unwatch(waiter);
    }
    int64_t cost_ns = tracker->target->own_cpu_ns(tracker->target) - started_ns;
    int64_t earned_ns = (now_ns - wall->probed_ns) / CPU_SHARE_DIVISOR;
    wall->credit_ns = MIN(wall->credit_ns + earned_ns, MOST_CREDIT_NS) - cost_ns;
    wall->probe_interval_ns = MAX(SHORTEST_PROBE_INTERVAL_NS, -wall->credit_ns * CPU_SHARE_DIVISOR);
    wall->probed_ns = now_ns;
    wall->has_probes = wall->watched.len;
}

static void use_probes(struct wall *wall, int64_t time_ns)
{
    wall->has_probes = false;
    vec_for_each (waiter, &wall->watched) {
        use_probe(*waiter, time_ns);
        wall->has_probes |= (*waiter)->has_probe;
    }
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct wall *wall = (struct wall *)feature;
    if (tracker->paused)
        return;
    if (wall->has_probes)
        use_probes(wall, time_ns);
    // The pass also finds threads that were attached to, and have had no event.
    if (time_ns - wall->settled_ns >= BOOKING_INTERVAL_NS ||
        wall->waiter_count != tracker->threads.count) {
        wall->settled_ns = time_ns;
        size_t position = 0;
        for (struct waiter *waiter; (waiter = next_waiter(wall, tracker, &position));)
            settle(waiter, time_ns - HELD_BACK_NS, false);
    }
    int64_t now_ns = target_now_ns(tracker->target);
    if (now_ns - wall->probed_ns >= wall->probe_interval_ns)
        probe_threads(wall, tracker, now_ns);
}

static void region_changing(struct feature *feature, struct tracker *tracker, struct thread *thread,
                            int64_t time_ns)
{
    struct waiter *waiter = waiter_of((struct wall *)feature, tracker, thread);
    if (tracker->paused || !waiter->has_stack)
        return;
    settle(waiter, time_ns, false);
    waiter->known_timeslices = 0;
    waiter->wants_new_stack = true;
    watch(waiter);
}

static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    restart_all((struct wall *)feature, tracker, time_ns);
}

static void thread_ended(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns)
{
    struct waiter *waiter = waiter_of((struct wall *)feature, tracker, thread);
    use_probe(waiter, time_ns);
    drop_probe(waiter);
    if (!tracker->paused)
        settle(waiter, time_ns, true);
    waiter_forget(waiter);
    unwatch(waiter);
    waiter->wall->waiter_count--;
}

static void destroy(struct feature *feature)
{
    struct wall *wall = (struct wall *)feature;
    vec_free(&wall->watched);
    vec_free(&wall->waits);
    u64_map_deinit(&wall->last_waits);
    u64_map_deinit(&wall->known_waits);
    free(wall);
}

struct feature *wall_feature_create(const struct feature *cpu)
{
    struct wall *wall = xcalloc(1, sizeof *wall);
    wall->feature = (struct feature){ .event = on_event,
                                      .tick = tick,
                                      .region_changing = region_changing,
                                      .pause_changing = pause_changing,
                                      .thread_ended = thread_ended,
                                      .destroy = destroy };
    wall->cpu = cpu;
    return &wall->feature;
}
