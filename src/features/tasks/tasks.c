// Samples the tasks that are on no thread. Each round reads all of them, or if they are too many,
// one from each stretch of slots, which then stands for its stretch. The slots of a stretch take
// turns, so a task that stays parked is read at even intervals, and its time has little noise.
#include "features/runtimes.h"
#include "features/tasks/internal.h"
#include "os/clock.h"
#include "record/post.h"

enum {
    CPU_SHARE_DIVISOR = 90, // rounds get this fraction of one CPU
    FEWEST_SLOTS = 16,      // of a process in a round
};
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define ROUND_COST_NS (600 * NS_PER_US)
// What a round costs beyond this is spent once, as on reading debug information. Making up for it
// would leave a gap.
#define LARGEST_COST_PER_PROCESS_NS (3 * ROUND_COST_NS)
#define FIRST_SLOT_COST_NS (5 * NS_PER_US)
// A longer gap means that the recorder was held up, and what tasks did meanwhile is not known.
#define LONGEST_GAP_NS NS_PER_S
#define POLL_INTERVAL_NS (3 * NS_PER_MS)
#define POLL_INTERVAL_PER_PROCESS_NS (500 * NS_PER_US)
#define CHECK_INTERVAL_NS (500 * NS_PER_MS)
#define CHECK_COST_NS (1500 * NS_PER_US)

static const struct finding_kind tasks_unreadable = {
    "tasks-unreadable", SEVERITY_WARNING,
    "Parked tasks are missing, because {detail}. Use an official build of the language."
};

bool tasks_warn_if_unreadable(struct tracker *tracker, const struct task_source *source)
{
    if (source->obstacle)
        post_finding(tracker,
                     (struct finding){ .kind = &tasks_unreadable, .detail = source->obstacle });
    return source->obstacle;
}

static int64_t own_cpu_ns(struct tracker *tracker)
{
    return tracker->target->own_cpu_ns(tracker->target);
}

// A new length would start the turns afresh, so the old one is kept while it is nearly right.
static size_t choose_stretch(const struct tasks *tasks, struct task_process *known, size_t slots)
{
    int64_t affordable = ROUND_COST_NS / (int64_t)tasks->processes.len / known->slot_cost_ns;
    size_t wanted = (size_t)MAX(affordable, FEWEST_SLOTS), ideal = (slots + wanted - 1) / wanted;
    if (slots <= FEWEST_SLOTS || ideal > 2 * known->stretch || 2 * ideal < known->stretch)
        known->stretch = ideal;
    return known->stretch;
}

static void sample_slots(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                         struct task_source *source, size_t slots, struct parked_time time)
{
    size_t stretch = choose_stretch(tasks, known, slots);
    int64_t started_ns = own_cpu_ns(tracker), read = 0, moved = 0, scaled = 0;
    time.amount_ns *= (int64_t)stretch;
    for (size_t first = 0; first < slots; first += stretch, read++) {
        size_t slot = first + (hash_u64(first) % stretch + tasks->rounds) % stretch;
        struct task task;
        enum task_outcome outcome =
            slot < slots ? source->read_slot(source, slot, true, &task) : TASK_NONE;
        moved += outcome == TASK_MOVED;
        if (outcome != TASK_OFF_THREAD)
            continue;
        scaled += stretch > 1;
        time.queue = task.queue;
        book_parked(tasks, tracker, known->process,
                    tracker_unwind_task(tracker, known->process, task.snapshot), time);
    }
    int64_t cost_ns = (own_cpu_ns(tracker) - started_ns) / MAX(read, 1);
    known->slot_cost_ns = (3 * known->slot_cost_ns + MIN(cost_ns, 4 * known->slot_cost_ns)) / 4 + 1;
    if (moved)
        post_tally(tracker, TALLY_TASKS_MOVED, moved);
    if (scaled)
        post_tally(tracker, TALLY_TASKS_SCALED, scaled);
}

static void take_round(struct tasks *tasks, struct tracker *tracker, int64_t time_ns)
{
    int64_t count = (int64_t)tasks->processes.len, cost_ns = 0;
    bool checks = time_ns >= tasks->next_check_ns;
    tasks->rounds++;
    vec_for_each (item, &tasks->processes) {
        struct task_process *known = *item;
        int64_t started_ns = own_cpu_ns(tracker);
        struct task_source *source = runtimes_feature_tasks(tasks->runtimes, known->process);
        size_t slots = source->count_slots(source);
        known->has_warned = known->has_warned || tasks_warn_if_unreadable(tracker, source);
        int64_t start_ns = MAX(known->sampled_ns, time_ns - LONGEST_GAP_NS);
        if (slots && time_ns > start_ns)
            sample_slots(tasks, tracker, known, source, slots,
                         (struct parked_time){ .amount_ns = time_ns - start_ns,
                                               .start_ns = start_ns,
                                               .end_ns = time_ns });
        known->sampled_ns = MAX(known->sampled_ns, time_ns);
        cost_ns += MIN(own_cpu_ns(tracker) - started_ns, LARGEST_COST_PER_PROCESS_NS);
        if (checks && slots)
            deadlocks_check(tasks, tracker, known, source, slots, CHECK_COST_NS / count);
    }
    if (checks)
        tasks->next_check_ns = time_ns + CHECK_INTERVAL_NS;
    tasks->next_round_ns = time_ns + MAX(SHORTEST_INTERVAL_NS, cost_ns * CPU_SHARE_DIVISOR);
}

static bool holds(const u32_vec *tids, uint32_t tid)
{
    vec_for_each (held, tids)
        if (*held == tid)
            return true;
    return false;
}

// Every collection waits some microseconds for each thread. One poll may land in that by chance, so
// it takes two in a row to make a stall.
static void poll_collector(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                           int64_t now_ns)
{
    struct task_source *source = runtimes_feature_tasks(tasks->runtimes, known->process);
    u32_vec late = { 0 }, stalling = { 0 };
    source->list_late_threads(source, &late);
    vec_for_each (tid, &late) {
        if (!holds(&known->late_threads, *tid))
            continue;
        vec_push(&stalling, *tid);
        if (!holds(&known->stalling_threads, *tid))
            book_stall(tasks, tracker, *tid, tasks->polled_ns, true);
    }
    vec_for_each (tid, &known->stalling_threads)
        if (!holds(&stalling, *tid))
            book_stall(tasks, tracker, *tid, (tasks->polled_ns + now_ns) / 2, false);
    vec_free(&known->late_threads);
    vec_free(&known->stalling_threads);
    known->late_threads = late;
    known->stalling_threads = stalling;
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)time_ns;
    struct tasks *tasks = (struct tasks *)feature;
    if (tracker->paused || !tasks->processes.len)
        return;
    int64_t now_ns = target_now_ns(tracker->target);
    if (now_ns - tasks->polled_ns >=
        MAX(POLL_INTERVAL_NS, (int64_t)tasks->processes.len * POLL_INTERVAL_PER_PROCESS_NS)) {
        vec_for_each (known, &tasks->processes)
            poll_collector(tasks, tracker, *known, now_ns);
        tasks->polled_ns = now_ns;
    }
    // Events come late, but tasks are read as they are now.
    if (now_ns >= tasks->next_round_ns)
        take_round(tasks, tracker, MIN(now_ns, tracker->deadline_ns));
}

static void finishing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    if (!tracker->paused)
        take_round((struct tasks *)feature, tracker, time_ns);
}

static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct tasks *tasks = (struct tasks *)feature;
    finishing(feature, tracker, time_ns);
    vec_for_each (known, &tasks->processes)
        (*known)->sampled_ns = MAX((*known)->sampled_ns, time_ns);
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)module, (void)bias;
    struct tasks *tasks = (struct tasks *)feature;
    if (process->state[feature->slot] || !runtimes_feature_tasks(tasks->runtimes, process))
        return;
    struct task_process *known = process_state(process, feature, sizeof *known);
    *known = (struct task_process){ .process = process,
                                    .sampled_ns = process->start_ns,
                                    .slot_cost_ns = FIRST_SLOT_COST_NS };
    vec_push(&tasks->processes, known);
    book_process(tasks, tracker, process, true);
}

static void thread_ended(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns)
{
    (void)time_ns;
    if (thread->process->state[feature->slot])
        book_thread_end((struct tasks *)feature, tracker, thread);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)time_ns;
    struct tasks *tasks = (struct tasks *)feature;
    struct task_process *known = process->state[feature->slot];
    if (!known)
        return;
    vec_for_each (item, &tasks->processes)
        if (*item == known)
            *item = tasks->processes.items[--tasks->processes.len];
    vec_free(&known->late_threads);
    vec_free(&known->stalling_threads);
    u64_map_deinit(&known->deadlocked);
    book_process(tasks, tracker, process, false);
}

static void prepare(struct feature *feature, struct builder *builder)
{
    builder->observe_wall = book_thread_time;
    builder->wall_observer = feature;
}

static void destroy(struct feature *feature)
{
    struct tasks *tasks = (struct tasks *)feature;
    vec_free(&tasks->processes);
    booking_deinit(tasks);
    free(tasks);
}

struct feature *tasks_feature_create(struct feature *runtimes)
{
    struct tasks *tasks = xcalloc(1, sizeof *tasks);
    tasks->feature = (struct feature){ .prepare = prepare,
                                       .module_mapped = module_mapped,
                                       .tick = tick,
                                       .finishing = finishing,
                                       .pause_changing = pause_changing,
                                       .thread_ended = thread_ended,
                                       .process_ended = process_ended,
                                       .destroy = destroy };
    tasks->runtimes = runtimes;
    return &tasks->feature;
}
