#include "features/cpu/process_clocks.h"

#include "base/text.h"
#include "capture/agent/absence.h"
#include "capture/agent/source.h"
#include "capture/engine.h"
#include "features/cpu/cpu.h"
#include "os/clock.h"
#include "protocol/timer.h"
#include "record/post.h"

#include <stdio.h>

#define POLL_INTERVAL_NS (20 * NS_PER_MS)
#define ZOMBIE_INTERVAL_NS NS_PER_S
// How long a program may take to load the agent before its time is booked without it.
#define JOIN_PATIENCE_NS (200 * NS_PER_MS)
// A parent's report of a spawn may come after the child's whole life.
#define REMEMBER_NS (5 * NS_PER_S)

enum {
    MOST_WARNINGS = 8,
    COARSE_PERIODS = 8
};

// The CPU time of one pid, through all of its execs.
struct ledger {
    uint32_t pid, parent_pid;
    int64_t used_ns, booked_ns;
    int64_t joined_ns, heard_ns; // when its agent last started, and last spoke
    int64_t checked_ns;          // when it was last seen not to be a zombie
    int64_t gone_ns;             // when it was found to have ended
    bool is_exiting, is_closed;

    // Set from an exec until the new program's agent starts.
    const char *program;
    struct launch launch;
    const char *obstacle; // what is known to keep the agent out, or NULL
    bool has_stand_in;    // the tracker has a process for that program
};

struct timer_feature {
    struct feature feature;
    struct feature *cpu;
    int64_t period_ns, polled_ns;
    int64_t sampled_ns, coarse_ns;  // the second in user samples that stand for many periods
    struct u64_map ledgers, warned; // by pid, and by the hash of a message
    VEC(struct ledger *) all;
    u32_vec new_threads, unnamed_threads; // from this poll's interval, and the one before
    bool making_event;
};

static struct ledger *open_ledger(struct timer_feature *timer, uint32_t pid, bool is_new_process)
{
    uint64_t *slot = u64_map_slot(&timer->ledgers, pid);
    if (!*slot) {
        vec_push(&timer->all, xcalloc(1, sizeof(struct ledger)));
        *slot = (uintptr_t)vec_last(&timer->all);
    }
    struct ledger *ledger = (struct ledger *)(uintptr_t)*slot;
    if (!ledger->pid || ledger->is_closed || is_new_process)
        *ledger = (struct ledger){ .pid = pid, .checked_ns = timer->polled_ns };
    return ledger;
}

static void warn_once(struct timer_feature *timer, struct tracker *tracker, char *message)
{
    uint64_t key = hash_bytes(message, strlen(message)) >> 1;
    if (timer->warned.count <= MOST_WARNINGS && !u64_map_find(&timer->warned, key)) {
        u64_map_slot(&timer->warned, key);
        post_warning(
            tracker, "%s",
            timer->warned.count <= MOST_WARNINGS
                ? message
                : "The timer engine could not see into more programs than are named here.");
    }
    free(message);
}

// Books what the process has used beyond its reports, and returns that.
static int64_t settle(struct timer_feature *timer, struct tracker *tracker, struct ledger *ledger,
                      struct owner owner, int64_t time_ns)
{
    int64_t rest_ns = MAX(ledger->used_ns - ledger->booked_ns, 0);
    ledger->booked_ns += rest_ns;
    if (tracker->paused)
        return 0;
    cpu_book_unsampled(timer->cpu, tracker, owner, time_ns, rest_ns);
    return rest_ns;
}

static struct owner first_owner(const struct tracker *tracker, const struct process *process)
{
    const struct thread *first = u64_map_pointer(&tracker->threads, process->pid);
    return first ? thread_owner(first) : process_owner(process);
}

static void warn_unseen(struct timer_feature *timer, struct tracker *tracker,
                        const struct ledger *ledger)
{
    warn_once(timer, tracker,
              xasprintf("The timer engine took no stacks from %s, since %s. Its CPU time shows "
                        "as " FRAME_UNSAMPLED
                        ". Perf events have no such limit; see 'auger doctor'.",
                        path_basename(ledger->program),
                        ledger->obstacle
                            ?: "it did not load Auger's agent or could not reach the "
                               "recorder"));
}

static void find_obstacle(struct ledger *ledger, bool is_running)
{
    if (!ledger->obstacle)
        ledger->obstacle = unseen_reason(ledger->program, is_running ? ledger->pid : 0,
                                         ledger->launch.keeps_agent);
}

// Gives the tracker a process for a program that does not speak for itself.
static void add_stand_in(struct timer_feature *timer, struct tracker *tracker,
                         struct ledger *ledger, int64_t time_ns)
{
    bool replaces = u64_map_find(&tracker->processes, ledger->pid);
    struct name_event exec = { .event = { EVENT_EXEC, sizeof exec,
                                          replaces ? time_ns : ledger->launch.since_ns, ledger->pid,
                                          ledger->pid },
                               .parent_pid = ledger->parent_pid };
    snprintf(exec.name, sizeof exec.name, "%s", path_basename(ledger->program));
    timer->making_event = true;
    tracker_handle(tracker, &exec.event);
    timer->making_event = false;
    ledger->has_stand_in = true;
    find_obstacle(ledger, !ledger->gone_ns);
    struct process *process = u64_map_pointer(&tracker->processes, ledger->pid);
    process->space.maybe_stale = true;
}

static void on_join(struct timer_feature *timer, struct tracker *tracker, struct ledger *ledger,
                    int64_t time_ns)
{
    // A program without the agent may have run another in its place.
    if (ledger->program && ledger->has_stand_in && ledger->obstacle)
        warn_unseen(timer, tracker, ledger);
    ledger->program = NULL;
    ledger->joined_ns = time_ns;
}

static void expect(struct ledger *ledger, const char *program, struct launch launch)
{
    ledger->program = *program ? program : NULL;
    ledger->launch = launch;
    ledger->obstacle = NULL;
    ledger->has_stand_in = false;
}

static void on_launch(struct timer_feature *timer, struct tracker *tracker,
                      const struct launch_event *event)
{
    const struct launch *launch = &event->launch;
    const struct ledger *known = u64_map_pointer(&timer->ledgers, launch->pid);
    if (!launch->pid || launch->pid > INT32_MAX >> 3 ||
        (known && known->joined_ns >= launch->since_ns))
        return;
    struct ledger *ledger = open_ledger(timer, launch->pid, false);
    if (launch->pid != event->event.pid)
        ledger->parent_pid = event->event.pid;
    expect(ledger, tracker_intern(tracker, event->program), *launch);
    ledger->launch.since_ns =
        MAX(MIN(launch->since_ns, event->event.time_ns), event->event.time_ns - REMEMBER_NS);
}

static void on_report(struct timer_feature *timer, struct tracker *tracker, struct ledger *ledger,
                      struct thread *thread, const struct cpu_report_event *event)
{
    int64_t cpu_ns = event->report.cpu_ns, time_ns = event->event.time_ns;
    if (event->report.scope == CPU_OF_THREAD) {
        ledger->booked_ns += cpu_ns;
        if (!tracker->paused)
            cpu_book_unsampled(timer->cpu, tracker, thread_owner(thread), time_ns, cpu_ns);
        return;
    }
    // A poll may have read a later time, which the samples to come will cover.
    ledger->used_ns = cpu_ns;
    ledger->is_exiting = event->report.scope == CPU_OF_ENDING_PROCESS;
    if (!ledger->is_exiting)
        settle(timer, tracker, ledger, thread_owner(thread), time_ns);
}

static void on_sample(struct timer_feature *timer, struct ledger *ledger,
                      const struct sample_event *sample)
{
    ledger->booked_ns += sample->cpu_ns;
    timer->sampled_ns += sample->cpu_ns;
    if (!sample->in_kernel && sample->cpu_ns > COARSE_PERIODS * timer->period_ns)
        timer->coarse_ns += sample->cpu_ns;
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct timer_feature *timer = (struct timer_feature *)feature;
    const struct agent_lost_event *lost = (const struct agent_lost_event *)event;
    if (event->kind == EVENT_AGENT_LOST && lost->record_kind == RECORD_SAMPLE)
        post_tally(tracker, TALLY_LOST, (int64_t)lost->count);
    if (!thread || timer->making_event)
        return;
    struct ledger *ledger =
        open_ledger(timer, event->pid, event->kind == EVENT_FORK && event->tid == event->pid);
    ledger->heard_ns = event->time_ns;
    if (event->kind == EVENT_SAMPLE)
        on_sample(timer, ledger, (const struct sample_event *)event);
    else if (event->kind == EVENT_FORK)
        vec_push(&timer->new_threads, event->tid);
    else if (event->kind == EVENT_EXEC)
        on_join(timer, tracker, ledger, event->time_ns);
    else if (event->kind == EVENT_CPU_REPORT)
        on_report(timer, tracker, ledger, thread, (const struct cpu_report_event *)event);
    else if (event->kind == EVENT_LAUNCH)
        on_launch(timer, tracker, (const struct launch_event *)event);
}

static void poll_process(struct target *target, struct ledger *ledger, int64_t now_ns)
{
    int64_t used_ns;
    if (!target->process_cpu_ns(target, ledger->pid, &used_ns)) {
        ledger->gone_ns = target_now_ns(target);
        return;
    }
    bool stands_still = used_ns <= ledger->used_ns;
    ledger->used_ns = MAX(ledger->used_ns, used_ns);
    if (stands_still && (ledger->is_exiting || now_ns - ledger->checked_ns > ZOMBIE_INTERVAL_NS)) {
        ledger->checked_ns = now_ns;
        ledger->gone_ns = target->is_zombie(target, ledger->pid) ? target_now_ns(target) : 0;
    }
}

// Returns the process, if the tracker has it.
static struct process *close_ledger(struct timer_feature *timer, struct tracker *tracker,
                                    struct ledger *ledger, int64_t time_ns)
{
    ledger->is_closed = true;
    // When the recording ends, a program may still be loading.
    if (ledger->program && !ledger->has_stand_in && ledger->gone_ns)
        add_stand_in(timer, tracker, ledger, time_ns);
    if (ledger->program && ledger->has_stand_in)
        warn_unseen(timer, tracker, ledger);
    struct process *process = u64_map_pointer(&tracker->processes, ledger->pid);
    if (!process)
        return NULL;
    int64_t rest_ns = settle(timer, tracker, ledger, first_owner(tracker, process), time_ns);
    int64_t usual_ns = 100 * NS_PER_MS + 2 * timer->period_ns * (int64_t)process->threads.len;
    if (!ledger->program && rest_ns > usual_ns && rest_ns > ledger->used_ns / 10)
        warn_once(
            timer, tracker,
            xasprintf(
                "The timer engine missed much of %s, which has a sanitizer, starts threads or "
                "takes SIGURG without libc, or has reached ulimit -i. That CPU time shows "
                "as " FRAME_UNSAMPLED ".",
                process->name));
    return process;
}

static void end_process(struct timer_feature *timer, struct tracker *tracker, struct ledger *ledger)
{
    int64_t end_ns = ledger->is_exiting ? ledger->heard_ns : ledger->gone_ns;
    struct process *process = close_ledger(timer, tracker, ledger, end_ns);
    timer->making_event = true;
    for (size_t left = process ? process->threads.len : 0; left; left--)
        tracker_handle(tracker, &(struct event){ EVENT_THREAD_EXIT, sizeof(struct event), end_ns,
                                                 ledger->pid, vec_last(&process->threads)->tid });
    timer->making_event = false;
}

static void follow(struct timer_feature *timer, struct tracker *tracker, struct ledger *ledger,
                   int64_t horizon_ns)
{
    // Its last events may still be on their way.
    if (ledger->gone_ns) {
        if (ledger->gone_ns < horizon_ns)
            end_process(timer, tracker, ledger);
        return;
    }
    // The reading is from the poll before, so that no event about it is still to come.
    if (ledger->program && horizon_ns - ledger->launch.since_ns > JOIN_PATIENCE_NS) {
        if (!ledger->has_stand_in)
            add_stand_in(timer, tracker, ledger, horizon_ns);
        struct process *process = u64_map_pointer(&tracker->processes, ledger->pid);
        if (process)
            settle(timer, tracker, ledger, first_owner(tracker, process), horizon_ns);
    }
    poll_process(tracker->target, ledger, horizon_ns);
}

// A thread that is named as it starts, and then only waits, never reports its name.
static void read_new_names(struct timer_feature *timer, struct tracker *tracker)
{
    vec_for_each (tid, &timer->unnamed_threads) {
        struct thread *thread = u64_map_pointer(&tracker->threads, *tid);
        AUTO_VEC buffer name = { 0 };
        if (thread && *tid != thread->process->pid &&
            tracker->target->read_text(tracker->target, *tid, TARGET_NAME, &name))
            thread->name = tracker_intern(tracker, buffer_text(&name));
    }
    u32_vec emptied = { timer->unnamed_threads.items, 0, timer->unnamed_threads.cap };
    timer->unnamed_threads = timer->new_threads;
    timer->new_threads = emptied;
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct timer_feature *timer = (struct timer_feature *)feature;
    if (time_ns - timer->polled_ns < POLL_INTERVAL_NS)
        return;
    timer->polled_ns = time_ns;
    read_new_names(timer, tracker);
    size_t kept = 0;
    vec_for_each (each, &timer->all) {
        struct ledger *ledger = *each;
        if (!ledger->is_closed)
            follow(timer, tracker, ledger, time_ns);
        if (ledger->is_closed && time_ns - ledger->gone_ns > REMEMBER_NS) {
            u64_map_remove(&timer->ledgers, ledger->pid);
            free(ledger);
        } else {
            timer->all.items[kept++] = ledger;
        }
    }
    timer->all.len = kept;
}

static void finishing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct timer_feature *timer = (struct timer_feature *)feature;
    vec_for_each (each, &timer->all) {
        struct ledger *ledger = *each;
        if (ledger->is_closed)
            continue;
        if (!ledger->gone_ns)
            poll_process(tracker->target, ledger, time_ns);
        ledger->gone_ns = MIN(ledger->gone_ns, time_ns);
        if (ledger->gone_ns)
            end_process(timer, tracker, ledger);
        else
            close_ledger(timer, tracker, ledger, time_ns);
    }
    if (timer->coarse_ns > MAX(timer->sampled_ns / 4, 200 * NS_PER_MS))
        post_warning(
            tracker,
            "%.0f%% of the CPU time rests on few samples, since threads ran in short turns "
            "between the kernel's ticks. Totals are right, but functions' shares are "
            "rough. Record for longer, on a less busy machine, or with perf events.",
            100.0 * (double)timer->coarse_ns / (double)timer->sampled_ns);
}

static void destroy(struct feature *feature)
{
    struct timer_feature *timer = (struct timer_feature *)feature;
    vec_for_each (ledger, &timer->all)
        free(*ledger);
    vec_free(&timer->all);
    vec_free(&timer->new_threads);
    vec_free(&timer->unnamed_threads);
    u64_map_deinit(&timer->ledgers);
    u64_map_deinit(&timer->warned);
    free(timer);
}

struct feature *timer_feature_create(struct tracker *tracker, struct feature *cpu,
                                     int64_t period_ns, uint32_t pid, const char *program)
{
    struct agent_settings *settings = agent_source_settings(tracker->agents);
    settings->timer_period_ns = period_ns;
    settings->tick_ns = kernel_tick_ns();

    struct timer_feature *timer = xcalloc(1, sizeof *timer);
    timer->feature = (struct feature){
        .event = on_event, .tick = tick, .finishing = finishing, .destroy = destroy
    };
    timer->cpu = cpu;
    timer->period_ns = period_ns;
    timer->polled_ns = target_now_ns(tracker->target);
    expect(open_ledger(timer, pid, true), program, (struct launch){ timer->polled_ns, pid, true });
    return &timer->feature;
}
