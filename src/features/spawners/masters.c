#include "features/spawners/masters.h"

// Samples, allocations and faults all give sightings, and closer ones than this add nothing.
#define SHORTEST_INTERVAL_NS (NS_PER_MS / 10)
// With no sighting this near, a call that was never sighted is as likely.
#define SURE_NS (50 * NS_PER_MS)

enum {
    EACH_SIDE = 8, // sightings
    LONGEST_SEARCH = 1024,
    MOST_NESTED = 4,
    MOST_COUNTS = 1 << 20,
    ANY_FUNCTION = 0,
    // A function that should have been seen this often under a caller, and never was, is not its.
    TELLING_ABSENCE = 3,
};

struct candidates {
    const struct sighting *items[2 * EACH_SIDE];
    size_t len;
};

void masters_deinit(struct masters *masters)
{
    vec_free(&masters->sightings);
    u64_map_deinit(&masters->counts);
}

// `subject` is a caller or a place of call.
static uint64_t count_key(const void *subject, uint64_t function)
{
    return hash_mix(hash_u64((uintptr_t)subject), function) >> 1;
}

static uint64_t count_of(const struct masters *masters, const void *subject, uint64_t function)
{
    const uint64_t *count = u64_map_find(&masters->counts, count_key(subject, function));
    return count ? *count : 0;
}

static const struct site *call_of(const struct sighting *sighting)
{
    return sighting->caller->sites[0];
}

static void count_run(struct masters *masters, const struct sighting *sighting, uint64_t function)
{
    ++*u64_map_slot(&masters->counts, count_key(sighting->caller, function));
    ++*u64_map_slot(&masters->counts, count_key(call_of(sighting), function));
}

void masters_add(struct masters *masters, struct sighting sighting, const uint64_t *functions,
                 size_t count)
{
    size_t at = vec_count_up_to(&masters->sightings, time_ns, sighting.time_ns);
    const struct sighting *last = at ? &masters->sightings.items[at - 1] : NULL;
    if (!last || last->tid != sighting.tid || last->caller != sighting.caller ||
        sighting.time_ns - last->time_ns >= SHORTEST_INTERVAL_NS) {
        vec_splice(&masters->sightings, at, 0, 1);
        masters->sightings.items[at] = sighting;
    }
    if (masters->counts.count > MOST_COUNTS)
        u64_map_deinit(&masters->counts);
    if (count)
        count_run(masters, &sighting, ANY_FUNCTION);
    for (size_t i = 0; i < count; i++)
        count_run(masters, &sighting, functions[i]);
}

bool masters_know_call(const struct masters *masters, const struct site *call)
{
    return count_of(masters, call, ANY_FUNCTION);
}

void masters_forget(struct masters *masters, int64_t time_ns)
{
    size_t old = vec_count_up_to(&masters->sightings, time_ns, time_ns - MASTERS_REACH_NS);
    if (old > masters->sightings.len / 2)
        vec_splice(&masters->sightings, 0, old, 0);
}

// What is asked of a sighting, from the most telling to the least.
enum evidence {
    RAN_THE_FUNCTION, // its place of call has run the job's first function
    RAN_NOTHING,      // or has been seen to run none at all, as when the master only waits
    ANY_CALL,
};

struct search {
    const struct pool_job *job;
    uint32_t tid; // 0 for any thread
    enum evidence evidence;
    size_t each_side;
    uint64_t callers_function; // unless it is ANY_FUNCTION, the whole caller has run this one
};

static bool fits(struct search search, const struct sighting *sighting)
{
    const struct pool_job *job = search.job;
    if (sighting->tid == job->tid || (search.tid && sighting->tid != search.tid))
        return false;
    if (search.callers_function &&
        !count_of(job->masters, sighting->caller, search.callers_function))
        return false;
    return search.evidence == ANY_CALL ||
           count_of(job->masters, call_of(sighting), job->functions[0]) ||
           (search.evidence == RAN_NOTHING && !masters_know_call(job->masters, call_of(sighting)));
}

static int64_t distance_ns(const struct pool_job *job, const struct sighting *sighting)
{
    return llabs(sighting->time_ns - job->time_ns);
}

static struct candidates gather(struct search search)
{
    const struct masters *masters = search.job->masters;
    size_t later = vec_count_up_to(&masters->sightings, time_ns, search.job->time_ns);
    struct candidates found;
    found.len = 0;
    for (int is_later = 0; is_later < 2; is_later++) {
        size_t there = MIN(is_later ? masters->sightings.len - later : later, LONGEST_SEARCH);
        size_t most = found.len + search.each_side;
        for (size_t i = 0; i < there && found.len < most; i++) {
            const struct sighting *sighting =
                &masters->sightings.items[is_later ? later + i : later - 1 - i];
            if (distance_ns(search.job, sighting) > MASTERS_REACH_NS)
                break;
            if (fits(search, sighting))
                found.items[found.len++] = sighting;
        }
    }
    return found;
}

static bool all_agree(const struct candidates *candidates)
{
    for (size_t i = 1; i < candidates->len; i++)
        if (candidates->items[i]->caller != candidates->items[0]->caller)
            return false;
    return candidates->len;
}

static void drop_strangers_to(const struct masters *masters, uint64_t function,
                              struct candidates *candidates)
{
    double rate = 0;
    for (size_t i = 0; i < candidates->len; i++) {
        const struct spawner *caller = candidates->items[i]->caller;
        rate = MAX(rate, (double)count_of(masters, caller, function) /
                             (double)MAX(count_of(masters, caller, ANY_FUNCTION), 1));
    }
    size_t kept = 0;
    for (size_t i = 0; i < candidates->len; i++) {
        const struct spawner *caller = candidates->items[i]->caller;
        if (count_of(masters, caller, function) ||
            rate * (double)count_of(masters, caller, ANY_FUNCTION) < TELLING_ABSENCE)
            candidates->items[kept++] = candidates->items[i];
    }
    candidates->len = kept;
}

static struct candidates candidates_of(const struct pool_job *job, uint32_t tid)
{
    // The master was on both sides of the job in one call, and nothing speaks against that one.
    struct candidates around = gather((struct search){ job, tid, ANY_CALL, 1, ANY_FUNCTION });
    bool is_enclosed = around.len == 2 && all_agree(&around);
    enum evidence wanted = is_enclosed && !masters_know_call(job->masters, call_of(around.items[0]))
                               ? RAN_NOTHING
                               : RAN_THE_FUNCTION;
    struct candidates found = gather((struct search){ job, tid, wanted, EACH_SIDE, ANY_FUNCTION });
    if (!found.len)
        found = gather((struct search){ job, tid, RAN_NOTHING, EACH_SIDE, ANY_FUNCTION });
    // A master need not run what its workers do. But a short job of which nothing is known is more
    // likely of a call that no sample has hit.
    if (!found.len && job->is_long)
        found = gather((struct search){ job, tid, ANY_CALL, EACH_SIDE, ANY_FUNCTION });
    return found;
}

// A loop that keeps step with the samples shows the same one of its calls many times in a row. The
// sign of that is a function which only another caller of the same region has run. Returns it, or
// 0.
static uint64_t function_of_missed_caller(const struct pool_job *job,
                                          const struct candidates *candidates)
{
    for (size_t f = 1; f < JOB_FUNCTIONS && job->functions[f] && candidates->len; f++) {
        bool is_run = false;
        for (size_t i = 0; i < candidates->len && !is_run; i++)
            is_run = count_of(job->masters, candidates->items[i]->caller, job->functions[f]);
        if (!is_run && count_of(job->masters, call_of(candidates->items[0]), job->functions[f]) >=
                           TELLING_ABSENCE)
            return job->functions[f];
    }
    return 0;
}

static const struct sighting *nearest(const struct pool_job *job,
                                      const struct candidates *candidates)
{
    const struct sighting *best = candidates->items[0];
    for (size_t i = 1; i < candidates->len; i++)
        if (distance_ns(job, candidates->items[i]) < distance_ns(job, best))
            best = candidates->items[i];
    return best;
}

static struct spawner_link find_spawner(const struct pool_job *job, struct spawners *spawners,
                                        unsigned nesting)
{
    struct candidates candidates = candidates_of(job, job->master_tid);
    if (!candidates.len && job->master_tid)
        candidates = gather((struct search){ job, 0, RAN_THE_FUNCTION, EACH_SIDE, ANY_FUNCTION });
    uint64_t missed = function_of_missed_caller(job, &candidates);
    if (missed)
        candidates =
            gather((struct search){ job, job->master_tid, RAN_THE_FUNCTION, EACH_SIDE, missed });
    for (size_t i = 0; i < JOB_FUNCTIONS && job->functions[i] && !all_agree(&candidates); i++)
        drop_strangers_to(job->masters, job->functions[i], &candidates);
    if (!candidates.len)
        return spawner_link_to(NULL);
    const struct sighting *best = nearest(job, &candidates);
    bool is_sure = !missed && all_agree(&candidates) && distance_ns(job, best) < SURE_NS;
    const struct spawner *caller = best->caller;
    if (best->own_job.masters && nesting < MOST_NESTED) {
        struct spawner_link outer = find_spawner(&best->own_job, spawners, nesting + 1);
        is_sure &= outer.state != SPAWNER_ESTIMATED;
        caller = spawners_put_under(spawners, outer.stack, caller) ?: caller;
    }
    return (struct spawner_link){ is_sure ? SPAWNER_KNOWN : SPAWNER_ESTIMATED, 0, caller };
}

struct spawner_link masters_find_spawner(const struct pool_job *job, struct spawners *spawners)
{
    return find_spawner(job, spawners, 0);
}
