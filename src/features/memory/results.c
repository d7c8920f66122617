#include "features/heap/heap.h"
#include "features/memory/accounts.h"
#include "features/memory/watch.h"
#include "record/builder.h"
#include "record/post.h"

#include <inttypes.h>

enum {
    LARGEST_STUB_AREA = 256 << 10 // the kernel may have joined a larger one with a JIT's
};

static const struct finding_kind cut_short = {
    FINDING_SEARCH_CUT, SEVERITY_NOTE,
    "The last search of the heap of {subject} was not completed, so old objects that were dropped "
    "since its last full collection count as live."
};

// Every note's payload begins with one. The builder fills in its labels.
struct about_process {
    struct account_holder holder;
    size_t count; // of the items that follow
};

struct verdict {
    uint64_t id;
    const char *holder; // interned; NULL for an object that is unreachable
};

// On the builder's thread.

static struct accounts *accounts_of(const struct note *note)
{
    return ((struct memory_feature *)note->context)->accounts;
}

// NULL without --heap.
static struct heap_ledger *ledger_of(const struct note *note)
{
    struct feature *heap = ((struct memory_feature *)note->context)->heap;
    return heap ? heap_feature_ledger(heap) : NULL;
}

static const void *items_of(const struct note *note)
{
    return (const struct about_process *)note_payload(note) + 1;
}

static size_t count_of(const struct note *note)
{
    return ((const struct about_process *)note_payload(note))->count;
}

// False for a process that has no labels of its own.
static bool find_holder(struct builder *builder, const struct note *note,
                        struct account_holder *holder)
{
    if (!builder_tells_apart(builder, note->owner.pid))
        return false;
    *holder = ((const struct about_process *)note_payload(note))->holder;
    holder->label_set = builder_labels(builder, &note->owner, 0);
    holder->start_ns = builder_time(builder, holder->start_ns);
    return true;
}

static void apply_residency(struct builder *builder, const struct note *note)
{
    struct account_holder holder;
    if (find_holder(builder, note, &holder))
        accounts_note_residency(accounts_of(note), &holder,
                                *(const struct residency *)items_of(note),
                                builder_time(builder, note->time_ns));
}

static void apply_areas(struct builder *builder, const struct note *note)
{
    struct account_holder holder;
    if (find_holder(builder, note, &holder))
        accounts_note_areas(accounts_of(note), &holder, ledger_of(note), items_of(note),
                            count_of(note), builder_time(builder, note->time_ns));
}

static void apply_round(struct builder *builder, const struct note *note)
{
    accounts_end_round(accounts_of(note), builder_time(builder, note->time_ns));
}

static void apply_verdicts(struct builder *builder, const struct note *note)
{
    struct heap_ledger *ledger = ledger_of(note);
    int64_t time_ns = builder_time(builder, note->time_ns);
    const struct verdict *verdicts = items_of(note);
    for (size_t i = 0; i < count_of(note); i++) {
        if (verdicts[i].holder)
            heap_ledger_set_holder(ledger, note->owner.pid, verdicts[i].id, verdicts[i].holder,
                                   time_ns);
        else
            heap_ledger_drop(ledger, note->owner.pid, verdicts[i].id, time_ns);
    }
}

static void apply_search_time(struct builder *builder, const struct note *note)
{
    AUTO_FREE char *text = xasprintf("%" PRId64, *(const int64_t *)note_payload(note));
    profile_set_fact(builder->profile, FACT_LONGEST_SEARCH_NS, text);
}

static void apply_end(struct builder *builder, const struct note *note)
{
    // What the ledger infers at the end belongs in the accounts, so it cannot wait for its own
    // note.
    if (ledger_of(note))
        heap_ledger_end_process(ledger_of(note), note->owner.pid,
                                builder_time(builder, note->time_ns));
    accounts_end_process(accounts_of(note), note->owner.pid,
                         builder_labels(builder, &note->owner, 0));
}

// On the tracker's thread.

static void post(struct memory_feature *memory, struct tracker *tracker, struct process *process,
                 void (*apply)(struct builder *, const struct note *), int64_t time_ns,
                 const void *items, size_t count, size_t item_size)
{
    const struct watched_process *state = watched(memory, process);
    struct about_process about = { { process->pid, 0,
                                     state->is_covered && !memory->was_paused && !tracker->paused,
                                     state->forked_from, process->start_ns },
                                   count };
    AUTO_VEC buffer payload = { 0 };
    buffer_add(&payload, &about, sizeof about);
    buffer_add(&payload, items, count * item_size);
    post_note(tracker,
              (struct note){ .apply = apply,
                             .context = memory,
                             .owner = process_owner(process),
                             .time_ns = time_ns },
              NULL, payload.items, payload.len);
}

void results_post_residency(struct memory_feature *memory, struct tracker *tracker,
                            struct process *process)
{
    const struct watched_process *state = watched(memory, process);
    struct residency residency = state->residency;
    residency.highest = residency.highest > state->first_highest ? residency.highest : 0;
    post(memory, tracker, process, apply_residency, state->polled_ns, &residency, 1,
         sizeof residency);
}

static void post_readings(struct memory_feature *memory, struct tracker *tracker,
                          const struct look *look)
{
    vec_for_each (reading, &look->readings) {
        struct process *process = u64_map_pointer(&tracker->processes, reading->pid);
        if (!process)
            continue;
        vec_for_each (area, &reading->areas)
            if (area->kind == AREA_CODE && memory->heap &&
                area->limit - area->start <= LARGEST_STUB_AREA &&
                heap_feature_has_stubs(memory->heap, process, area->start, area->limit))
                area->kind = AREA_AGENT;
        if (reading->areas.len)
            post(memory, tracker, process, apply_areas, reading->time_ns, reading->areas.items,
                 reading->areas.len, sizeof *reading->areas.items);
    }
}

void results_post_round(struct memory_feature *memory, struct tracker *tracker,
                        const struct look *round)
{
    post_readings(memory, tracker, round);
    post_note(tracker,
              (struct note){ .apply = apply_round, .context = memory, .time_ns = round->end_ns },
              NULL, NULL, 0);
}

static void post_verdicts(struct memory_feature *memory, struct tracker *tracker,
                          struct process *process, const struct look *look, bool of_reached)
{
    AUTO_VEC VEC(struct verdict) verdicts = { 0 };
    vec_for_each (object, &look->search.objects) {
        const char *holder =
            object->holder ? strtab_text(&look->search.holders, object->holder) : NULL;
        if (!holder != of_reached)
            vec_push(&verdicts, (struct verdict){ object->id, tracker_intern(tracker, holder) });
    }
    if (verdicts.len)
        post(memory, tracker, process, apply_verdicts, look->end_ns, verdicts.items, verdicts.len,
             sizeof *verdicts.items);
}

void results_post_look(struct memory_feature *memory, struct tracker *tracker,
                       struct process *process, const struct look *look)
{
    post_verdicts(memory, tracker, process, look, true);
    if (look->search.is_whole && look->cost_ns > memory->longest_search_ns) {
        memory->longest_search_ns = look->cost_ns;
        post_note(tracker, (struct note){ .apply = apply_search_time }, NULL, &look->cost_ns,
                  sizeof look->cost_ns);
    }
    if (look->search.is_awaited && look->search.objects.len && !look->search.is_whole)
        post_finding(tracker, (struct finding){ .kind = &cut_short, .subject = process->name });
    // A program often reaches its peak just before it lets go of its data and exits. So the reading
    // counts once for the peak, and once more for the end, after the garbage is known.
    if (look->readings.len)
        results_post_round(memory, tracker, look);
    // In a process that runs on, an object may have been moved to where the search had been.
    if (look->search.is_awaited && look->search.is_whole) {
        post_verdicts(memory, tracker, process, look, false);
        results_post_round(memory, tracker, look);
    }
}

void results_post_end(struct memory_feature *memory, struct tracker *tracker,
                      struct process *process, int64_t time_ns)
{
    post(memory, tracker, process, apply_end, time_ns, NULL, 0, 0);
}
