// Decides when to look at each process. A result is of the present, so it is held back until the
// events have caught up: only then is it known which blocks were freed, and which program ran.
#include "features/memory/memory.h"

#include "features/heap/heap.h"
#include "features/memory/accounts.h"
#include "features/memory/watch.h"
#include "os/clock.h"
#include "protocol/heap.h"
#include "record/builder.h"
#include "runtimes/collector.h"

#define POLL_PERIOD_NS (20 * NS_PER_MS)
#define POLL_PERIOD_EACH_NS (2 * NS_PER_MS) // more for each process, to bound the cost
#define ROUND_PERIOD_NS (250 * NS_PER_MS)
#define SEARCH_PERIOD_NS (250 * NS_PER_MS)
#define SEARCH_BUDGET_NS (60 * NS_PER_S)
#define FINAL_SEARCH_BUDGET_NS (5 * NS_PER_S) // the user waits for it, but the process does not

enum {
    LARGE_PROCESS = 16 << 20,
    CHANGE_PERCENT = 2, // of resident memory, that is worth another round
    // The pause after a look, in multiples of its cost.
    PAUSE_BEFORE_PEAK = 4,
    PAUSE_AFTER_ROUND = 50,
    PAUSE_AFTER_SEARCH = 30,
    // A process that has grown by this part since its last search may soon be killed.
    FAST_GROWTH_PART = 4,
    PAUSE_IN_GROWTH = 3,
};

#define for_each_process(process, tracker) \
    for (size_t at_ = 0; ((process) = next_process(tracker, &at_));)

static struct process *next_process(struct tracker *tracker, size_t *position)
{
    uint64_t pid, process;
    return u64_map_next(&tracker->processes, position, &pid, &process)
               ? (struct process *)(uintptr_t)process
               : NULL;
}

static void prepare(struct feature *feature, struct builder *builder)
{
    struct memory_feature *memory = (struct memory_feature *)feature;
    memory->accounts = accounts_create(builder->profile);
    if (memory->heap)
        heap_feature_observe(memory->heap, accounts_observer(memory->accounts));
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    (void)builder, (void) final;
    accounts_settle(((struct memory_feature *)feature)->accounts);
}

// Resident bytes.

static void post_poll(struct memory_feature *memory, struct tracker *tracker,
                      struct process *process, int64_t events_ns)
{
    struct watched_process *state = watched(memory, process);
    if (state->polled_ns && state->polled_ns <= events_ns) {
        results_post_residency(memory, tracker, process);
        state->polled_ns = 0;
        process->resident_bytes = state->residency.now;
    }
}

static void poll(struct memory_feature *memory, struct tracker *tracker, struct process *process)
{
    struct watched_process *state = watched(memory, process);
    struct residency residency =
        tracker->target->residency(tracker->target, process->space.memory.tid);
    if (!residency.now || memcmp(&residency, &state->residency, sizeof residency) == 0)
        return;
    if (!state->residency.now && !process->began_by_exec && !state->forked_from)
        state->first_highest = residency.highest;
    state->residency = residency;
    state->polled_ns = target_now_ns(tracker->target);
}

// Rounds.

static bool is_large(const struct watched_process *state)
{
    return state->residency.now >= LARGE_PROCESS;
}

static bool exceeds(int64_t bytes, int64_t earlier)
{
    return bytes > earlier + earlier / 100 * CHANGE_PERCENT;
}

static bool round_is_due(struct memory_feature *memory, struct tracker *tracker, int64_t now_ns)
{
    int64_t total = 0, large_count = 0, pause_ns = now_ns - memory->round_end_ns;
    bool is_at_peak = false;
    struct process *process;
    for_each_process(process, tracker)
    {
        const struct watched_process *state = watched(memory, process);
        total += state->residency.now;
        large_count += is_large(state);
        is_at_peak |= exceeds(state->residency.now, state->highest_in_round) &&
                      (is_large(state) || tracker->processes.count == 1);
    }
    is_at_peak |= exceeds(total, memory->highest_total);
    bool has_rested = pause_ns >= MAX(ROUND_PERIOD_NS, PAUSE_AFTER_ROUND * memory->round_cost_ns);
    // Without the heap there are no parts to find, only pages that processes share.
    if (!memory->heap)
        return large_count > 1 && has_rested && tracker->target->list_areas;
    return total &&
           (has_rested || (is_at_peak && pause_ns >= PAUSE_BEFORE_PEAK * memory->round_cost_ns));
}

static void add_reading(struct look *look, const struct process *process)
{
    vec_push(&look->readings,
             (struct area_reading){ .pid = process->pid, .tid = process->space.memory.tid });
}

static void start_round(struct memory_feature *memory, struct tracker *tracker)
{
    memory->round = look_create(tracker->target);
    int64_t total = 0;
    struct process *process;
    for_each_process(process, tracker)
    {
        struct watched_process *state = watched(memory, process);
        if (!state->residency.now || state->has_had_last_look)
            continue;
        add_reading(memory->round, process);
        state->highest_in_round = MAX(state->highest_in_round, state->residency.now);
        total += state->residency.now;
    }
    memory->highest_total = MAX(memory->highest_total, total);
    look_start(memory->round);
}

static void end_round(struct memory_feature *memory, struct tracker *tracker)
{
    look_await(memory->round, false);
    results_post_round(memory, tracker, memory->round);
    memory->round_end_ns = memory->round->end_ns;
    memory->round_cost_ns = memory->round->cost_ns;
    look_destroy(memory->round);
    memory->round = NULL;
}

// The reading of a large process that has been killed is worth a wait. Any other is given up.
static void leave_round(struct memory_feature *memory, struct tracker *tracker,
                        struct process *process, bool keeps_reading)
{
    for (size_t i = 0; memory->round && i < memory->round->readings.len; i++) {
        struct area_reading *reading = &memory->round->readings.items[i];
        if (reading->pid != process->pid)
            continue;
        if (keeps_reading)
            end_round(memory, tracker);
        else
            reading->pid = 0;
    }
}

// Searches for holders, and last looks.

static struct look *prepare_search(struct memory_feature *memory, struct tracker *tracker,
                                   struct process *process, int64_t budget_ns)
{
    struct watched_process *state = watched(memory, process);
    struct look *look = state->look = look_create(tracker->target);
    look->search.memory = process->space.memory;
    look->search.budget_ns = budget_ns;
    vec_append(&look->search.libraries, state->libraries.items, state->libraries.len);
    uint64_t id, value;
    for (size_t at = 0; u64_map_next(&state->objects, &at, &id, &value);)
        vec_push(&look->search.objects,
                 (struct sought_object){ .id = id, .address = value / 2, .is_pooled = value % 2 });
    state->fresh_objects = 0;
    state->resident_at_search = MAX(state->resident_at_search, state->residency.now);
    memory->searches++;
    return look;
}

static void end_look(struct memory_feature *memory, struct tracker *tracker,
                     struct process *process, bool hurry)
{
    struct watched_process *state = watched(memory, process);
    if (!state->look)
        return;
    look_await(state->look, hurry);
    results_post_look(memory, tracker, process, state->look);
    memory->search_end_ns = state->look->end_ns;
    memory->search_cost_ns = state->look->cost_ns;
    memory->searches--;
    look_destroy(state->look);
    state->look = NULL;
}

// One at a time, in the process that has sampled most since its last.
static void start_next_search(struct memory_feature *memory, struct tracker *tracker,
                              int64_t pause_ns)
{
    struct process *process, *chosen = NULL;
    uint64_t most = 0;
    for_each_process(process, tracker)
    {
        const struct watched_process *state = watched(memory, process);
        bool has_grown = state->residency.now - state->resident_at_search >
                         state->resident_at_search / FAST_GROWTH_PART;
        int64_t due_ns =
            memory->search_cost_ns * (has_grown ? PAUSE_IN_GROWTH : PAUSE_AFTER_SEARCH);
        if (state->fresh_objects > most && pause_ns >= MAX(SEARCH_PERIOD_NS, due_ns)) {
            most = state->fresh_objects;
            chosen = process;
        }
    }
    if (chosen)
        look_start(prepare_search(memory, tracker, chosen, SEARCH_BUDGET_NS));
}

// `awaited_since_ns` is 0 for a process that does not wait for it.
static void start_last_look(struct memory_feature *memory, struct tracker *tracker,
                            struct process *process, int64_t awaited_since_ns)
{
    bool is_awaited = awaited_since_ns;
    leave_round(memory, tracker, process, is_large(watched(memory, process)));
    end_look(memory, tracker, process, true);
    poll(memory, tracker, process);
    post_poll(memory, tracker, process, INT64_MAX);
    struct look *look = prepare_search(memory, tracker, process,
                                       is_awaited ? SEARCH_BUDGET_NS : FINAL_SEARCH_BUDGET_NS);
    add_reading(look, process);
    look->search.is_awaited = is_awaited;
    look->search.awaited_since_ns = awaited_since_ns;
    look->agents = is_awaited ? tracker->agents : NULL;
    look->waiting_pid = process->pid;
    watched(memory, process)->has_had_last_look = true;
    look_start(look);
}

// The feature's hooks.

static void tick(struct feature *feature, struct tracker *tracker, int64_t events_ns)
{
    struct memory_feature *memory = (struct memory_feature *)feature;
    int64_t now_ns = target_now_ns(tracker->target);
    if (memory->round && memory->round->is_over && memory->round->end_ns <= events_ns)
        end_round(memory, tracker);
    if (now_ns < memory->poll_due_ns || now_ns > tracker->deadline_ns)
        return;
    memory->poll_due_ns =
        now_ns + POLL_PERIOD_NS + (int64_t)tracker->processes.count * POLL_PERIOD_EACH_NS;
    struct process *process;
    for_each_process(process, tracker)
    {
        const struct watched_process *state = watched(memory, process);
        if (state->look && state->look->is_over && state->look->end_ns <= events_ns)
            end_look(memory, tracker, process, false);
        post_poll(memory, tracker, process, events_ns);
        if (!state->polled_ns && !state->has_had_last_look)
            poll(memory, tracker, process);
    }
    if (!memory->round && round_is_due(memory, tracker, now_ns))
        start_round(memory, tracker);
    if (!memory->searches)
        start_next_search(memory, tracker, now_ns - memory->search_end_ns);
}

static void note_allocation(struct watched_process *state, const struct heap_allocation *sample)
{
    if (!(sample->flags & HEAP_HELD) || !(sample->flags & HEAP_COLLECTED))
        return;
    *u64_map_slot(&state->objects, sample->id & INT64_MAX) =
        sample->address * 2 + !!(sample->flags & HEAP_POOLED);
    state->fresh_objects += !state->has_had_last_look;
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct memory_feature *memory = (struct memory_feature *)feature;
    if (!memory->heap || event->kind < EVENT_HEAP_START || event->kind > EVENT_HEAP_FREE || !thread)
        return;
    struct watched_process *state = watched(memory, thread->process);
    if (event->kind == EVENT_HEAP_START)
        state->is_covered |= ((const struct heap_start *)(event + 1))->coverage & COVERS_NATIVE;
    else if (event->kind == EVENT_HEAP_ALLOCATION && !tracker->paused)
        note_allocation(state, (const struct heap_allocation *)(event + 1));
    else if (event->kind == EVENT_HEAP_FREE)
        u64_map_remove(&state->objects, ((const struct heap_free *)(event + 1))->id & INT64_MAX);
    else if (event->kind == EVENT_HEAP_ENDING)
        start_last_look(memory, tracker, thread->process, event->time_ns);
}

static void process_started(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from)
{
    (void)tracker;
    struct memory_feature *memory = (struct memory_feature *)feature;
    if (!forked_from)
        return;
    watched(memory, process)->forked_from = forked_from->pid;
    watched(memory, process)->is_covered = watched(memory, forked_from)->is_covered;
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)tracker;
    struct memory_feature *memory = (struct memory_feature *)feature;
    if (memory->heap && runtimes_collector()->is_library(module))
        vec_push(&watched(memory, process)->libraries, (struct runtime_library){ module, bias });
}

// What was allocated in a pause was not sampled.
static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)tracker, (void)time_ns;
    ((struct memory_feature *)feature)->was_paused = true;
}

static void finishing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)time_ns;
    struct memory_feature *memory = (struct memory_feature *)feature;
    struct process *process;
    for_each_process(process, tracker) if (memory->heap &&
                                           !watched(memory, process)->has_had_last_look &&
                                           watched(memory, process)->residency.now)
        start_last_look(memory, tracker, process, 0);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    struct memory_feature *memory = (struct memory_feature *)feature;
    struct watched_process *state = watched(memory, process);
    post_poll(memory, tracker, process, process->ends_by_exec ? time_ns : INT64_MAX);
    leave_round(memory, tracker, process, is_large(state) && !process->ends_by_exec);
    end_look(memory, tracker, process, !state->has_had_last_look);
    results_post_end(memory, tracker, process, time_ns);
    vec_free(&state->libraries);
    u64_map_deinit(&state->objects);
}

static void destroy(struct feature *feature)
{
    struct memory_feature *memory = (struct memory_feature *)feature;
    look_destroy(memory->round);
    if (memory->accounts)
        accounts_destroy(memory->accounts);
    free(memory);
}

struct feature *memory_feature_create(struct feature *heap)
{
    struct memory_feature *memory = xcalloc(1, sizeof *memory);
    // It labels the heap's blocks, so it must see a process's end before the heap does.
    memory->feature = (struct feature){ .sets_context = true,
                                        .prepare = prepare,
                                        .event = on_event,
                                        .process_started = process_started,
                                        .module_mapped = module_mapped,
                                        .process_ended = process_ended,
                                        .pause_changing = pause_changing,
                                        .tick = tick,
                                        .finishing = finishing,
                                        .checkpoint = checkpoint,
                                        .destroy = destroy };
    memory->heap = heap;
    return &memory->feature;
}
