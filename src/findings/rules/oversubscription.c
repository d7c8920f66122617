// More busy threads than the program has CPUs. They cost little by themselves, but a thread that
// spins for another then keeps that one from running.
#include "base/text.h"
#include "findings/hotspots.h"
#include "findings/spells.h"

#define SHORTEST_STEP_NS (200 * NS_PER_MS)
// Shares of the CPUs, which other programs may be using too. Threads that leave them mostly free do
// not compete, however many they are.
#define LEAST_LOAD 0.1
#define LEAST_PACKED_LOAD 0.4

enum {
    MOST_STEPS = 1000,
    LEAST_CROWDED_PERCENT = 30, // of the CPU time
    LEAST_WASTED_PERCENT = 15,
    MOST_POOLS = 8,
    // What a thread that has work to do, or believes so, spends its time on.
    EAGER = COSTS_OF_WORK | COST_SPIN | COST_COMMUNICATION,
};

// The steps of the run in which too many threads ran.
struct crowd {
    int64_t cpu_ns, wasted_ns, packed_ns; // the last with over twice as many threads as CPUs
    struct period period;
    u32_vec threads; // of the step that had the most
    int64_t *by_place;
};

static void crowd_deinit(struct crowd *crowd)
{
    vec_free(&crowd->threads);
    free(crowd->by_place);
}

// The threads that ran in both halves of the step, and so were neither short-lived nor in turns.
static u32_vec find_runners(const struct spell *spells, size_t count, int64_t middle_ns)
{
    CLEANUP(u64_map_deinit) struct u64_map halves = { 0 };
    u32_vec threads = { 0 };
    for (size_t i = 0; i < count; i++) {
        uint64_t *seen = u64_map_slot(&halves, spells[i].charge->thread), before = *seen;
        *seen |= !(spells[i].charge->cost & EAGER) ? 0 : spells[i].from_ns < middle_ns ? 1 : 2;
        if (*seen == 3 && before != 3)
            vec_push(&threads, spells[i].charge->thread);
    }
    return threads;
}

// A runtime has a thread or so besides those that it was asked for.
static bool is_crowded(size_t threads, size_t cpus, double cpus_used)
{
    return threads >= MIN(2 * cpus, cpus + MAX(cpus / 4, 2)) &&
           cpus_used >= LEAST_LOAD * (double)cpus;
}

static void add_step(struct crowd *crowd, const struct spell *spells, size_t count, int64_t step_ns,
                     size_t cpus)
{
    AUTO_VEC u32_vec threads = find_runners(spells, count, spells->from_ns + step_ns / 2);
    double cpus_used = 0;
    for (size_t i = 0; i < count; i++)
        cpus_used += (double)spells[i].value / (double)step_ns;
    if (!is_crowded(threads.len, cpus, cpus_used))
        return;
    bool is_packed = threads.len > 2 * cpus && cpus_used >= LEAST_PACKED_LOAD * (double)cpus;
    for (size_t i = 0; i < count; i++) {
        enum cost cost = spells[i].charge->cost;
        crowd->cpu_ns += spells[i].value;
        crowd->wasted_ns += cost == COST_SPIN ? spells[i].value : 0;
        crowd->packed_ns += is_packed && cost & EAGER ? spells[i].value : 0;
        crowd->by_place[spells[i].charge->place] += spells[i].value;
        period_widen(&crowd->period, &spells[i]);
    }
    if (threads.len > crowd->threads.len) {
        crowd->threads.len = 0;
        vec_append(&crowd->threads, threads.items, threads.len);
    }
}

static struct crowd find_crowd(const struct inquiry *inquiry, size_t cpus)
{
    struct crowd crowd = { .by_place = xcalloc(inquiry->places.len, sizeof(int64_t)) };
    AUTO_VEC spell_vec spells = spells_of(inquiry, &inquiry->cpu);
    int64_t step_ns =
        MAX(period_length(spells_period(&spells)) / MOST_STEPS,
            MAX(SHORTEST_STEP_NS, 2 * MIN(inquiry->profile->timeline.slot_ns, TIMELINE_LAST_NS)));
    for (size_t first = 0, end; first < spells.len; first = end) {
        int64_t start_ns = spells.items[first].from_ns;
        end = vec_count_up_to(&spells, from_ns, start_ns + step_ns - 1);
        add_step(&crowd, spells.items + first, end - first, step_ns, cpus);
    }
    return crowd;
}

// A thread is of the pool whose code is outermost on its own part of the stack.
static const char *pool_of_stack(const struct profile *profile, uint32_t stack)
{
    const char *pool = NULL;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t location = profile->stacks.items[stack].location;
        uint32_t count = profile->locations.items[location].line_count;
        if (profile_is_spawn(profile, location))
            break;
        pool = runtimes_pool(profile, location,
                             count ? profile_lines(profile, location) + count - 1 : NULL)
                   ?: pool;
    }
    return pool ?: "others";
}

// Adds " (Julia 4, BLAS 3)".
static void describe_pools(const struct inquiry *inquiry, const u32_vec *threads, buffer *out)
{
    AUTO_FREE const struct charge **typical = xcalloc(inquiry->threads.len, sizeof(void *));
    vec_for_each (charge, &inquiry->cpu.charges)
        if (charge->cost & EAGER &&
            (!typical[charge->thread] || charge->value > typical[charge->thread]->value))
            typical[charge->thread] = charge;
    const char *names[MOST_POOLS] = { 0 };
    size_t counts[MOST_POOLS] = { 0 };
    vec_for_each (thread, threads) {
        const char *name = pool_of_stack(inquiry->profile, charge_stack(inquiry, typical[*thread]));
        size_t i = 0;
        while (i + 1 < MOST_POOLS && names[i] && !text_equal(names[i], name))
            i++;
        names[i] = name;
        counts[i]++;
    }
    if (!names[1] && text_equal(names[0], "others"))
        return;
    for (size_t i = 0; i < MOST_POOLS && names[i]; i++)
        buffer_printf(out, "%s%s %zu", i ? ", " : " (", names[i], counts[i]);
    buffer_add_text(out, ")");
}

static void apply(struct inquiry *inquiry)
{
    size_t cpus = (size_t)MIN(profile_tally(inquiry->profile, TALLY_CPUS), INT32_MAX);
    CLEANUP(crowd_deinit) struct crowd crowd = find_crowd(inquiry, cpus);
    int64_t total_ns = inquiry->cpu.total;
    bool wastes = stands_out(crowd.wasted_ns, total_ns, LEAST_WASTED_PERCENT);
    // Threads that wait for a lock or a stage take turns, and only seem to be many.
    bool is_packed = stands_out(crowd.packed_ns, total_ns, LEAST_CROWDED_PERCENT) &&
                     !concluded(inquiry, "lock-contention") &&
                     !concluded(inquiry, "bottleneck-stage");
    if (!(wastes || is_packed) || !stands_out(crowd.cpu_ns, total_ns, LEAST_CROWDED_PERCENT))
        return;
    AUTO_VEC buffer text = { 0 };
    describe_pools(inquiry, &crowd.threads, &text);
    buffer_printf(&text, " compete for %zu CPU%s", cpus, cpus == 1 ? "" : "s");
    if (wastes)
        buffer_printf(&text, ", and spend %s spinning for each other", TIME_TEXT(crowd.wasted_ns));
    else
        buffer_add_text(&text, ". They waste little on spinning, but the extra ones gain nothing");
    conclude(inquiry,
             (struct verdict){ .place = costliest_place(inquiry, crowd.by_place),
                               .value = MAX(crowd.wasted_ns, total_ns / 100),
                               .total = total_ns,
                               .advice = "Run no more threads than CPUs, over all pools and "
                                         "processes: see OMP_NUM_THREADS and OPENBLAS_NUM_THREADS.",
                               .evidence = { EVIDENCE_TIME_RANGE, METRIC_CPU, LABEL_THREAD,
                                             crowd.period.from_ns, crowd.period.to_ns } },
             "%zu busy threads%s.", crowd.threads.len, buffer_text(&text));
}

const struct rule oversubscription_rule = { "oversubscription", NEEDS_CPU_COUNT, apply };
