#include "features/cpu/cpu.h"

#include "base/text.h"
#include "os/clock.h"
#include "record/builder.h"
#include "record/post.h"
#include "runtimes/runtimes.h"

struct cpu_feature {
    struct feature feature;
    int64_t period_ns;
    bool sees_every_process, as_wall_too;

    // The tracker's.
    uint64_t sample_losses, switch_losses;
    int64_t sample_gap_end_ns, switch_gap_end_ns;
    int64_t overdrawn_ns; // sampled beyond their own time by threads that have ended
    bool was_paused;      // the builder reads it once the tracker is done

    // The builder's.
    uint32_t samples_metric, cpu_metric, wall_metric;
    int64_t lost_ticks, unreported_losses;
    // By the tid of a living thread: the categories of its last two samples, if not user.
    struct u64_map phases;
};

struct cpu_account {
    int64_t running_since_ns; // 0 while off the CPU
    int64_t unexplained_ns;   // time on a CPU, less all that was booked
    int64_t on_cpu_ns;        // by its switches, less the steal time that was found
    int64_t steal_checked_ns;
    uint64_t cpus; // those that it ran on, modulo 64
    uint64_t sample_losses, switch_losses;
};

struct booking {
    int64_t samples, cpu_ns;
    const char *leaf; // a synthetic frame, or NULL
    bool has_stack;
};

static str_id sample_category(struct cpu_feature *cpu, struct builder *builder, uint32_t tid,
                              uint32_t stack)
{
    str_id category = categorizer_category(builder->categorizer, stack);
    const char *name = profile_text(builder->profile, category);
    if (text_equal(name, CATEGORY_COMMUNICATION) || text_equal(name, CATEGORY_SPIN) ||
        text_equal(name, CATEGORY_COMPILE) || text_equal(name, CATEGORY_GC)) {
        uint64_t *recent = u64_map_slot(&cpu->phases, tid);
        *recent = *recent << 32 | category;
    } else {
        u64_map_remove(&cpu->phases, tid);
    }
    return category;
}

// The page faults of a compiler or a collector, and the sched_yield of a thread that polls, are
// part of those activities.
static str_id estimate_category(const struct cpu_feature *cpu, struct profile *profile,
                                uint32_t tid, const struct booking *booking)
{
    enum {
        LONGEST_CALL_TICKS = 32
    };
    if (!text_equal(booking->leaf, FRAME_KERNEL))
        return profile_string(profile, CATEGORY_UNKNOWN);
    const uint64_t *recent = u64_map_find(&cpu->phases, tid);
    bool continues =
        recent && *recent >> 32 == (uint32_t)*recent && booking->samples <= LONGEST_CALL_TICKS;
    return continues ? (str_id)*recent : profile_string(profile, CATEGORY_KERNEL);
}

static void apply_booking(struct builder *builder, const struct note *note)
{
    struct cpu_feature *cpu = note->context;
    const struct booking *booking = note_payload(note);
    struct profile *profile = builder->profile;
    uint32_t stack = booking->has_stack ? builder_stack(builder, note) : 0;
    str_id category = booking->has_stack
                          ? sample_category(cpu, builder, note->owner.tid, stack)
                          : estimate_category(cpu, profile, note->owner.tid, booking);
    struct owner owner =
        booking->has_stack ? builder_running_owner(builder, note, stack) : note->owner;
    if (!booking->has_stack)
        profile_add_tally(profile, TALLY_ESTIMATED, booking->samples);
    if (booking->leaf && text_equal(booking->leaf, FRAME_LOST))
        cpu->lost_ticks += booking->samples;
    if (booking->leaf)
        stack = builder_stack_with(builder, stack, booking->leaf);
    uint32_t sample = profile_sample(profile, stack, builder_labels(builder, &owner, category));
    // A sample is an instant. An estimate covers the time that led up to it.
    int64_t duration_ns = booking->has_stack ? 0 : booking->cpu_ns;
    int64_t start_ns = builder_time(builder, note->time_ns) - duration_ns;
    if (start_ns < 0 && duration_ns) { // It is the time of several threads.
        duration_ns = MAX(duration_ns + start_ns, 0);
        start_ns = 0;
    }
    if (booking->samples)
        profile_add_timed(profile, sample, cpu->samples_metric, booking->samples, start_ns,
                          duration_ns);
    profile_add_timed(profile, sample, cpu->cpu_metric, booking->cpu_ns, start_ns, duration_ns);
    if (cpu->as_wall_too)
        profile_add_timed(profile, sample, cpu->wall_metric, booking->cpu_ns, start_ns,
                          duration_ns);
}

static struct cpu_account *account_of(struct cpu_feature *cpu, struct thread *thread)
{
    return thread_state(thread, &cpu->feature, sizeof(struct cpu_account));
}

static void book(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                 int64_t time_ns, const struct trace *trace, struct booking booking)
{
    booking.has_stack = trace != NULL;
    account_of(cpu, thread)->unexplained_ns -= booking.cpu_ns;
    post_note(tracker,
              (struct note){ .apply = apply_booking,
                             .context = cpu,
                             .owner = thread_owner(thread),
                             .time_ns = time_ns },
              trace, &booking, sizeof booking);
}

static void book_estimate(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                          int64_t time_ns, const char *frame, int64_t cpu_ns)
{
    if (cpu_ns > 0)
        book(cpu, tracker, thread, time_ns, NULL,
             (struct booking){ .samples = (cpu_ns + cpu->period_ns / 2) / cpu->period_ns,
                               .cpu_ns = cpu_ns,
                               .leaf = frame });
}

static void accrue(const struct cpu_feature *cpu, const struct tracker *tracker,
                   struct cpu_account *account, int64_t time_ns)
{
    // With a switch lost, the thread may have slept for any part of the interval.
    bool believable = account->switch_losses == cpu->switch_losses &&
                      account->running_since_ns >= cpu->switch_gap_end_ns;
    account->switch_losses = cpu->switch_losses;
    if (!account->running_since_ns || time_ns <= account->running_since_ns)
        return;
    if (believable)
        account->on_cpu_ns += time_ns - account->running_since_ns;
    if (believable && !tracker->paused)
        account->unexplained_ns += time_ns - account->running_since_ns;
    account->running_since_ns = time_ns;
}

// Each CPU has its own clock for the thread, and each may be part of the way to its next tick.
static int64_t awaiting_tick_ns(const struct cpu_feature *cpu, const struct cpu_account *account)
{
    return cpu->period_ns * __builtin_popcountll(account->cpus | !account->cpus);
}

static void apply_steal_time(struct builder *builder, const struct note *note)
{
    const struct cpu_feature *cpu = note->context;
    int64_t stolen_ns = *(const int64_t *)note_payload(note);
    uint32_t labels =
        builder_labels(builder, &note->owner, profile_string(builder->profile, CATEGORY_WAIT_CPU));
    uint32_t sample =
        profile_sample(builder->profile, builder_stack_with(builder, 0, FRAME_STOLEN), labels);
    profile_add_timed(builder->profile, sample, cpu->wall_metric, stolen_ns,
                      builder_time(builder, note->time_ns) - stolen_ns, stolen_ns);
}

// Ticks are also missed in steal time, when a virtual machine's host has taken the CPU away. The
// scheduler's own total leaves that time out. Returns how many of the missed ticks it explains.
static int64_t discount_steal_time(struct cpu_feature *cpu, struct tracker *tracker,
                                   struct thread *thread, int64_t time_ns, int64_t missed)
{
    const int64_t interval_ns = 20 * NS_PER_MS, longest_lag_ns = 10 * NS_PER_MS;
    struct cpu_account *account = account_of(cpu, thread);
    if (missed <= 0 || account->on_cpu_ns < interval_ns ||
        time_ns - account->steal_checked_ns < interval_ns)
        return 0;
    account->steal_checked_ns = time_ns;
    int64_t ran_ns = tracker->target->thread_cpu_ns(tracker->target, thread->tid);
    int64_t stolen = MIN((account->on_cpu_ns - ran_ns - longest_lag_ns) / cpu->period_ns, missed);
    if (!ran_ns || stolen <= 0)
        return 0;
    int64_t stolen_ns = stolen * cpu->period_ns;
    account->on_cpu_ns -= stolen_ns;
    account->unexplained_ns -= stolen_ns;
    if (cpu->as_wall_too)
        post_note(tracker,
                  (struct note){ .apply = apply_steal_time,
                                 .context = cpu,
                                 .owner = thread_owner(thread),
                                 .time_ns = time_ns },
                  NULL, &stolen_ns, sizeof stolen_ns);
    return stolen;
}

static void book_missed_ticks(struct cpu_feature *cpu, struct tracker *tracker,
                              struct thread *thread, int64_t time_ns)
{
    struct cpu_account *account = account_of(cpu, thread);
    int64_t missed =
        (account->unexplained_ns - awaiting_tick_ns(cpu, account) + cpu->period_ns / 2) /
        cpu->period_ns;
    missed -= discount_steal_time(cpu, tracker, thread, time_ns, missed);
    bool lost = account->sample_losses != cpu->sample_losses || time_ns < cpu->sample_gap_end_ns;
    account->sample_losses = cpu->sample_losses;
    book_estimate(cpu, tracker, thread, time_ns, lost ? FRAME_LOST : FRAME_KERNEL,
                  missed * cpu->period_ns);
}

static void take_sample(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                        const struct sample_event *sample)
{
    const struct trace *trace = tracker_unwind_sample(tracker, thread, sample);
    // During an exec or an exit, the kernel has no user stack to show.
    if (sample->in_kernel && trace->end != WALK_WHOLE && trace->frames.len <= 1)
        trace = NULL;
    book(cpu, tracker, thread, sample->event.time_ns, trace,
         (struct booking){ .samples = 1,
                           .cpu_ns = sample->cpu_ns,
                           .leaf = sample->in_kernel ? FRAME_KERNEL : NULL });
}

static void book_late_start(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                            const struct late_start_event *late)
{
    account_of(cpu, thread)->unexplained_ns += late->cpu_ns;
    book_estimate(cpu, tracker, thread, late->event.time_ns, FRAME_UNSAMPLED, late->cpu_ns);
}

static void on_switch(struct cpu_feature *cpu, struct cpu_account *account,
                      const struct switch_event *change)
{
    account->running_since_ns = change->direction == SWITCH_IN ? change->event.time_ns : 0;
    account->cpus |= UINT64_C(1) << change->cpu % 64;
    if (change->direction == SWITCH_IN) {
        account->sample_losses = cpu->sample_losses;
        account->switch_losses = cpu->switch_losses;
    }
}

static void on_loss(struct cpu_feature *cpu, const struct lost_event *lost)
{
    ++*(lost->only_samples ? &cpu->sample_losses : &cpu->switch_losses);
    int64_t *gap_end_ns = lost->only_samples ? &cpu->sample_gap_end_ns : &cpu->switch_gap_end_ns;
    *gap_end_ns = MAX(*gap_end_ns, lost->until_ns);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    if (event->kind == EVENT_LOST)
        on_loss(cpu, (const struct lost_event *)event);
    if (thread && event->kind == EVENT_LATE_START && !tracker->paused)
        book_late_start(cpu, tracker, thread, (const struct late_start_event *)event);
    if (!thread ||
        (event->kind != EVENT_SAMPLE && event->kind != EVENT_SWITCH && event->kind != EVENT_EXEC))
        return;
    struct cpu_account *account = account_of(cpu, thread);
    const struct switch_event *change =
        event->kind == EVENT_SWITCH ? (const struct switch_event *)event : NULL;
    if (!change || change->direction != SWITCH_IN)
        accrue(cpu, tracker, account, event->time_ns);
    if (event->kind == EVENT_SAMPLE && !tracker->paused)
        take_sample(cpu, tracker, thread, (const struct sample_event *)event);
    book_missed_ticks(cpu, tracker, thread, event->time_ns);
    if (change)
        on_switch(cpu, account, change);
    else if (event->kind == EVENT_EXEC && tracker->engine->sees_switches)
        account->running_since_ns = event->time_ns;
}

static void book_up_to(struct feature *feature, struct tracker *tracker, struct thread *thread,
                       int64_t time_ns)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    accrue(cpu, tracker, account_of(cpu, thread), time_ns);
    book_missed_ticks(cpu, tracker, thread, time_ns);
}

static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    ((struct cpu_feature *)feature)->was_paused = true;
    uint64_t tid, thread;
    for (size_t at = 0; u64_map_next(&tracker->threads, &at, &tid, &thread);)
        book_up_to(feature, tracker, (struct thread *)(uintptr_t)thread, time_ns);
}

static void book_rest(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                      int64_t time_ns)
{
    struct cpu_account *account = account_of(cpu, thread);
    accrue(cpu, tracker, account, time_ns);
    book_missed_ticks(cpu, tracker, thread, time_ns);
    // The kernel passes a clock from thread to thread, and across an exec, so one thread's sample
    // may pay for another's time.
    int64_t left_ns = account->unexplained_ns - cpu->overdrawn_ns;
    cpu->overdrawn_ns = MAX(-left_ns, 0);
    book_estimate(cpu, tracker, thread, time_ns, FRAME_UNSAMPLED, left_ns);
}

static void apply_thread_end(struct builder *builder, const struct note *note)
{
    (void)builder;
    u64_map_remove(&((struct cpu_feature *)note->context)->phases, note->owner.tid);
}

static void thread_ended(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    cpu->was_paused |= tracker->paused;
    if (tracker->engine->sees_switches)
        book_rest(cpu, tracker, thread, time_ns);
    post_note(
        tracker,
        (struct note){ .apply = apply_thread_end, .context = cpu, .owner = thread_owner(thread) },
        NULL, NULL, 0);
}

static void prepare(struct feature *feature, struct builder *builder)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    struct profile *profile = builder->profile;
    cpu->samples_metric = profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    cpu->cpu_metric = profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    if (cpu->as_wall_too)
        cpu->wall_metric = profile_add_metric(profile, METRIC_WALL, UNIT_NANOSECONDS);
    profile->period_type = profile->metrics.items[cpu->cpu_metric];
    profile->period = cpu->period_ns;
    profile->default_metric =
        profile->metrics.items[cpu->as_wall_too ? cpu->wall_metric : cpu->cpu_metric].name;
}

// An engine stops following a process before the kernel frees its memory, which is several percent
// of a short one. This books what the whole tree used beyond the profile's total. If the engine
// does not see every process, that may also hold short programs which it missed.
static void book_exits(const struct cpu_feature *cpu, struct builder *builder)
{
    struct profile *profile = builder->profile;
    uint32_t metric = cpu->cpu_metric;
    int64_t tree_cpu_ns = builder->tree_cpu_ns;
    int64_t rest_ns = tree_cpu_ns;
    for (uint32_t i = 0; i < profile->samples.len; i++)
        rest_ns -= profile_values(profile, i)[metric];
    bool saw_all = cpu->sees_every_process && !profile_tally(profile, TALLY_LOST);
    // Less than this is within the error of the estimate.
    if (cpu->was_paused || !profile->attached.processes.len ||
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
static void count_missed_losses(struct cpu_feature *cpu, struct profile *profile)
{
    int64_t reported = profile_tally(profile, TALLY_LOST) - cpu->unreported_losses;
    int64_t unreported = MAX(cpu->lost_ticks - reported, 0);
    if (unreported != cpu->unreported_losses)
        profile_add_tally(profile, TALLY_LOST, unreported - cpu->unreported_losses);
    cpu->unreported_losses = unreported;
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    count_missed_losses(cpu, builder->profile);
    if (final && builder->tree_cpu_ns)
        book_exits(cpu, builder);
}

static void destroy(struct feature *feature)
{
    u64_map_deinit(&((struct cpu_feature *)feature)->phases);
    free(feature);
}

struct feature *cpu_feature_create(const struct engine *engine, bool as_wall_too)
{
    struct cpu_feature *cpu = xcalloc(1, sizeof *cpu);
    cpu->feature = (struct feature){ .prepare = prepare,
                                     .event = on_event,
                                     .region_changing = book_up_to,
                                     .pause_changing = pause_changing,
                                     .thread_ended = thread_ended,
                                     .checkpoint = checkpoint,
                                     .destroy = destroy };
    cpu->period_ns = engine->period_ns;
    cpu->sees_every_process = engine->sees_every_process;
    cpu->as_wall_too = as_wall_too;
    return &cpu->feature;
}

void cpu_book_unsampled(struct feature *feature, struct tracker *tracker, struct owner owner,
                        int64_t time_ns, int64_t cpu_ns)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    struct booking booking = { .samples = (cpu_ns + cpu->period_ns / 2) / cpu->period_ns,
                               .cpu_ns = cpu_ns,
                               .leaf = FRAME_UNSAMPLED };
    if (cpu_ns > 0)
        post_note(tracker,
                  (struct note){
                      .apply = apply_booking, .context = cpu, .owner = owner, .time_ns = time_ns },
                  NULL, &booking, sizeof booking);
}

uint32_t cpu_wall_metric(const struct feature *feature)
{
    return ((const struct cpu_feature *)feature)->wall_metric;
}
