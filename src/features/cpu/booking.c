#include "features/cpu/booking.h"

#include "base/text.h"
#include "os/clock.h"
#include "profile/finding.h"
#include "record/builder.h"
#include "record/post.h"
#include "runtimes/runtimes.h"

struct posted_booking {
    int64_t samples, cpu_ns;
    const char *leaf;
    bool has_stack, is_estimate, is_weighted;
};

static const struct finding_kind rate_lowered = {
    "rate-lowered", SEVERITY_WARNING,
    "The rate was lowered for {0/1%} of the CPU time, since more threads ran than the recorder "
    "could keep up with. Those samples weigh more, so totals hold, but small costs are less exact "
    "and more of a short thread shows as " FRAME_UNSAMPLED "."
};

// The sched_yield of a thread that polls is part of its wait, though the kernel runs it.
static bool is_polling(const struct profile *profile, str_id category)
{
    const char *name = profile_text(profile, category);
    return text_equal(name, CATEGORY_COMMUNICATION) || text_equal(name, CATEGORY_SPIN);
}

static str_id stack_category(struct cpu_books *books, struct builder *builder, uint32_t tid,
                             uint32_t stack, const struct posted_booking *booking)
{
    str_id category = categorizer_category(builder->categorizer, stack);
    if (is_polling(builder->profile, category)) {
        uint64_t *recent = u64_map_slot(&books->polling, tid);
        *recent = *recent << 32 | category;
        return category;
    }
    u64_map_remove(&books->polling, tid);
    return booking->leaf ? profile_string(builder->profile, CATEGORY_KERNEL) : category;
}

static str_id stackless_category(const struct cpu_books *books, struct profile *profile,
                                 uint32_t tid, const struct posted_booking *booking)
{
    enum {
        LONGEST_CALL_TICKS = 32
    };
    if (!text_equal(booking->leaf, FRAME_KERNEL))
        return profile_string(profile, CATEGORY_UNKNOWN);
    const uint64_t *recent = u64_map_find(&books->polling, tid);
    bool continues =
        recent && *recent >> 32 == (uint32_t)*recent && booking->samples <= LONGEST_CALL_TICKS;
    return continues ? (str_id)*recent : profile_string(profile, CATEGORY_KERNEL);
}

static void add_amounts(const struct cpu_books *books, struct builder *builder, uint32_t sample,
                        const struct note *note)
{
    const struct posted_booking *booking = note_payload(note);
    struct profile *profile = builder->profile;
    // A sample is an instant. An estimate covers the time that led up to it.
    int64_t duration_ns = booking->is_estimate ? booking->cpu_ns : 0;
    int64_t start_ns = builder_time(builder, note->time_ns) - duration_ns;
    if (start_ns < 0 && duration_ns) { // It is the time of several threads.
        duration_ns = MAX(duration_ns + start_ns, 0);
        start_ns = 0;
    }
    if (booking->samples)
        profile_add_timed(profile, sample, books->samples_metric, booking->samples, start_ns,
                          duration_ns);
    profile_add_timed(profile, sample, books->cpu_metric, booking->cpu_ns, start_ns, duration_ns);
    if (books->as_wall_too)
        builder_add_wall(
            builder, books->wall_metric,
            (struct wall_time){ &note->owner, sample, booking->cpu_ns, start_ns, duration_ns });
}

static void apply_booking(struct builder *builder, const struct note *note)
{
    struct cpu_books *books = note->context;
    const struct posted_booking *booking = note_payload(note);
    struct profile *profile = builder->profile;
    uint32_t stack = booking->has_stack ? builder_stack(builder, note) : 0;
    str_id category = booking->has_stack
                          ? stack_category(books, builder, note->owner.tid, stack, booking)
                          : stackless_category(books, profile, note->owner.tid, booking);
    struct owner owner = note->owner;
    if (booking->has_stack && booking->leaf)
        categorizer_label(builder->categorizer, stack, &owner.labels);
    else if (booking->has_stack)
        owner = builder_running_owner(builder, note, stack);
    if (booking->is_estimate)
        profile_add_tally(profile, TALLY_ESTIMATED, booking->samples);
    if (booking->is_estimate && booking->has_stack)
        profile_add_tally(profile, TALLY_APPORTIONED, booking->samples);
    books->ticks += booking->samples;
    if (booking->is_weighted)
        books->weighted_ticks += booking->samples;
    if (booking->is_weighted && !booking->is_estimate)
        profile_add_tally(profile, TALLY_SKIPPED, booking->samples - 1);
    if (booking->leaf && text_equal(booking->leaf, FRAME_LOST))
        books->lost_ticks += booking->samples;
    if (booking->leaf)
        stack = builder_stack_with(builder, stack, booking->leaf);
    add_amounts(books, builder,
                profile_sample(profile, stack, builder_labels(builder, &owner, category)), note);
}

void cpu_books_post(struct cpu_books *books, struct tracker *tracker, struct cpu_booking booking)
{
    struct posted_booking posted = {
        booking.samples,       booking.cpu_ns,      booking.leaf,
        booking.trace != NULL, booking.is_estimate, booking.is_weighted
    };
    post_note(tracker,
              (struct note){ .apply = apply_booking,
                             .context = books,
                             .owner = booking.owner,
                             .time_ns = booking.time_ns },
              booking.trace, &posted, sizeof posted);
}

static void post_estimate(struct cpu_books *books, struct tracker *tracker,
                          struct cpu_booking booking)
{
    booking.samples = (booking.cpu_ns + books->period_ns / 2) / books->period_ns;
    booking.is_estimate = true;
    if (booking.cpu_ns > 0)
        cpu_books_post(books, tracker, booking);
}

void cpu_books_post_estimate(struct cpu_books *books, struct tracker *tracker, struct owner owner,
                             int64_t time_ns, const char *frame, int64_t cpu_ns)
{
    post_estimate(books, tracker,
                  (struct cpu_booking){
                      .owner = owner, .time_ns = time_ns, .leaf = frame, .cpu_ns = cpu_ns });
}

void cpu_books_post_rest(struct cpu_books *books, struct tracker *tracker, struct owner owner,
                         int64_t time_ns, int64_t cpu_ns, bool at_lowered_rate)
{
    post_estimate(books, tracker,
                  (struct cpu_booking){ .owner = owner,
                                        .time_ns = time_ns,
                                        .leaf = FRAME_UNSAMPLED,
                                        .cpu_ns = cpu_ns,
                                        .is_weighted = at_lowered_rate });
}

static void apply_steal_time(struct builder *builder, const struct note *note)
{
    const struct cpu_books *books = note->context;
    int64_t stolen_ns = *(const int64_t *)note_payload(note);
    uint32_t labels =
        builder_labels(builder, &note->owner, profile_string(builder->profile, CATEGORY_WAIT_CPU));
    uint32_t sample =
        profile_sample(builder->profile, builder_stack_with(builder, 0, FRAME_STOLEN), labels);
    builder_add_wall(builder, books->wall_metric,
                     (struct wall_time){ &note->owner, sample, stolen_ns,
                                         builder_time(builder, note->time_ns) - stolen_ns,
                                         stolen_ns });
}

void cpu_books_post_steal_time(struct cpu_books *books, struct tracker *tracker, struct owner owner,
                               int64_t time_ns, int64_t stolen_ns)
{
    if (books->as_wall_too)
        post_note(
            tracker,
            (struct note){
                .apply = apply_steal_time, .context = books, .owner = owner, .time_ns = time_ns },
            NULL, &stolen_ns, sizeof stolen_ns);
}

static void apply_thread_end(struct builder *builder, const struct note *note)
{
    (void)builder;
    u64_map_remove(&((struct cpu_books *)note->context)->polling, note->owner.tid);
}

void cpu_books_post_thread_end(struct cpu_books *books, struct tracker *tracker, struct owner owner)
{
    post_note(tracker, (struct note){ .apply = apply_thread_end, .context = books, .owner = owner },
              NULL, NULL, 0);
}

void cpu_books_prepare(struct cpu_books *books, struct builder *builder)
{
    struct profile *profile = builder->profile;
    books->samples_metric = profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    books->cpu_metric = profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    if (books->as_wall_too)
        books->wall_metric = profile_add_metric(profile, METRIC_WALL, UNIT_NANOSECONDS);
    profile->period_type = profile->metrics.items[books->cpu_metric];
    profile->period = books->period_ns;
    profile->default_metric =
        profile->metrics.items[books->as_wall_too ? books->wall_metric : books->cpu_metric].name;
}

// An engine stops following a process before the kernel frees its memory, which is several percent
// of a short one. This books what the whole tree used beyond the profile's total. If the engine
// does not see every process, that may also hold short programs which it missed.
static void book_exits(const struct cpu_books *books, struct builder *builder)
{
    struct profile *profile = builder->profile;
    uint32_t metric = books->cpu_metric;
    int64_t tree_cpu_ns = builder->tree_cpu_ns;
    int64_t rest_ns = tree_cpu_ns;
    for (uint32_t i = 0; i < profile->samples.len; i++)
        rest_ns -= profile_values(profile, i)[metric];
    bool saw_all = books->sees_every_process && !profile_tally(profile, TALLY_LOST);
    // Less than this is within the error of the estimate.
    if (books->was_paused || !profile->attached.processes.len ||
        rest_ns < MAX(tree_cpu_ns / 100, 10 * (saw_all ? profile->period : NS_PER_MS)))
        return;
    uint32_t stack = builder_stack_with(builder, builder_stack_with(builder, 0, FRAME_EXITS),
                                        saw_all ? FRAME_KERNEL : FRAME_UNSAMPLED);
    struct label category = { .key = profile_string(profile, LABEL_CATEGORY) };
    category.text = profile_string(profile, saw_all ? CATEGORY_KERNEL : CATEGORY_UNKNOWN);
    uint32_t sample = profile_sample(
        profile, stack,
        profile_label_set_with(profile, profile->attached.processes.items[0].label_set, category));
    profile_add_timed(profile, sample, metric, rest_ns, 0, profile->duration_ns);
}

// The kernel never counts the samples that were lost after a ring's last record, and counts the
// others only with the next record. The tally is the larger of its count and the ticks missed.
static void count_missed_losses(struct cpu_books *books, struct profile *profile)
{
    int64_t reported = profile_tally(profile, TALLY_LOST) - books->unreported_losses;
    int64_t unreported = MAX(books->lost_ticks - reported, 0);
    if (unreported != books->unreported_losses)
        profile_add_tally(profile, TALLY_LOST, unreported - books->unreported_losses);
    books->unreported_losses = unreported;
}

void cpu_books_checkpoint(struct cpu_books *books, struct builder *builder, bool final)
{
    count_missed_losses(books, builder->profile);
    if (books->weighted_ticks)
        profile_add_finding(builder->profile,
                            (struct finding){ .kind = &rate_lowered,
                                              .amounts = { books->weighted_ticks, books->ticks } });
    if (final && builder->tree_cpu_ns)
        book_exits(books, builder);
}

void cpu_books_deinit(struct cpu_books *books)
{
    u64_map_deinit(&books->polling);
}
