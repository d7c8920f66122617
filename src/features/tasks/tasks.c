// Samples the tasks that are on no thread. Each round reads all of them, or if they are too many,
// one from each stretch of slots, which then stands for its stretch. The slots of a stretch take
// turns, so a task that stays parked is read at even intervals, and its time has little noise.
//
// Most slots may hold ended tasks, and the few live ones would then be met too rarely. So a task
// that has been met is followed: later rounds read it by its id, for itself alone, and skip its
// slot.
#include "features/runtimes.h"
#include "features/tasks/internal.h"
#include "os/clock.h"
#include "record/post.h"

enum {
    CPU_SHARE_DIVISOR = 90, // rounds get this fraction of one CPU
    FEWEST_SLOTS = 16,      // of a process in a round
    MOST_FOLLOWED = 64,
    ELDERS_READ = 256,
    CROWD = 1000, // of parked tasks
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
#define ELDERS_INTERVAL_NS (500 * NS_PER_MS)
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

static size_t common_divisor(size_t a, size_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

// Neighbouring slots hold similar tasks. A step of the golden ratio spreads even a few turns evenly
// over the stretch, and one that shares no factor with it comes to every slot.
static size_t turn_step(size_t stretch)
{
    size_t step = stretch * 618 / 1000;
    while (common_divisor(stretch, step) > 1)
        step++;
    return step;
}

static bool holds_id(const u64_vec *ids, uint64_t id)
{
    vec_for_each (held, ids)
        if (*held == id)
            return true;
    return false;
}

static void book_task(struct tasks *tasks, struct tracker *tracker, struct process *process,
                      const struct task *task, struct parked_time time)
{
    time.queue = task->queue;
    book_parked(tasks, tracker, process, tracker_unwind_task(tracker, process, task->snapshot),
                time);
}

// Some of them are young, and end at once. So they may overfill the list, and not crowd out the
// old.
static void follow_elders(struct task_process *known, struct task_source *source, int64_t time_ns)
{
    if (time_ns < known->next_elders_ns)
        return;
    known->next_elders_ns = time_ns + ELDERS_INTERVAL_NS;
    AUTO_VEC u64_vec elders = { 0 };
    source->list_elders(source, ELDERS_READ, &elders);
    vec_for_each (id, &elders)
        if (known->followed.len < 2 * MOST_FOLLOWED && !holds_id(&known->followed, *id))
            vec_push(&known->followed, *id);
}

// Appends to `alive` those that are worth reading again.
static void read_followed(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                          struct task_source *source, struct parked_time time, u64_vec *alive)
{
    vec_for_each (id, &known->followed) {
        struct task task;
        enum task_outcome outcome = source->read_task(source, *id, &task);
        if (outcome == TASK_MOVED)
            post_tally(tracker, TALLY_TASKS_MOVED, 1);
        if (outcome == TASK_OFF_THREAD)
            book_task(tasks, tracker, known->process, &task, time);
        if (outcome != TASK_NONE)
            vec_push(alive, *id);
    }
}

static void sample_slots(struct tasks *tasks, struct tracker *tracker, struct task_process *known,
                         struct task_source *source, size_t slots, struct parked_time time)
{
    size_t stretch = choose_stretch(tasks, known, slots);
    size_t turn = tasks->rounds % stretch * turn_step(stretch);
    u64_vec alive = { 0 };
    if (stretch == 1)
        known->followed.len = 0;
    else
        follow_elders(known, source, time.end_ns);
    read_followed(tasks, tracker, known, source, time, &alive);

    int64_t started_ns = own_cpu_ns(tracker), read = 0, moved = 0, parked = 0;
    time.amount_ns *= (int64_t)stretch;
    for (size_t first = 0; first < slots; first += stretch, read++) {
        size_t slot = first + (hash_u64(first) % stretch + turn) % stretch;
        struct task task;
        enum task_outcome outcome =
            slot < slots ? source->read_slot(source, slot, true, &task) : TASK_NONE;
        if (outcome == TASK_NONE || holds_id(&known->followed, task.id))
            continue;
        moved += outcome == TASK_MOVED;
        if (alive.len < MOST_FOLLOWED && !holds_id(&alive, task.id))
            vec_push(&alive, task.id);
        if (outcome != TASK_OFF_THREAD)
            continue;
        parked++;
        book_task(tasks, tracker, known->process, &task, time);
    }
    int64_t cost_ns = (own_cpu_ns(tracker) - started_ns) / MAX(read, 1);
    known->slot_cost_ns = (3 * known->slot_cost_ns + MIN(cost_ns, 4 * known->slot_cost_ns)) / 4 + 1;
    if (moved)
        post_tally(tracker, TALLY_TASKS_MOVED, moved);
    if (parked && stretch > 1)
        post_tally(tracker, TALLY_TASKS_SCALED, parked);
    // Among many parked tasks, a few exact ones would only take reads from the rest.
    if (stretch > 1 && parked > read / 2 && (size_t)parked * stretch > CROWD) {
        alive.len = 0;
        known->next_elders_ns = time.end_ns + ELDERS_INTERVAL_NS;
    } else if (stretch == 1) {
        alive.len = 0;
        known->next_elders_ns = 0;
    }
    vec_free(&known->followed);
    known->followed = alive;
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
    vec_free(&known->followed);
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
