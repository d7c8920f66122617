#include "features/spawners/pools.h"

#include "base/text.h"
#include "features/spawners/masters.h"
#include "features/spawners/pool_frames.h"
#include "record/post.h"

// A master that has not been sighted for so long, while its workers work, may be asleep.
#define QUIET_NS (4 * NS_PER_MS)

enum {
    MOST_LIBRARIES = 8,
    LONG_JOB_STACKS = 3,
    PROBES_PER_TICK = 4,
    PROBE_COPY = 64 << 10,
    NEGLIGIBLE_STACKS = 100,
};

static const struct finding_kind estimated = {
    "spawners-estimated", SEVERITY_NOTE,
    "{0/1%} of the stacks of OpenMP's and OpenBLAS's workers could be of several calls, which took "
    "turns faster than the samples. Each is under the nearest in time, which is right on average. "
    "Their label `" LABEL_ESTIMATE "` is `" ESTIMATE_SPAWNER "`."
};

// A job whose note waits for its spawner.
struct promised_job {
    struct pool_job job; // its `masters` is NULL once there is an answer
    struct spawner_link answer;
};

struct held_probe {
    uint32_t tid;
    struct probe probe;
};

struct pools {
    struct feature feature;
    struct pool_library libraries[MOST_LIBRARIES];
    size_t library_count;
    VEC(struct promised_job) promised; // the oldest first
    u64_vec missed_masters;            // tids to probe
    VEC(struct held_probe) probes;
    int64_t jobs, estimated_jobs;
};

struct pool_process {
    bool has_ended;
    bool has_worked[MOST_LIBRARIES]; // until a worker has, its masters are of no interest
    struct masters masters[MOST_LIBRARIES];
};

struct pool_thread {
    uint32_t creator_tid; // 0 when unknown
    int64_t sighted_ns;
    bool is_missed;
    uint64_t last_body;
    unsigned stacks_in_body;
};

static struct pool_thread *state_of(struct pools *pools, struct thread *thread)
{
    return thread_state(thread, &pools->feature, sizeof(struct pool_thread));
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)tracker, (void)process, (void)bias;
    struct pools *pools = (struct pools *)feature;
    enum pool_kind kind = runtimes_pool_kind(path_basename(module_path(module)));
    for (size_t i = 0; i < pools->library_count; i++)
        if (pools->libraries[i].module == module)
            return;
    if (kind && pools->library_count < MOST_LIBRARIES)
        pools->libraries[pools->library_count++] = (struct pool_library){ module, kind };
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    (void)tracker;
    const struct fork_event *fork = (const struct fork_event *)event;
    if (thread && event->kind == EVENT_FORK && event->tid != event->pid)
        state_of((struct pools *)feature, thread)->creator_tid = fork->parent_tid;
}

static void miss(struct pools *pools, struct thread *master, int64_t time_ns)
{
    struct pool_thread *state = master ? state_of(pools, master) : NULL;
    if (!state || state->is_missed || time_ns - state->sighted_ns < QUIET_NS)
        return;
    state->is_missed = true;
    vec_push(&pools->missed_masters, master->tid);
}

// The threads that were there when the recorder attached have no known creator.
static uint32_t likely_master(const struct pool_job *job, const struct process *process)
{
    const struct masters *masters = job->masters;
    return job->master_tid
               ?: masters->sightings.len ? vec_last(&masters->sightings).tid
                                         : process->pid;
}

static struct pool_job make_job(struct pools *pools, struct thread *thread, struct masters *masters,
                                const struct pool_call *call, int64_t time_ns)
{
    struct pool_thread *state = state_of(pools, thread);
    state->stacks_in_body = state->last_body == call->functions[0] ? state->stacks_in_body + 1 : 1;
    state->last_body = call->functions[0];
    struct pool_job job = { .masters = masters,
                            .time_ns = time_ns,
                            .tid = thread->tid,
                            .is_long = state->stacks_in_body >= LONG_JOB_STACKS };
    memcpy(job.functions, call->functions, sizeof job.functions);
    return job;
}

// A routine's own name belongs to its caller's stack, so that its cumulative time is all of it.
static const struct spawner *intern_caller(struct tracker *tracker, enum pool_kind kind,
                                           size_t entry)
{
    struct trace *trace = &tracker->trace;
    if (kind == POOL_OF_CALLBACKS)
        return spawners_intern(&tracker->spawners, trace->spawner.stack, trace, entry + 1);
    struct site *inside = trace->frames.items[entry].site;
    if (inside->function_start)
        trace->frames.items[entry].site = site_at(inside->code, inside->function_start, false);
    const struct spawner *caller =
        spawners_intern(&tracker->spawners, trace->spawner.stack, trace, entry);
    trace->frames.items[entry].site = inside;
    return caller;
}

// A call that runs nothing may be a master's wait, or else a barrier or lock inside a body. And a
// thread that sleeps in a routine waits for its turn, so the workers are another's.
static bool may_be_master(const struct tracker *tracker, const struct masters *masters,
                          enum pool_kind kind, const struct pool_call *call, bool is_in_body)
{
    const struct trace *trace = &tracker->trace;
    if (call->entry + 1 == trace->frames.len)
        return false;
    if (kind == POOL_OF_ROUTINES)
        return call->count && register_is_known(&tracker->snapshot->registers, REGISTER_FP);
    return call->count || !is_in_body ||
           masters_know_call(masters, trace->frames.items[call->entry + 1].site);
}

// Sets `*job` if the thread is a worker of this library's.
static void read_calls(struct pools *pools, struct tracker *tracker, struct thread *thread,
                       size_t library, int64_t time_ns, struct pool_job *job)
{
    struct pool_library pool = pools->libraries[library];
    struct pool_call call;
    bool is_in_body = false;
    for (size_t limit = tracker->trace.frames.len;
         pool_next_call(&tracker->trace, pool, &limit, &call); is_in_body = true) {
        struct pool_process *state = process_state(thread->process, &pools->feature, sizeof *state);
        struct masters *masters = &state->masters[library];
        if (state->has_ended)
            return;
        if (call.is_worker && call.count && thread->tid != thread->process->pid) {
            state->has_worked[library] = true;
            *job = make_job(pools, thread, masters, &call, time_ns);
            if (pool.kind != POOL_OF_CALLBACKS)
                continue;
            job->master_tid = state_of(pools, thread)->creator_tid;
            miss(pools, u64_map_pointer(&tracker->threads, likely_master(job, thread->process)),
                 time_ns);
        } else if (!call.is_worker && state->has_worked[library] &&
                   may_be_master(tracker, masters, pool.kind, &call, is_in_body)) {
            struct sighting sighting = { time_ns, thread->tid,
                                         intern_caller(tracker, pool.kind, call.entry), *job };
            state_of(pools, thread)->sighted_ns = time_ns;
            masters_forget(masters, time_ns - 2 * MASTERS_REACH_NS);
            if (sighting.caller)
                masters_add(masters, sighting, call.functions, call.count);
        }
    }
}

static void unwound(struct feature *feature, struct tracker *tracker, struct thread *thread,
                    int64_t time_ns)
{
    struct pools *pools = (struct pools *)feature;
    const struct trace *trace = &tracker->trace;
    struct pool_job job = { 0 };
    // One pool's worker may be another's master, so the pool that began the thread comes first.
    size_t first = 0;
    for (size_t i = 1; i < pools->library_count; i++)
        if (pool_began_thread(trace, pools->libraries[i]))
            first = i;
    for (size_t i = 0; i < pools->library_count; i++)
        read_calls(pools, tracker, thread, (first + i) % pools->library_count, time_ns, &job);
    if (!job.masters)
        return;
    tracker->trace.spawner = spawners_promise(&tracker->spawners);
    vec_push(&pools->promised, (struct promised_job){ .job = job });
}

static void answer(struct pools *pools, struct tracker *tracker, struct promised_job *promised)
{
    promised->answer = masters_find_spawner(&promised->job, &tracker->spawners);
    promised->job.masters = NULL;
    pools->jobs++;
    pools->estimated_jobs += promised->answer.state == SPAWNER_ESTIMATED;
}

// Those of the jobs from before `time_ns`, and of any that follow with their answers.
static void keep_promises(struct pools *pools, struct tracker *tracker, int64_t time_ns)
{
    size_t kept = 0;
    vec_for_each (promised, &pools->promised) {
        if (promised->job.masters && promised->job.time_ns >= time_ns)
            break;
        if (promised->job.masters)
            answer(pools, tracker, promised);
        spawners_keep_promise(&tracker->spawners, promised->answer);
        kept++;
    }
    if (kept)
        vec_splice(&pools->promised, 0, kept, 0);
}

// A probe is of the present, while events come late. So it waits for the events from before it.
static void use_probes(struct pools *pools, struct tracker *tracker, int64_t time_ns)
{
    size_t kept = 0;
    vec_for_each (held, &pools->probes) {
        if (held->probe.time_ns > time_ns) {
            pools->probes.items[kept++] = *held;
            continue;
        }
        struct thread *thread = u64_map_pointer(&tracker->threads, held->tid);
        if (thread)
            tracker_unwind(tracker, thread, held->probe.snapshot, held->probe.time_ns);
        free(held->probe.snapshot);
    }
    pools->probes.len = kept;
}

// A master that sleeps until its workers are done has no samples.
static void probe_missed_masters(struct pools *pools, struct tracker *tracker)
{
    size_t count = MIN(pools->missed_masters.len, PROBES_PER_TICK);
    for (size_t i = 0; i < count; i++) {
        struct held_probe held = { .tid = (uint32_t)pools->missed_masters.items[i] };
        struct thread *thread = u64_map_pointer(&tracker->threads, held.tid);
        if (!thread)
            continue;
        state_of(pools, thread)->is_missed = false;
        struct probe_request request = { .tid = held.tid, .copy_size = PROBE_COPY };
        tracker->target->probe_thread(tracker->target, &request, &held.probe);
        if (held.probe.outcome == PROBE_WAIT)
            vec_push(&pools->probes, held);
    }
    if (count)
        vec_splice(&pools->missed_masters, 0, count, 0);
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct pools *pools = (struct pools *)feature;
    use_probes(pools, tracker, time_ns);
    probe_missed_masters(pools, tracker);
    keep_promises(pools, tracker, time_ns - MASTERS_REACH_NS);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)time_ns;
    struct pools *pools = (struct pools *)feature;
    if (!pools->library_count)
        return;
    struct pool_process *state = process_state(process, feature, sizeof *state);
    state->has_ended = true;
    for (size_t i = 0; i < pools->library_count; i++)
        for (size_t at = 0; state->has_worked[i] && at < pools->promised.len; at++)
            if (pools->promised.items[at].job.masters == &state->masters[i])
                answer(pools, tracker, &pools->promised.items[at]);
    for (size_t i = 0; i < pools->library_count; i++)
        masters_deinit(&state->masters[i]);
    keep_promises(pools, tracker, INT64_MIN);
}

static void finishing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)time_ns;
    struct pools *pools = (struct pools *)feature;
    use_probes(pools, tracker, INT64_MAX);
    keep_promises(pools, tracker, INT64_MAX);
    if (pools->estimated_jobs > MAX(NEGLIGIBLE_STACKS, pools->jobs / 10))
        post_finding(tracker,
                     (struct finding){ .kind = &estimated,
                                       .amounts = { pools->estimated_jobs, pools->jobs } });
}

static void destroy(struct feature *feature)
{
    struct pools *pools = (struct pools *)feature;
    vec_for_each (held, &pools->probes)
        free(held->probe.snapshot);
    vec_free(&pools->probes);
    vec_free(&pools->missed_masters);
    vec_free(&pools->promised);
    free(pools);
}

struct feature *pool_spawners_create(void)
{
    struct pools *pools = xcalloc(1, sizeof *pools);
    pools->feature = (struct feature){ .event = on_event,
                                       .module_mapped = module_mapped,
                                       .unwound = unwound,
                                       .tick = tick,
                                       .process_ended = process_ended,
                                       .finishing = finishing,
                                       .destroy = destroy };
    return &pools->feature;
}
