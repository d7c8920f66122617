#include "features/regions/regions.h"

#include "base/sort.h"
#include "capture/agent/region_logs.h"
#include "features/regions/state.h"
#include "os/clock.h"
#include "record/builder.h"
#include "record/post.h"

#define TOTALS_PERIOD_NS (250 * NS_PER_MS)
// A log that takes longer than this over a block is not worth keeping in memory.
#define SLOW_BLOCK_NS (4 * NS_PER_MS)

struct log_reader {
    int64_t due_ns; // it has no entry before this
    struct region_log *log;
    uint64_t token, position;
    int64_t time_ns;               // of the last entry read
    int64_t block_ns;              // when the current block began
    struct thread_regions *writer; // NULL while it is vacant
};

struct region_process {
    struct process_regions open;
    VEC(struct log_reader) readers;
    int64_t due_ns; // the earliest of theirs
    bool cut_short; // by an exec, or the end of the recording
};

struct regions_feature {
    struct feature feature;
    struct region_logs *logs;
    struct region_ledger ledger;
    VEC(struct process *) active; // those with a log
    // Entries that concern a whole process wait here, to be applied in order of time.
    VEC(struct log_entry) shared;
    u64_vec order;
    int64_t totals_ns;
};

static struct region_process *process_of(struct regions_feature *regions, struct process *process)
{
    struct region_process *state = process_state(process, &regions->feature, sizeof *state);
    state->open.ledger = &regions->ledger;
    return state;
}

static struct thread_regions *thread_of(struct regions_feature *regions, struct thread *thread)
{
    struct thread_regions *state = thread_state(thread, &regions->feature, sizeof *state);
    state->thread = thread;
    state->process = &process_of(regions, thread->process)->open;
    return state;
}

// NULL for a process that has never had a region, which is nearly all of them.
static struct region_process *known_process(const struct regions_feature *regions,
                                            const struct process *process)
{
    return process->state[regions->feature.slot];
}

static void release_block(struct log_reader *reader)
{
    region_log_release(reader->log, reader->position & -(uint64_t)LOG_BLOCK_WORDS,
                       reader->time_ns - reader->block_ns > SLOW_BLOCK_NS);
    reader->block_ns = reader->time_ns;
}

static struct log_entry *next_shared(struct regions_feature *regions)
{
    vec_reserve(&regions->shared, regions->shared.len + 1);
    return &regions->shared.items[regions->shared.len++];
}

// Reads the entries up to `until_ns`. `now_ns` is the true time.
static void read_log(struct regions_feature *regions, struct log_reader *reader, int64_t until_ns,
                     int64_t now_ns)
{
    const uint64_t *words = reader->log->words;
    uint64_t head = atomic_load_explicit(&reader->log->head, memory_order_acquire);
    reader->due_ns = now_ns;
    if (head - reader->position > LOG_WORDS)
        return;
    reader->writer->owner = thread_owner(reader->writer->thread);
    while ((int64_t)(head - reader->position) > 0) {
        uint64_t at = reader->position, word = words[at % LOG_WORDS];
        int64_t time_ns = reader->time_ns + (int64_t)(word >> LOG_DELAY_SHIFT);
        if (time_ns > until_ns) {
            reader->due_ns = time_ns;
            return;
        }
        reader->time_ns = time_ns;
        enum log_kind kind = word % (1 << LOG_KIND_BITS);
        struct log_entry own, *entry = kind < LOG_FIRST_SHARED ? &own : next_shared(regions);
        // A thread that lost the CPU may publish an entry late.
        entry->time_ns = MAX(time_ns, regions->ledger.flipped_ns);
        entry->kind = kind;
        entry->name = (word >> LOG_KIND_BITS) % (1 << LOG_NAME_BITS);
        entry->thread = reader->writer;
        if (kind < LOG_FIRST_SHARED) {
            regions_apply(entry);
            reader->position++;
        } else {
            entry->first = words[(at + 1) % LOG_WORDS];
            entry->second = words[(at + 2) % LOG_WORDS];
            reader->position += LOG_LONGEST_ENTRY;
        }
        if ((at ^ reader->position) >= LOG_BLOCK_WORDS)
            release_block(reader);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct log_entry *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

// `runs` is the number of logs that they came from.
static void apply_shared(struct regions_feature *regions, size_t runs)
{
    int64_t first_ns = INT64_MAX, last_ns = 0;
    for (size_t i = 0; runs > 1 && i < regions->shared.len; i++) {
        first_ns = MIN(first_ns, regions->shared.items[i].time_ns);
        last_ns = MAX(last_ns, regions->shared.items[i].time_ns);
    }
    if (runs > 1 && regions->shared.len > 256 && last_ns - first_ns <= UINT32_MAX) {
        vec_resize(&regions->order, regions->shared.len);
        for (size_t i = 0; i < regions->shared.len; i++)
            regions->order.items[i] =
                (uint64_t)(regions->shared.items[i].time_ns - first_ns) << 32 | i;
        sort_by_upper_half(&regions->order);
        vec_for_each (item, &regions->order)
            regions_apply(&regions->shared.items[(uint32_t)*item]);
    } else {
        if (runs > 1)
            vec_sort(&regions->shared, compare_entries);
        vec_for_each (entry, &regions->shared)
            regions_apply(entry);
    }
    regions->shared.len = 0;
}

static void advance(struct regions_feature *regions, struct region_process *process,
                    int64_t until_ns)
{
    if (until_ns < process->due_ns)
        return;
    int64_t now_ns = target_now_ns(regions->ledger.tracker->target);
    size_t runs = 0;
    process->due_ns = INT64_MAX;
    vec_for_each (reader, &process->readers) {
        size_t before = regions->shared.len;
        if (reader->due_ns <= until_ns)
            read_log(regions, reader, until_ns, now_ns);
        runs += regions->shared.len > before;
        process->due_ns = MIN(process->due_ns, reader->due_ns);
    }
    apply_shared(regions, runs);
}

static void advance_all(struct feature *feature, int64_t time_ns)
{
    struct regions_feature *regions = (struct regions_feature *)feature;
    vec_for_each (process, &regions->active) {
        advance(regions, process_of(regions, *process), time_ns);
        vec_for_each (thread, &(*process)->threads)
            regions_relabel(thread_of(regions, *thread));
    }
}

static struct log_reader *reader_for(struct regions_feature *regions, struct process *process,
                                     uint64_t token)
{
    struct region_process *state = process_of(regions, process);
    vec_for_each (reader, &state->readers)
        if (reader->token == token)
            return reader;
    struct region_log *log = region_logs_take(regions->logs, process->pid, token);
    if (!log)
        return NULL;
    if (!state->readers.len)
        vec_push(&regions->active, process);
    vec_push(&state->readers, (struct log_reader){ .log = log, .token = token });
    return &vec_last(&state->readers);
}

static void start_log(struct regions_feature *regions, struct thread *thread,
                      const struct event *event)
{
    const struct region_log_start *start = (const struct region_log_start *)(event + 1);
    struct log_reader *reader = reader_for(regions, thread->process, start->token);
    if (!reader)
        return;
    // A process in a time namespace has a clock of its own.
    bool same_clock =
        start->time_ns <= event->time_ns && start->time_ns > event->time_ns - NS_PER_S;
    reader->time_ns = reader->block_ns = same_clock ? start->time_ns : event->time_ns;
    reader->position = start->position;
    reader->writer = thread_of(regions, thread);
    reader->due_ns = process_of(regions, thread->process)->due_ns = 0;
}

// A forked child goes on inside its parent's regions, and may end them.
static void inherit(struct regions_feature *regions, struct tracker *tracker, struct thread *child,
                    const struct fork_event *fork)
{
    struct thread *parent = u64_map_pointer(&tracker->threads, fork->parent_tid);
    if (!parent || parent->process == child->process || !known_process(regions, parent->process))
        return;
    advance(regions, process_of(regions, parent->process), fork->event.time_ns);
    struct thread_regions *from = thread_of(regions, parent), *to = thread_of(regions, child);
    vec_append(&to->nested, from->nested.items, from->nested.len);
    to->inherited = to->nested.len;
    to->process->is_fork = true;
}

static void apply_event(struct regions_feature *regions, struct tracker *tracker,
                        struct thread *thread, const struct event *event)
{
    const struct region_name_id *named = (const struct region_name_id *)(event + 1);
    switch (event->kind) {
    case EVENT_REGION_LOG:
        return start_log(regions, thread, event);
    case EVENT_REGION_NAME:
        return process_regions_name(&process_of(regions, thread->process)->open, named->id,
                                    (const char *)(named + 1));
    case EVENT_REGION_GAP:
        return thread_regions_end(thread_of(regions, thread), false,
                                  thread_of(regions, thread)->settled_ns);
    case EVENT_THREAD_TITLE:
        thread->name = tracker_intern(tracker, (const char *)(event + 1));
        return;
    case EVENT_FORK:
        return inherit(regions, tracker, thread, (const struct fork_event *)event);
    case EVENT_THREAD_EXIT:
        if (known_process(regions, thread->process))
            thread_of(regions, thread)->exited = true;
        return;
    default:
        return;
    }
}

static void count_loss(struct regions_feature *regions, const struct agent_lost_event *lost)
{
    if (lost->record_kind >= RECORD_REGION_LOG && lost->record_kind <= RECORD_PAUSE &&
        lost->record_kind != RECORD_REGION_GAP)
        regions->ledger.losses.calls += (int64_t)lost->count;
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct regions_feature *regions = (struct regions_feature *)feature;
    if (event->kind == EVENT_AGENT_LOST)
        count_loss(regions, (const struct agent_lost_event *)event);
    if (!thread)
        return;
    if (known_process(regions, thread->process))
        advance(regions, known_process(regions, thread->process), event->time_ns);
    apply_event(regions, tracker, thread, event);
    if (known_process(regions, thread->process))
        regions_relabel(thread_of(regions, thread));
}

static void unwinding(struct feature *feature, struct tracker *tracker, struct thread *thread,
                      const struct snapshot *snapshot)
{
    (void)tracker;
    struct regions_feature *regions = (struct regions_feature *)feature;
    if (!known_process(regions, thread->process))
        return;
    struct thread_regions *state = thread_of(regions, thread);
    state->sp = snapshot->registers.value[REGISTER_SP];
    regions_relabel(state);
}

static void thread_ended(struct feature *feature, struct tracker *tracker, struct thread *thread,
                         int64_t time_ns)
{
    (void)tracker;
    struct regions_feature *regions = (struct regions_feature *)feature;
    struct region_process *process = known_process(regions, thread->process);
    if (!process)
        return;
    advance(regions, process, time_ns);
    struct thread_regions *state = thread_of(regions, thread);
    vec_for_each (reader, &process->readers) {
        if (reader->writer != state)
            continue;
        // Without perf events, the time of an exit is only when the thread was last seen.
        if (state->exited) {
            read_log(regions, reader, target_now_ns(regions->ledger.tracker->target), 0);
            apply_shared(regions, 1);
            time_ns = MAX(time_ns, reader->time_ns);
        }
        reader->writer = NULL;
        reader->due_ns = INT64_MAX;
        reader->log->vacant = state->exited;
    }
    regions_relabel(state);
    process->cut_short = !state->exited;
    thread_regions_end(state, state->exited, time_ns);
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)tracker;
    struct regions_feature *regions = (struct regions_feature *)feature;
    struct region_process *state = known_process(regions, process);
    if (!state)
        return;
    process_regions_end(&state->open, !state->cut_short, time_ns);
    region_ledger_post_totals(&regions->ledger);
    vec_for_each (reader, &state->readers)
        region_log_close(reader->log);
    vec_free(&state->readers);
    vec_for_each (active, &regions->active)
        if (*active == process)
            *active = regions->active.items[--regions->active.len];
}

static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)tracker;
    advance_all(feature, time_ns);
    region_ledger_flip(&((struct regions_feature *)feature)->ledger, time_ns);
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)tracker;
    struct regions_feature *regions = (struct regions_feature *)feature;
    advance_all(feature, time_ns);
    if (time_ns - regions->totals_ns < TOTALS_PERIOD_NS)
        return;
    regions->totals_ns = time_ns;
    region_ledger_post_losses(&regions->ledger);
    region_ledger_post_totals(&regions->ledger);
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    if (final)
        region_ledger_add_findings(&((struct regions_feature *)feature)->ledger, builder->profile);
}

static void destroy(struct feature *feature)
{
    struct regions_feature *regions = (struct regions_feature *)feature;
    region_logs_destroy(regions->logs);
    region_ledger_deinit(&regions->ledger);
    vec_free(&regions->active);
    vec_free(&regions->shared);
    vec_free(&regions->order);
    free(regions);
}

struct feature *regions_feature_create(struct tracker *tracker)
{
    struct regions_feature *regions = xcalloc(1, sizeof *regions);
    regions->feature = (struct feature){ .sets_context = true,
                                         .event = on_event,
                                         .unwinding = unwinding,
                                         .thread_ended = thread_ended,
                                         .process_ended = process_ended,
                                         .pause_changing = pause_changing,
                                         .tick = tick,
                                         .checkpoint = checkpoint,
                                         .destroy = destroy };
    regions->logs = region_logs_create(tracker->agents);
    regions->ledger.tracker = tracker;
    return &regions->feature;
}
