#include "features/regions/state.h"

#include "os/clock.h"
#include "record/post.h"

#include <math.h>

enum {
    DEEPEST_NESTING = 1 << 16
};
#define SETTLE_PERIOD_NS NS_PER_MS
// The clocks of two threads differ by less than this.
#define CLOCK_SKEW_NS (10 * NS_PER_US)

struct counter {
    double value;
    struct counter_curve curve;
};

void process_regions_name(struct process_regions *process, uint64_t id, const char *text)
{
    if (id >= 1 << LOG_NAME_BITS)
        return;
    if (id >= process->names.len)
        vec_resize(&process->names, id + 1);
    process->names.items[id] = region_ledger_name(process->ledger, text);
    process->ledger->losses.out_of_names |= id == REGION_OTHER_NAME;
}

static inline struct region_name *name_of(const struct log_entry *entry)
{
    const struct process_regions *process = entry->thread->process;
    struct region_name *name =
        entry->name < process->names.len ? process->names.items[entry->name] : NULL;
    return name ?: region_ledger_name(process->ledger, "[unnamed]");
}

static const struct open_region *newer(const struct open_region *region, const struct span *span)
{
    return span && (!region || span->region.start_ns > region->start_ns) ? &span->region : region;
}

void regions_relabel(struct thread_regions *state)
{
    const struct spans *spans = &state->process->spans;
    const struct open_region *region = state->nested.len ? &vec_last(&state->nested) : NULL;
    region = newer(newer(region, state->newest_overlapped), spans_on_stack(spans, state->sp));
    region = region ?: newer(NULL, spans->newest_phase);
    state->thread->region = region ? region->name->text : NULL;
}

// CPU time that has no sample, such as the kernel's, must be booked while the thread still has the
// region's label. For very short regions that is done only at intervals, which picks each region in
// proportion to its length.
static void settle(struct thread_regions *state, int64_t time_ns)
{
    if (time_ns - state->settled_ns < SETTLE_PERIOD_NS)
        return;
    state->settled_ns = time_ns;
    regions_relabel(state);
    tracker_announce_region_change(state->process->ledger->tracker, state->thread, time_ns);
}

static void begin_nested(struct thread_regions *state, struct region_name *name, int64_t time_ns)
{
    struct region_ledger *ledger = state->process->ledger;
    if (state->nested.len < DEEPEST_NESTING) {
        vec_reserve(&state->nested, state->nested.len + 1);
        region_ledger_open(ledger, name, time_ns, &state->nested.items[state->nested.len++]);
    } else {
        state->untracked++;
        region_fault_add(&ledger->losses.too_many, name->text);
    }
}

static void end_nested(struct thread_regions *state, int64_t time_ns)
{
    struct region_ledger *ledger = state->process->ledger;
    if (state->untracked)
        state->untracked--;
    else if (!state->nested.len)
        region_fault_add(&ledger->unbalanced, state->thread->name);
    else if (state->nested.len == state->inherited)
        state->inherited = --state->nested.len;
    else
        region_ledger_close(ledger, &state->nested.items[--state->nested.len], MARKER_REGION,
                            &state->owner, time_ns);
}

// When a span is handed to another thread within nanoseconds, its end may be stamped first.
static void note_early_end(const struct log_entry *entry)
{
    struct process_regions *process = entry->thread->process;
    const struct thread *thread = entry->thread->thread;
    process->early_ends[process->early_end_count++ % ARRAY_LEN(process->early_ends)] =
        (struct early_end){ entry->first, entry->time_ns, thread->tid };
    process->early_ends_expire_ns = entry->time_ns + CLOCK_SKEW_NS;
    if (!process->is_fork)
        region_fault_add(&process->ledger->unbalanced, thread->name);
}

static bool take_early_end(const struct log_entry *begin)
{
    struct process_regions *process = begin->thread->process;
    if (begin->time_ns >= process->early_ends_expire_ns)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(process->early_ends); i++) {
        struct early_end *end = &process->early_ends[i];
        if (end->key != begin->first || !end->tid || end->tid == begin->thread->thread->tid ||
            begin->time_ns - end->time_ns > CLOCK_SKEW_NS)
            continue;
        end->tid = 0;
        process->ledger->unbalanced.count -= !process->is_fork;
        return true;
    }
    return false;
}

// False when the key has none.
static bool end_span(struct process_regions *process, uint64_t key, int64_t time_ns)
{
    const struct span *span = spans_innermost(&process->spans, key);
    if (!span)
        return false;
    region_ledger_close(process->ledger, &span->region,
                        span->kind == LOG_FRAME_BEGIN ? MARKER_FRAME : MARKER_REGION, &span->owner,
                        time_ns);
    spans_close(&process->spans, key);
    return true;
}

static void begin_span(const struct log_entry *entry, struct span **newest)
{
    struct process_regions *process = entry->thread->process;
    struct span *span = spans_open(&process->spans, entry->first, newest);
    if (!span) {
        region_fault_add(&process->ledger->losses.too_many, name_of(entry)->text);
        return;
    }
    region_ledger_open(process->ledger, name_of(entry), entry->time_ns, &span->region);
    span->owner = entry->thread->owner;
    span->kind = entry->kind;
    span->began_paused = process->ledger->tracker->paused;
    if (take_early_end(entry))
        end_span(process, entry->first, entry->time_ns);
}

static void end_event_as_instant(struct process_regions *process, uint64_t key)
{
    const struct span *span = spans_innermost(&process->spans, key);
    if (!span)
        return;
    if (!span->began_paused)
        region_ledger_mark(process->ledger, span->region.name, &span->owner, span->region.start_ns);
    spans_close(&process->spans, key);
}

static void add_whole_frame(const struct log_entry *entry)
{
    struct region_ledger *ledger = entry->thread->process->ledger;
    if (entry->first < entry->second || entry->first > (uint64_t)entry->time_ns)
        return;
    struct open_region frame;
    region_ledger_open(ledger, name_of(entry), entry->time_ns - (int64_t)entry->first, &frame);
    region_ledger_close(ledger, &frame, MARKER_FRAME, &entry->thread->owner,
                        entry->time_ns - (int64_t)entry->second);
}

static void change_counter(const struct log_entry *entry)
{
    struct process_regions *process = entry->thread->process;
    struct region_ledger *ledger = process->ledger;
    const char *name = name_of(entry)->text;
    struct counter *counter = u64_map_pointer(&process->counters, (uintptr_t)name);
    if (!counter) {
        counter = xcalloc(1, sizeof *counter);
        counter->curve =
            (struct counter_curve){ .name = name,
                                    .owner = process_owner(entry->thread->thread->process) };
        *u64_map_slot(&process->counters, (uintptr_t)name) = (uintptr_t)counter;
    }
    double value;
    memcpy(&value, &entry->first, sizeof value);
    value += entry->kind == LOG_COUNTER_ADD ? counter->value : 0;
    if (!isfinite(value))
        return;
    counter->value = value;
    if (!ledger->tracker->paused)
        curve_add(&ledger->points, ledger->tracker, &counter->curve,
                  (struct curve_point){ entry->time_ns, value });
}

static __attribute__((noinline)) void apply_shared(const struct log_entry *entry)
{
    struct thread_regions *state = entry->thread;
    struct process_regions *process = state->process;
    switch (entry->kind) {
    case LOG_OVERLAPPED_BEGIN:
        return begin_span(entry, &state->newest_overlapped);
    case LOG_PHASE_BEGIN:
        return begin_span(entry, &process->spans.newest_phase);
    case LOG_TASK_BEGIN:
        state->sp = entry->first;
        spans_note_stack(&process->spans, entry->first, entry->second);
        return begin_span(entry, NULL);
    case LOG_SPAN_END:
        if (!end_span(process, entry->first, entry->time_ns))
            note_early_end(entry);
        return;
    case LOG_EVENT_BEGIN:
        end_event_as_instant(process, entry->first);
        return begin_span(entry, NULL);
    case LOG_FRAME_BEGIN:
        if (!spans_innermost(&process->spans, entry->first))
            begin_span(entry, NULL);
        return;
    case LOG_FRAME_END:
        end_span(process, entry->first, entry->time_ns);
        return;
    case LOG_FRAME:
        return add_whole_frame(entry);
    case LOG_COUNTER_SET:
    case LOG_COUNTER_ADD:
        return change_counter(entry);
    default:
        return;
    }
}

void regions_apply(const struct log_entry *entry)
{
    struct thread_regions *state = entry->thread;
    struct region_ledger *ledger = state->process->ledger;
    settle(state, entry->time_ns);
    if (entry->kind == LOG_BEGIN)
        begin_nested(state, name_of(entry), entry->time_ns);
    else if (entry->kind == LOG_END)
        end_nested(state, entry->time_ns);
    else if (entry->kind != LOG_MARK)
        apply_shared(entry);
    else if (!ledger->tracker->paused)
        region_ledger_mark(ledger, name_of(entry), &state->owner, entry->time_ns);
}

void thread_regions_end(struct thread_regions *state, bool exited, int64_t time_ns)
{
    for (size_t i = state->inherited; exited && i < state->nested.len; i++)
        region_fault_add(&state->process->ledger->unended, state->nested.items[i].name->text);
    state->untracked = 0;
    while (state->nested.len)
        end_nested(state, time_ns);
    vec_free(&state->nested);
    spans_unlist(&state->newest_overlapped);
}

static void end_spans_of(struct process_regions *process, uint64_t key, bool exited,
                         int64_t time_ns)
{
    for (const struct span *span; (span = spans_innermost(&process->spans, key));) {
        if (span->kind == LOG_EVENT_BEGIN) {
            end_event_as_instant(process, key);
            continue;
        }
        if (exited && span->kind != LOG_FRAME_BEGIN)
            region_fault_add(&process->ledger->unended, span->region.name->text);
        end_span(process, key, time_ns);
    }
}

void process_regions_end(struct process_regions *process, bool exited, int64_t time_ns)
{
    AUTO_VEC u64_vec keys = spans_keys(&process->spans);
    vec_for_each (key, &keys)
        end_spans_of(process, *key, exited, time_ns);
    spans_deinit(&process->spans);

    uint64_t name, value;
    for (size_t at = 0; u64_map_next(&process->counters, &at, &name, &value);) {
        AUTO_FREE struct counter *counter = (struct counter *)(uintptr_t)value;
        curve_flush(&process->ledger->points, process->ledger->tracker, &counter->curve);
    }
    u64_map_deinit(&process->counters);
    vec_free(&process->names);
}
