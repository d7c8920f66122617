#include "features/cpu/process_clocks.h"

#include "base/text.h"
#include "capture/agent/absence.h"
#include "features/cpu/cpu.h"
#include "os/clock.h"
#include "protocol/agent.h"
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

static const struct finding_kind program_unsampled = {
    "program-unsampled", SEVERITY_WARNING,
    "The timer engine took no stacks from {subject}, since {detail}. Its CPU time shows "
    "as " FRAME_UNSAMPLED ". Perf events have no such limit; see 'auger doctor'."
};
static const struct finding_kind program_missed = {
    "program-mostly-unsampled", SEVERITY_WARNING,
    "The timer engine missed much of {subject}, which has a sanitizer, starts threads or takes "
    "SIGURG without libc, may not create timers, or has reached ulimit -i. That CPU time shows "
    "as " FRAME_UNSAMPLED "."
};
static const struct finding_kind more_programs = {
    "more-programs-unsampled", SEVERITY_WARNING,
    "The timer engine could not see into more programs than are named here."
};
static const struct finding_kind coarse_samples = {
    "coarse-samples", SEVERITY_WARNING,
    "{0/1%%} of the CPU time rests on few samples, since threads ran in short turns between the "
    "kernel's ticks. Totals are right, but functions' shares are rough. Record for longer, on a "
    "less busy machine, or with perf events."
};

// The CPU time of one pid, through all of its execs.
struct process_clock {
    uint32_t pid, parent_pid;
    int64_t used_ns, booked_ns;
    int64_t read_ns;             // when `used_ns` was true
    int64_t joined_ns, heard_ns; // when its agent last started, and last spoke
    int64_t checked_ns;          // when it was last seen not to be a zombie
    int64_t gone_ns;             // when it was found to have ended
    bool is_exiting, is_closed;

    // Set from an exec until the new program's agent starts.
    const char *program;
    struct launch launch;
    const char *obstacle; // what is known to keep the agent out, or NULL
    bool is_announced;    // the tracker has been told of that program
};

struct process_clocks {
    struct feature feature;
    struct feature *cpu;
    int64_t period_ns, polled_ns;
    int64_t sampled_ns, coarse_ns; // the second in user samples that stand for many periods
    struct u64_map by_pid, warned; // by pid, and by the hash of a message
    VEC(struct process_clock *) all;
    u32_vec new_threads, unnamed_threads; // from this poll's interval, and the one before
    bool making_event;
};

static struct process_clock *open_clock(struct process_clocks *clocks, uint32_t pid,
                                        bool is_new_process)
{
    uint64_t *slot = u64_map_slot(&clocks->by_pid, pid);
    if (!*slot) {
        vec_push(&clocks->all, xcalloc(1, sizeof(struct process_clock)));
        *slot = (uintptr_t)vec_last(&clocks->all);
    }
    struct process_clock *clock = (struct process_clock *)(uintptr_t)*slot;
    if (!clock->pid || clock->is_closed || is_new_process)
        *clock = (struct process_clock){ .pid = pid,
                                         .read_ns = clocks->polled_ns,
                                         .checked_ns = clocks->polled_ns };
    return clock;
}

static void report(struct process_clocks *clocks, struct tracker *tracker, struct finding finding)
{
    uint64_t key = hash_mix_text(hash_mix_text(0, finding.subject), finding.detail) >> 1;
    if (clocks->warned.count > MOST_WARNINGS || u64_map_find(&clocks->warned, key))
        return;
    u64_map_slot(&clocks->warned, key);
    post_finding(tracker, clocks->warned.count <= MOST_WARNINGS
                              ? finding
                              : (struct finding){ .kind = &more_programs });
}

// Books what the process has used beyond its reports, and returns that.
static int64_t settle(struct process_clocks *clocks, struct tracker *tracker,
                      struct process_clock *clock, struct owner owner, int64_t time_ns)
{
    int64_t rest_ns = MAX(clock->used_ns - clock->booked_ns, 0);
    clock->booked_ns += rest_ns;
    if (tracker->paused)
        return 0;
    cpu_book_unsampled(clocks->cpu, tracker, owner, time_ns, rest_ns);
    return rest_ns;
}

static struct owner first_owner(const struct tracker *tracker, const struct process *process)
{
    const struct thread *first = u64_map_pointer(&tracker->threads, process->pid);
    return first ? thread_owner(first) : process_owner(process);
}

static void report_unsampled(struct process_clocks *clocks, struct tracker *tracker,
                             const struct process_clock *clock)
{
    report(clocks, tracker,
           (struct finding){
               .kind = &program_unsampled,
               .subject = path_basename(clock->program),
               .detail = clock->obstacle
                             ?: "it did not load Auger's agent, could not reach the recorder, or "
                                "began under a seccomp filter that the agent had not read" });
}

static void find_obstacle(struct target *target, struct process_clock *clock, bool is_running)
{
    if (!clock->obstacle)
        clock->obstacle = agent_obstacle_clause(target->agent_obstacle(
            target, clock->program, is_running ? clock->pid : 0, clock->launch.keeps_agent));
}

// A program without the agent reports no exec, so this makes the event in its place.
static void announce_program(struct process_clocks *clocks, struct tracker *tracker,
                             struct process_clock *clock, int64_t time_ns)
{
    bool replaces = u64_map_find(&tracker->processes, clock->pid);
    struct name_event exec = { .event = { EVENT_EXEC, sizeof exec,
                                          replaces ? time_ns : clock->launch.since_ns, clock->pid,
                                          clock->pid },
                               .parent_pid = clock->parent_pid };
    snprintf(exec.name, sizeof exec.name, "%s", path_basename(clock->program));
    clocks->making_event = true;
    tracker_handle(tracker, &exec.event);
    clocks->making_event = false;
    clock->is_announced = true;
    find_obstacle(tracker->target, clock, !clock->gone_ns);
    struct process *process = u64_map_pointer(&tracker->processes, clock->pid);
    process->space.maybe_stale = true;
}

static void on_join(struct process_clocks *clocks, struct tracker *tracker,
                    struct process_clock *clock, int64_t time_ns)
{
    // A program without the agent may have run another in its place.
    if (clock->program && clock->is_announced && clock->obstacle)
        report_unsampled(clocks, tracker, clock);
    clock->program = NULL;
    clock->joined_ns = time_ns;
}

static void expect(struct process_clock *clock, const char *program, struct launch launch)
{
    clock->program = *program ? program : NULL;
    clock->launch = launch;
    clock->obstacle = NULL;
    clock->is_announced = false;
}

static void on_launch(struct process_clocks *clocks, struct tracker *tracker,
                      const struct launch_event *event)
{
    const struct launch *launch = &event->launch;
    const struct process_clock *known = u64_map_pointer(&clocks->by_pid, launch->pid);
    if (!launch->pid || launch->pid > INT32_MAX >> 3 ||
        (known && known->joined_ns >= launch->since_ns))
        return;
    struct process_clock *clock = open_clock(clocks, launch->pid, false);
    if (launch->pid != event->event.pid)
        clock->parent_pid = event->event.pid;
    expect(clock, tracker_intern(tracker, event->program), *launch);
    clock->launch.since_ns =
        MAX(MIN(launch->since_ns, event->event.time_ns), event->event.time_ns - REMEMBER_NS);
}

static void on_report(struct process_clocks *clocks, struct tracker *tracker,
                      struct process_clock *clock, struct thread *thread,
                      const struct cpu_report_event *event)
{
    int64_t cpu_ns = event->report.cpu_ns, time_ns = event->event.time_ns;
    if (event->report.scope == CPU_OF_THREAD) {
        clock->booked_ns += cpu_ns;
        if (!tracker->paused)
            cpu_book_unsampled(clocks->cpu, tracker, thread_owner(thread), time_ns, cpu_ns);
        return;
    }
    // A poll may have read a later time, which the samples to come will cover.
    clock->used_ns = cpu_ns;
    clock->read_ns = time_ns;
    clock->is_exiting = event->report.scope == CPU_OF_ENDING_PROCESS;
    if (!clock->is_exiting)
        settle(clocks, tracker, clock, thread_owner(thread), time_ns);
}

static void on_sample(struct process_clocks *clocks, struct process_clock *clock,
                      const struct sample_event *sample)
{
    clock->booked_ns += sample->cpu_ns;
    clocks->sampled_ns += sample->cpu_ns;
    if (!sample->in_kernel && sample->cpu_ns > COARSE_PERIODS * clocks->period_ns)
        clocks->coarse_ns += sample->cpu_ns;
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct process_clocks *clocks = (struct process_clocks *)feature;
    const struct agent_lost_event *lost = (const struct agent_lost_event *)event;
    if (event->kind == EVENT_AGENT_LOST && lost->record_kind == RECORD_SAMPLE)
        post_tally(tracker, TALLY_LOST, (int64_t)lost->count);
    if (!thread || clocks->making_event)
        return;
    struct process_clock *clock =
        open_clock(clocks, event->pid, event->kind == EVENT_FORK && event->tid == event->pid);
    clock->heard_ns = event->time_ns;
    if (event->kind == EVENT_SAMPLE)
        on_sample(clocks, clock, (const struct sample_event *)event);
    else if (event->kind == EVENT_FORK)
        vec_push(&clocks->new_threads, event->tid);
    else if (event->kind == EVENT_EXEC)
        on_join(clocks, tracker, clock, event->time_ns);
    else if (event->kind == EVENT_CPU_REPORT)
        on_report(clocks, tracker, clock, thread, (const struct cpu_report_event *)event);
    else if (event->kind == EVENT_LAUNCH)
        on_launch(clocks, tracker, (const struct launch_event *)event);
}

static void poll_process(const struct tracker *tracker, struct process_clock *clock, int64_t now_ns)
{
    struct target *target = tracker->target;
    int64_t used_ns;
    if (!target->process_cpu_ns(target, clock->pid, &used_ns)) {
        clock->gone_ns = target_now_ns(target);
        return;
    }
    // A reading from after the deadline counts only for its share of the time up to it.
    int64_t read_ns = target_now_ns(target), counted_ns = MIN(read_ns, tracker->deadline_ns);
    if (counted_ns < read_ns) {
        double share = (double)MAX(counted_ns - clock->read_ns, 0) /
                       (double)(read_ns - MIN(clock->read_ns, counted_ns));
        used_ns = clock->used_ns + (int64_t)(share * (double)(used_ns - clock->used_ns));
    }
    clock->read_ns = counted_ns;
    bool stands_still = used_ns <= clock->used_ns;
    clock->used_ns = MAX(clock->used_ns, used_ns);
    if (stands_still && (clock->is_exiting || now_ns - clock->checked_ns > ZOMBIE_INTERVAL_NS)) {
        clock->checked_ns = now_ns;
        clock->gone_ns = target->is_zombie(target, clock->pid) ? target_now_ns(target) : 0;
    }
}

// Returns the process, if the tracker has it.
static struct process *close_clock(struct process_clocks *clocks, struct tracker *tracker,
                                   struct process_clock *clock, int64_t time_ns)
{
    clock->is_closed = true;
    // When the recording ends, a program may still be loading.
    if (clock->program && !clock->is_announced && clock->gone_ns)
        announce_program(clocks, tracker, clock, time_ns);
    if (clock->program && clock->is_announced)
        report_unsampled(clocks, tracker, clock);
    struct process *process = u64_map_pointer(&tracker->processes, clock->pid);
    if (!process)
        return NULL;
    int64_t rest_ns = settle(clocks, tracker, clock, first_owner(tracker, process), time_ns);
    int64_t usual_ns = 100 * NS_PER_MS + 2 * clocks->period_ns * (int64_t)process->threads.len;
    if (!clock->program && !process->agent_withdrew && rest_ns > usual_ns &&
        rest_ns > clock->used_ns / 10)
        report(clocks, tracker,
               (struct finding){ .kind = &program_missed, .subject = process->name });
    return process;
}

static void end_process(struct process_clocks *clocks, struct tracker *tracker,
                        struct process_clock *clock)
{
    int64_t end_ns = clock->is_exiting ? clock->heard_ns : clock->gone_ns;
    struct process *process = close_clock(clocks, tracker, clock, end_ns);
    clocks->making_event = true;
    for (size_t left = process ? process->threads.len : 0; left; left--)
        tracker_handle(tracker, &(struct event){ EVENT_THREAD_EXIT, sizeof(struct event), end_ns,
                                                 clock->pid, vec_last(&process->threads)->tid });
    clocks->making_event = false;
}

static void follow(struct process_clocks *clocks, struct tracker *tracker,
                   struct process_clock *clock, int64_t horizon_ns)
{
    // Its last events may still be on their way.
    if (clock->gone_ns) {
        if (clock->gone_ns < horizon_ns)
            end_process(clocks, tracker, clock);
        return;
    }
    // The reading is from the poll before, so that no event about it is still to come.
    if (clock->program && horizon_ns - clock->launch.since_ns > JOIN_PATIENCE_NS) {
        if (!clock->is_announced)
            announce_program(clocks, tracker, clock, horizon_ns);
        if (clock->obstacle)
            report_unsampled(clocks, tracker, clock);
        struct process *process = u64_map_pointer(&tracker->processes, clock->pid);
        if (process)
            settle(clocks, tracker, clock, first_owner(tracker, process), horizon_ns);
    }
    poll_process(tracker, clock, horizon_ns);
}

// A thread that is named as it starts, and then only waits, never reports its name.
static void read_new_names(struct process_clocks *clocks, struct tracker *tracker)
{
    vec_for_each (tid, &clocks->unnamed_threads) {
        struct thread *thread = u64_map_pointer(&tracker->threads, *tid);
        AUTO_VEC buffer name = { 0 };
        if (thread && *tid != thread->process->pid &&
            tracker->target->read_text(tracker->target, *tid, TARGET_NAME, &name))
            thread->name = tracker_intern(tracker, buffer_text(&name));
    }
    u32_vec emptied = { clocks->unnamed_threads.items, 0, clocks->unnamed_threads.cap };
    clocks->unnamed_threads = clocks->new_threads;
    clocks->new_threads = emptied;
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct process_clocks *clocks = (struct process_clocks *)feature;
    if (time_ns - clocks->polled_ns < POLL_INTERVAL_NS)
        return;
    clocks->polled_ns = time_ns;
    read_new_names(clocks, tracker);
    size_t kept = 0;
    vec_for_each (each, &clocks->all) {
        struct process_clock *clock = *each;
        if (!clock->is_closed)
            follow(clocks, tracker, clock, time_ns);
        if (clock->is_closed && time_ns - clock->gone_ns > REMEMBER_NS) {
            u64_map_remove(&clocks->by_pid, clock->pid);
            free(clock);
        } else {
            clocks->all.items[kept++] = clock;
        }
    }
    clocks->all.len = kept;
}

static void finishing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct process_clocks *clocks = (struct process_clocks *)feature;
    vec_for_each (each, &clocks->all) {
        struct process_clock *clock = *each;
        if (clock->is_closed)
            continue;
        if (!clock->gone_ns)
            poll_process(tracker, clock, time_ns);
        clock->gone_ns = MIN(clock->gone_ns, time_ns);
        if (clock->gone_ns)
            end_process(clocks, tracker, clock);
        else
            close_clock(clocks, tracker, clock, time_ns);
    }
    if (clocks->coarse_ns > MAX(clocks->sampled_ns / 4, 200 * NS_PER_MS))
        post_finding(tracker,
                     (struct finding){ .kind = &coarse_samples,
                                       .amounts = { clocks->coarse_ns, clocks->sampled_ns } });
}

static void destroy(struct feature *feature)
{
    struct process_clocks *clocks = (struct process_clocks *)feature;
    vec_for_each (clock, &clocks->all)
        free(*clock);
    vec_free(&clocks->all);
    vec_free(&clocks->new_threads);
    vec_free(&clocks->unnamed_threads);
    u64_map_deinit(&clocks->by_pid);
    u64_map_deinit(&clocks->warned);
    free(clocks);
}

struct feature *process_clocks_create(struct tracker *tracker, struct feature *cpu, uint32_t pid,
                                      const char *program)
{
    struct process_clocks *clocks = xcalloc(1, sizeof *clocks);
    clocks->feature = (struct feature){
        .event = on_event, .tick = tick, .finishing = finishing, .destroy = destroy
    };
    clocks->cpu = cpu;
    clocks->period_ns = tracker->engine->period_ns;
    clocks->polled_ns = target_now_ns(tracker->target);
    expect(open_clock(clocks, pid, true), program, (struct launch){ clocks->polled_ns, pid, true });
    return &clocks->feature;
}
