#include "features/counters.h"

#include "os/clock.h"
#include "record/builder.h"
#include "record/post.h"
#include "runtimes/runtimes.h"

#include <inttypes.h>
#include <math.h>

#define READING_INTERVAL_NS (250 * NS_PER_MS)
// A counter that takes turns loses at least one in nine. Less is a difference between two clocks.
#define UNSHARED 0.95

enum {
    READING_COST_SHARE = 100, // readings take at most one part in so many of the time
    FEW_SAMPLES = 100,
    AMPLE_SAMPLES = 1000,
};

static const struct finding_kind took_turns = {
    "events-took-turns", SEVERITY_WARNING,
    "More events wanted the CPU's counters than it has, so they took turns. Their values are "
    "scaled "
    "up, and are estimates. Record fewer events at once."
};
static const struct finding_kind scaled = { FINDING_EVENT_SCALED, SEVERITY_NOTE,
                                            "{subject} was counted for {0/1%%} of the time." };
static const struct finding_kind never_counted = {
    "event-not-counted", SEVERITY_WARNING,
    "{subject} was never counted, since something else holds the CPU's counters: another profiler, "
    "or kernel.nmi_watchdog."
};
static const struct finding_kind lacked = {
    FINDING_EVENT_ON_SOME_CORES, SEVERITY_WARNING,
    "{subject} is not counted on the cores of {detail}, which lack it. Keep the program off them "
    "with taskset."
};
static const struct finding_kind throttled = {
    FINDING_EVENT_THROTTLED, SEVERITY_WARNING,
    "The kernel stopped {subject} {0} {0|time|times} for sampling too often, so it reads too low "
    "where it is busiest. Give it a longer period, as in --event {detail}."
};
static const struct finding_kind few_samples = {
    "event-few-samples", SEVERITY_NOTE,
    "{subject} has {0} {0|sample|samples}; --event {detail} would take more."
};
static const struct finding_kind skidded = {
    "event-skidded", SEVERITY_NOTE,
    "{0/1%} of the samples of {subject} are a few instructions late, since the stack of the event "
    "itself was gone."
};

struct unscaled_sample {
    uint32_t sample;
    int64_t amount, time_ns;
};

// The builder's.
struct counter_books {
    uint32_t metric;
    char *samples_key, *sampled_key; // of its tallies
    int64_t samples, skidded;
    int64_t sampled; // the samples' sum, before scaling
    VEC(struct unscaled_sample) unscaled;
    struct counter_total total;  // as last read
    struct counter_total scaled; // as when `unscaled` was last empty
    bool is_scaled;
};

struct counters_feature {
    struct feature feature;
    struct counters *counters;
    bool any_hardware;

    // The tracker's.
    int64_t next_reading_ns;
    bool was_paused; // the builder reads it once the tracker is done
    struct trace trial;

    struct counter_books books[MAX_COUNTERS];
};

struct posted_sample {
    uint32_t counter;
    int64_t amount;
    bool has_stack, in_kernel, skidded;
};

static void add_sampled(struct counter_books *books, struct profile *profile,
                        struct unscaled_sample sample)
{
    profile_add_timed(profile, sample.sample, books->metric, sample.amount, sample.time_ns, 0);
    profile_add_tally(profile, books->sampled_key, sample.amount);
}

static void apply_sample(struct builder *builder, const struct note *note)
{
    struct counters_feature *feature = note->context;
    const struct posted_sample *posted = note_payload(note);
    struct counter_books *books = &feature->books[posted->counter];
    struct profile *profile = builder->profile;
    uint32_t stack = posted->has_stack ? builder_stack(builder, note) : 0;
    struct owner owner = note->owner;
    categorizer_label(builder->categorizer, stack, &owner.labels);
    str_id category = posted->in_kernel ? profile_string(profile, CATEGORY_KERNEL)
                                        : categorizer_category(builder->categorizer, stack);
    if (posted->in_kernel)
        stack = builder_stack_with(builder, stack, FRAME_KERNEL);
    struct unscaled_sample sample = { profile_sample(profile, stack,
                                                     builder_labels(builder, &owner, category)),
                                      posted->amount, builder_time(builder, note->time_ns) };
    add_sampled(books, profile, sample);
    profile_add_tally(profile, books->samples_key, 1);
    books->samples++;
    books->skidded += posted->skidded;
    books->sampled += posted->amount;
    if (feature->counters->items[posted->counter].is_hardware)
        vec_push(&books->unscaled, sample);
}

static bool walks_through(struct counters_feature *feature, struct thread *thread,
                          const struct counter_event *sample, uint64_t pc)
{
    struct registers registers = sample->snapshot.registers;
    registers.value[REGISTER_PC] = pc;
    struct stack_view copy = { .start = registers.value[REGISTER_SP],
                               .bytes = { snapshot_stack(&sample->snapshot),
                                          sample->snapshot.stack_size } };
    walk_stack(address_space_at(&thread->process->space, sample->event.time_ns), &registers, &copy,
               &feature->trial);
    return feature->trial.end != WALK_BROKEN;
}

// A precise sample has the address of the event, but the stack is copied at the interrupt, some
// instructions later. Intel's CPUs before Ice Lake give the other registers of that later moment
// too. So across a call or a return, only the interrupt's address may go with them.
static bool has_skidded(struct counters_feature *feature, struct thread *thread,
                        const struct counter_event *sample)
{
    uint64_t pc = sample->snapshot.registers.value[REGISTER_PC];
    return sample->interrupted_pc && sample->interrupted_pc != pc &&
           !walks_through(feature, thread, sample, pc) &&
           walks_through(feature, thread, sample, sample->interrupted_pc);
}

static void take_sample(struct counters_feature *feature, struct tracker *tracker,
                        struct thread *thread, const struct counter_event *sample)
{
    const struct counter *counter = &feature->counters->items[sample->counter];
    AUTO_FREE struct snapshot *late = NULL;
    if (has_skidded(feature, thread, sample)) {
        late = xmemdup(&sample->snapshot, sizeof *late + sample->snapshot.stack_size);
        late->registers.value[REGISTER_PC] = sample->interrupted_pc;
    }
    const struct trace *trace =
        tracker_unwind(tracker, thread, late ?: &sample->snapshot, sample->event.time_ns);
    // During an exec or an exit, the kernel has no user stack to show.
    bool has_stack = !sample->in_kernel || trace->end == WALK_WHOLE || trace->frames.len > 1;
    // A switch or a fault is the kernel's work by nature, and belongs to the code that caused it.
    // So does an event of user code whose sample has skidded into the kernel.
    bool is_work = (counter->is_hardware || counter->is_time) && feature->counters->with_kernel;
    struct posted_sample posted = { sample->counter, sample->amount, has_stack,
                                    sample->in_kernel && (is_work || !has_stack), late != NULL };
    post_note(tracker,
              (struct note){ .apply = apply_sample,
                             .context = feature,
                             .owner = thread_owner(thread),
                             .time_ns = sample->event.time_ns },
              has_stack ? trace : NULL, &posted, sizeof posted);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (thread && event->kind == EVENT_COUNTER_SAMPLE && !tracker->paused)
        take_sample((struct counters_feature *)feature, tracker, thread,
                    (const struct counter_event *)event);
}

// By how much a count must be multiplied, for a counter that ran for only a part of the time.
static double scale_of(int64_t wanted_ns, int64_t running_ns)
{
    bool is_shared = running_ns > 0 && (double)running_ns < UNSHARED * (double)wanted_ns;
    return is_shared ? (double)wanted_ns / (double)running_ns : 1;
}

// A stretch in which the counter did not run, or took no sample, is joined to the next.
static void scale_samples(struct counter_books *books, struct profile *profile)
{
    int64_t running_ns = books->total.running_ns - books->scaled.running_ns;
    if (running_ns <= 0 || !books->unscaled.len)
        return;
    double scale = scale_of(books->total.wanted_ns - books->scaled.wanted_ns, running_ns);
    books->is_scaled |= scale > 1;
    for (size_t i = 0; scale > 1 && i < books->unscaled.len; i++) {
        struct unscaled_sample more = books->unscaled.items[i];
        more.amount = llround((double)more.amount * (scale - 1));
        add_sampled(books, profile, more);
    }
    books->unscaled.len = 0;
    books->scaled = books->total;
}

static void apply_reading(struct builder *builder, const struct note *note)
{
    struct counters_feature *feature = note->context;
    const struct counter_total *totals = note_payload(note);
    for (size_t i = 0; i < feature->counters->count; i++) {
        feature->books[i].total = totals[i];
        scale_samples(&feature->books[i], builder->profile);
    }
}

static void read_totals(struct feature *base, struct tracker *tracker, int64_t time_ns)
{
    struct counters_feature *feature = (struct counters_feature *)base;
    struct counter_total totals[MAX_COUNTERS] = { 0 };
    int64_t began_ns = target_now_ns(tracker->target);
    feature->counters->read(feature->counters, totals);
    int64_t cost_ns = target_now_ns(tracker->target) - began_ns;
    feature->next_reading_ns = time_ns + MAX(READING_INTERVAL_NS, READING_COST_SHARE * cost_ns);
    feature->was_paused |= tracker->paused;
    post_note(tracker, (struct note){ .apply = apply_reading, .context = feature }, NULL, totals,
              sizeof totals);
}

static void tick(struct feature *base, struct tracker *tracker, int64_t time_ns)
{
    struct counters_feature *feature = (struct counters_feature *)base;
    if (feature->any_hardware && time_ns >= feature->next_reading_ns)
        read_totals(base, tracker, time_ns);
}

static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)tracker, (void)time_ns;
    ((struct counters_feature *)feature)->was_paused = true;
}

static void prepare(struct feature *base, struct builder *builder)
{
    struct counters_feature *feature = (struct counters_feature *)base;
    const struct counters *counters = feature->counters;
    struct profile *profile = builder->profile;
    AUTO_VEC buffer precisions = { 0 };
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        struct counter_books *books = &feature->books[i];
        books->metric = profile_add_metric(profile, counter->name,
                                           counter->is_time ? UNIT_NANOSECONDS : UNIT_COUNT);
        books->samples_key = xasprintf(TALLY_EVENT_SAMPLES_PREFIX "%s", counter->name);
        books->sampled_key = xasprintf(TALLY_EVENT_SAMPLED_PREFIX "%s", counter->name);
        profile_add_tally(profile, books->samples_key, 0);
        if (counter->is_hardware)
            buffer_printf(&precisions, "%s%s %d", precisions.len ? ", " : "", counter->name,
                          counter->precision);
        if (counter->lacked_by)
            profile_add_finding(
                profile, (struct finding){ &lacked, counter->name, counter->lacked_by, { 0 } });
    }
    profile_set_fact(profile, FACT_EVENTS_IN,
                     counters->with_kernel ? "user and kernel code" : "user code");
    if (precisions.len)
        profile_set_fact(profile, FACT_EVENT_PRECISION, buffer_text(&precisions));
}

static void book_rest(const struct counter_books *books, struct builder *builder)
{
    struct profile *profile = builder->profile;
    const struct counter_total *total = &books->total;
    double scale = scale_of(total->wanted_ns, total->running_ns);
    int64_t rest = llround((double)(total->count - books->sampled) * scale);
    if (rest <= 0 || total->may_repeat || !profile->attached.processes.len)
        return;
    struct label category = { .key = profile_string(profile, LABEL_CATEGORY),
                              .text = profile_string(profile, CATEGORY_UNKNOWN) };
    uint32_t sample = profile_sample(
        profile, builder_stack_with(builder, 0, FRAME_UNSAMPLED),
        profile_label_set_with(profile, profile->attached.processes.items[0].label_set, category));
    profile_add_timed(profile, sample, books->metric, rest, 0, profile->duration_ns);
}

static void advise_period(struct profile *profile, const struct finding_kind *kind,
                          const struct counter *counter, int64_t amount, int64_t period)
{
    AUTO_FREE char *option = xasprintf("%s:period=%" PRId64, counter->name, period);
    profile_add_finding(profile, (struct finding){ kind, counter->name, option, { amount } });
}

static void review(const struct counter *counter, const struct counter_books *books,
                   struct profile *profile, bool final)
{
    const struct counter_total *total = &books->total;
    if (books->is_scaled || scale_of(total->wanted_ns, total->running_ns) > 1) {
        profile_add_finding(profile, (struct finding){ .kind = &took_turns });
        profile_add_finding(
            profile, (struct finding){
                         &scaled, counter->name, NULL, { total->running_ns, total->wanted_ns } });
    }
    if (total->throttles)
        advise_period(profile, &throttled, counter, total->throttles, 10 * counter->period);
    if (!final)
        return;
    if (total->wanted_ns && !total->running_ns)
        profile_add_finding(profile,
                            (struct finding){ .kind = &never_counted, .subject = counter->name });
    if (books->skidded * 100 > books->samples)
        profile_add_finding(
            profile,
            (struct finding){ &skidded, counter->name, NULL, { books->skidded, books->samples } });
    int64_t shorter = MAX(total->count / AMPLE_SAMPLES, counter_shortest_period(counter));
    // A clock also counts in the kernel, where it may take no samples.
    if (!counter->is_time && books->samples < FEW_SAMPLES && total->count > shorter &&
        2 * shorter <= counter->period)
        advise_period(profile, &few_samples, counter, books->samples, shorter);
}

static void checkpoint(struct feature *base, struct builder *builder, bool final)
{
    struct counters_feature *feature = (struct counters_feature *)base;
    for (size_t i = 0; i < feature->counters->count; i++) {
        review(&feature->counters->items[i], &feature->books[i], builder->profile, final);
        // A counter runs on for the first moments of a pause.
        if (final && !feature->was_paused)
            book_rest(&feature->books[i], builder);
    }
}

static void destroy(struct feature *base)
{
    struct counters_feature *feature = (struct counters_feature *)base;
    for (size_t i = 0; i < MAX_COUNTERS; i++) {
        free(feature->books[i].samples_key);
        free(feature->books[i].sampled_key);
        vec_free(&feature->books[i].unscaled);
    }
    vec_free(&feature->trial.frames);
    free(feature);
}

struct feature *counters_feature_create(struct counters *counters)
{
    struct counters_feature *feature = xcalloc(1, sizeof *feature);
    feature->feature = (struct feature){ .prepare = prepare,
                                         .event = on_event,
                                         .pause_changing = pause_changing,
                                         .tick = tick,
                                         .finishing = read_totals,
                                         .checkpoint = checkpoint,
                                         .destroy = destroy };
    feature->counters = counters;
    for (size_t i = 0; i < counters->count; i++)
        feature->any_hardware |= counters->items[i].is_hardware;
    return &feature->feature;
}
