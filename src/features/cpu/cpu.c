#include "features/cpu/cpu.h"

#include "features/cpu/kernel_time.h"
#include "os/clock.h"
#include "record/post.h"

struct cpu_feature {
    struct feature feature;
    struct cpu_books books;
    int64_t period_ns;
    uint32_t periods; // as in the last struct rate_event
    uint64_t sample_losses, switch_losses;
    int64_t sample_gap_end_ns, switch_gap_end_ns;
    int64_t overdrawn_ns; // sampled beyond their own time by threads, ended or in a crowd

    bool places_kernel_time; // from clues, since no sample sees it
    struct kernel_ledgers ledgers;
    VEC(struct thread *) reviewed; // those that run, or have kernel time to place
    size_t next_watched;           // of those
};

struct cpu_account {
    int64_t running_since_ns; // 0 while off the CPU
    int64_t unexplained_ns;   // time on a CPU, less all that was booked
    int64_t on_cpu_ns;        // by its switches
    int64_t stolen_ns, steal_checked_ns;
    int64_t uncounted_ns;  // sampled, less the whole periods that were counted
    uint64_t cpus;         // those that it ran on, modulo 64
    uint32_t most_periods; // of the rates at which it ran
    uint64_t sample_losses, switch_losses;
    bool is_reviewed;
    struct kernel_account kernel;
};

static struct cpu_account *account_of(struct cpu_feature *cpu, struct thread *thread)
{
    return thread_state(thread, &cpu->feature, sizeof(struct cpu_account));
}

static struct kernel_subject subject_of(struct cpu_feature *cpu, struct thread *thread)
{
    struct cpu_account *account = account_of(cpu, thread);
    return (struct kernel_subject){
        thread, &account->kernel,
        process_state(thread->process, &cpu->feature, sizeof(struct call_sites)), account->on_cpu_ns
    };
}

static void book_estimate(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                          int64_t time_ns, const char *frame, int64_t cpu_ns)
{
    account_of(cpu, thread)->unexplained_ns -= MAX(cpu_ns, 0);
    cpu_books_post_estimate(&cpu->books, tracker, thread_owner(thread), time_ns, frame, cpu_ns);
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
    account->most_periods = MAX(account->most_periods, cpu->periods);
    if (believable)
        account->on_cpu_ns += time_ns - account->running_since_ns;
    if (believable && !tracker->paused)
        account->unexplained_ns += time_ns - account->running_since_ns;
    account->running_since_ns = time_ns;
}

// Each CPU has its own clock for the thread, and each may be part of the way to its next tick.
// A lowered rate leaves its clocks that way for good.
static int64_t awaiting_tick_ns(const struct cpu_feature *cpu, const struct cpu_account *account)
{
    return cpu->period_ns * MAX(account->most_periods, 1) *
           __builtin_popcountll(account->cpus | !account->cpus);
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
    int64_t stolen =
        MIN((account->on_cpu_ns - account->stolen_ns - ran_ns - longest_lag_ns) / cpu->period_ns,
            missed);
    if (!ran_ns || stolen <= 0)
        return 0;
    int64_t stolen_ns = stolen * cpu->period_ns;
    account->stolen_ns += stolen_ns;
    account->unexplained_ns -= stolen_ns;
    cpu_books_post_steal_time(&cpu->books, tracker, thread_owner(thread), time_ns, stolen_ns);
    return stolen;
}

// Threads that take turns on a CPU pass its clock on, so one's ticks may fall in another. At a
// lowered rate that would read as much kernel time, unless their surpluses and lacks were pooled.
static void pool_ticks(struct cpu_feature *cpu, struct cpu_account *account)
{
    int64_t lack_ns = MAX(account->unexplained_ns - awaiting_tick_ns(cpu, account), 0);
    int64_t drawn_ns = MIN(MIN(lack_ns, cpu->overdrawn_ns), account->unexplained_ns);
    cpu->overdrawn_ns -= drawn_ns;
    account->unexplained_ns -= drawn_ns;
}

static void book_missed_ticks(struct cpu_feature *cpu, struct tracker *tracker,
                              struct thread *thread, int64_t time_ns)
{
    struct cpu_account *account = account_of(cpu, thread);
    if (cpu->periods > 1)
        pool_ticks(cpu, account);
    int64_t missed =
        (account->unexplained_ns - awaiting_tick_ns(cpu, account) + cpu->period_ns / 2) /
        cpu->period_ns;
    missed -= discount_steal_time(cpu, tracker, thread, time_ns, missed);
    bool lost = account->sample_losses != cpu->sample_losses || time_ns < cpu->sample_gap_end_ns;
    account->sample_losses = cpu->sample_losses;
    if (lost || !cpu->places_kernel_time || missed <= 0)
        return book_estimate(cpu, tracker, thread, time_ns, lost ? FRAME_LOST : FRAME_KERNEL,
                             missed * cpu->period_ns);
    account->unexplained_ns -= missed * cpu->period_ns;
    kernel_ledger_add(
        &cpu->ledgers, &account->kernel.ledger,
        (struct missed_ticks){ thread_owner(thread), time_ns, account->on_cpu_ns, missed });
}

// A tick's own period is a little off the profile's, so now and then one counts twice, or not at
// all. A timer's sample stands for any length of time, and counts once.
static int64_t count_periods(const struct cpu_feature *cpu, const struct engine *engine,
                             struct cpu_account *account, int64_t cpu_ns)
{
    if (!engine->sees_switches)
        return 1;
    account->uncounted_ns += cpu_ns;
    int64_t count = (account->uncounted_ns + cpu->period_ns / 2) / cpu->period_ns;
    account->uncounted_ns -= count * cpu->period_ns;
    return count;
}

static void take_sample(struct cpu_feature *cpu, struct tracker *tracker, struct thread *thread,
                        const struct sample_event *sample)
{
    struct cpu_account *account = account_of(cpu, thread);
    const struct trace *trace = tracker_unwind_sample(tracker, thread, sample);
    struct cpu_booking booking = { .owner = thread_owner(thread),
                                   .time_ns = sample->event.time_ns,
                                   .trace = trace,
                                   .leaf = sample->in_kernel ? FRAME_KERNEL : NULL,
                                   .samples =
                                       count_periods(cpu, tracker->engine, account, sample->cpu_ns),
                                   .cpu_ns = sample->cpu_ns };
    // During an exec or an exit, the kernel has no user stack to show.
    if (sample->in_kernel && trace->end != WALK_WHOLE && trace->frames.len <= 1)
        booking.trace = NULL;
    else if (sample->in_kernel)
        booking.owner.labels.detail =
            sample_is_at_system_call(&sample->snapshot, trace) ? DETAIL_SYSCALL : DETAIL_PAGE_FAULT;
    booking.is_estimate = !booking.trace;
    booking.is_weighted = tracker->engine->sees_switches && sample->cpu_ns > cpu->period_ns * 3 / 2;
    cpu_books_post(&cpu->books, tracker, booking);
    account->unexplained_ns -= sample->cpu_ns;
    book_missed_ticks(cpu, tracker, thread, sample->event.time_ns);
    if (cpu->places_kernel_time)
        kernel_time_see_sample(&cpu->ledgers, subject_of(cpu, thread), &sample->snapshot, trace);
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

static bool bears_on_time(enum event_kind kind)
{
    return kind == EVENT_SAMPLE || kind == EVENT_KERNEL_CLUE || kind == EVENT_SWITCH ||
           kind == EVENT_EXEC;
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    if (event->kind == EVENT_RATE)
        cpu->periods = ((const struct rate_event *)event)->periods;
    if (event->kind == EVENT_LOST)
        on_loss(cpu, (const struct lost_event *)event);
    if (thread && event->kind == EVENT_LATE_START && !tracker->paused)
        book_late_start(cpu, tracker, thread, (const struct late_start_event *)event);
    if (thread && event->kind == EVENT_UNSAMPLED && !tracker->paused)
        cpu_book_unsampled(feature, tracker, thread_owner(thread), event->time_ns,
                           ((const struct unsampled_event *)event)->cpu_ns);
    if (!thread || !bears_on_time(event->kind))
        return;
    struct cpu_account *account = account_of(cpu, thread);
    const struct switch_event *change =
        event->kind == EVENT_SWITCH ? (const struct switch_event *)event : NULL;
    if (!change || change->direction != SWITCH_IN)
        accrue(cpu, tracker, account, event->time_ns);
    if (event->kind == EVENT_SAMPLE && !tracker->paused)
        take_sample(cpu, tracker, thread, (const struct sample_event *)event);
    else
        book_missed_ticks(cpu, tracker, thread, event->time_ns);
    if (event->kind == EVENT_KERNEL_CLUE && !tracker->paused)
        kernel_time_see_clue(&cpu->ledgers, subject_of(cpu, thread),
                             (const struct kernel_clue_event *)event);
    if (change)
        on_switch(cpu, account, change);
    else if (event->kind == EVENT_EXEC && tracker->engine->sees_switches)
        account->running_since_ns = event->time_ns;
    if (cpu->places_kernel_time && !account->is_reviewed) {
        account->is_reviewed = true;
        vec_push(&cpu->reviewed, thread);
    }
}

// A watch costs the recorder a few system calls, so the threads take turns at one for each batch.
static void watch_one(struct cpu_feature *cpu, int64_t time_ns)
{
    for (size_t left = cpu->reviewed.len; left; left--) {
        cpu->next_watched = (cpu->next_watched + 1) % cpu->reviewed.len;
        struct thread *thread = cpu->reviewed.items[cpu->next_watched];
        int64_t since_ns = account_of(cpu, thread)->running_since_ns;
        int64_t silent_ns = since_ns ? MAX(time_ns - since_ns, 0) : 0;
        if (kernel_time_wants_watch(&cpu->ledgers, subject_of(cpu, thread), silent_ns))
            return kernel_time_watch(&cpu->ledgers, subject_of(cpu, thread), silent_ns);
    }
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    size_t kept = 0;
    vec_for_each (thread, &cpu->reviewed) {
        struct cpu_account *account = account_of(cpu, *thread);
        account->is_reviewed =
            kernel_time_review(&cpu->ledgers, subject_of(cpu, *thread), time_ns) ||
            account->running_since_ns;
        if (account->is_reviewed)
            cpu->reviewed.items[kept++] = *thread;
    }
    cpu->reviewed.len = kept;
    if (!tracker->paused && time_ns < tracker->deadline_ns)
        watch_one(cpu, time_ns);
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
    ((struct cpu_feature *)feature)->books.was_paused = true;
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
    account->unexplained_ns -= MAX(left_ns, 0);
    // A short thread may end before its first tick at a lowered rate, and must count all the same.
    int64_t usual_ns = awaiting_tick_ns(cpu, account) / MAX(account->most_periods, 1);
    cpu_books_post_rest(&cpu->books, tracker, thread_owner(thread), time_ns, left_ns,
                        account->most_periods > 1 && left_ns > usual_ns);
}

static void thread_ended(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    cpu->books.was_paused |= tracker->paused;
    if (tracker->engine->sees_switches)
        book_rest(cpu, tracker, thread, time_ns);
    if (cpu->places_kernel_time)
        kernel_time_end(&cpu->ledgers, subject_of(cpu, thread));
    for (size_t i = cpu->reviewed.len; account_of(cpu, thread)->is_reviewed && i > 0; i--)
        if (cpu->reviewed.items[i - 1] == thread)
            cpu->reviewed.items[i - 1] = cpu->reviewed.items[--cpu->reviewed.len];
    cpu_books_post_thread_end(&cpu->books, tracker, thread_owner(thread));
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)tracker, (void)time_ns;
    call_sites_deinit(process_state(process, feature, sizeof(struct call_sites)));
}

static void prepare(struct feature *feature, struct builder *builder)
{
    cpu_books_prepare(&((struct cpu_feature *)feature)->books, builder);
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    cpu_books_checkpoint(&((struct cpu_feature *)feature)->books, builder, final);
}

static void destroy(struct feature *feature)
{
    struct cpu_feature *cpu = (struct cpu_feature *)feature;
    cpu_books_deinit(&cpu->books);
    vec_free(&cpu->reviewed);
    free(cpu);
}

struct feature *cpu_feature_create(struct tracker *tracker, bool as_wall_too)
{
    const struct engine *engine = tracker->engine;
    struct cpu_feature *cpu = xcalloc(1, sizeof *cpu);
    cpu->feature = (struct feature){ .prepare = prepare,
                                     .event = on_event,
                                     .region_changing = book_up_to,
                                     .pause_changing = pause_changing,
                                     .tick = tick,
                                     .thread_ended = thread_ended,
                                     .process_ended = process_ended,
                                     .checkpoint = checkpoint,
                                     .destroy = destroy };
    cpu->period_ns = engine->period_ns;
    cpu->books = (struct cpu_books){ .period_ns = engine->period_ns,
                                     .sees_every_process = engine->sees_every_process,
                                     .as_wall_too = as_wall_too };
    cpu->places_kernel_time = engine->faults_per_clue;
    cpu->ledgers = (struct kernel_ledgers){ .books = &cpu->books, .tracker = tracker };
    return &cpu->feature;
}

void cpu_book_unsampled(struct feature *feature, struct tracker *tracker, struct owner owner,
                        int64_t time_ns, int64_t cpu_ns)
{
    cpu_books_post_estimate(&((struct cpu_feature *)feature)->books, tracker, owner, time_ns,
                            FRAME_UNSAMPLED, cpu_ns);
}

uint32_t cpu_wall_metric(const struct feature *feature)
{
    return ((const struct cpu_feature *)feature)->books.wall_metric;
}
