#include "features/heap/heap.h"

#include "base/text.h"
#include "features/heap/coverage.h"
#include "features/heap/ledger.h"
#include "features/heap/planner.h"
#include "protocol/heap.h"
#include "record/builder.h"
#include "record/post.h"
#include "runtimes/collector.h"
#include "runtimes/runtimes.h"

#include <inttypes.h>

enum {
    MOST_STUBS = 1 << 16 // in one process
};

static const struct finding_kind records_lost = {
    "heap-records-lost", SEVERITY_WARNING,
    "{0} heap records were lost while the recorder was stopped or far behind, so totals are too "
    "low and freed blocks may show as in use. Record again, with a larger --heap interval if the "
    "machine is busy."
};
static const struct finding_kind not_measured = {
    "heap-not-measured", SEVERITY_WARNING,
    "The heap was not measured in any process, so its metrics are empty, not zero."
};
static const struct finding_kind none_unpaused = {
    "heap-none-unpaused", SEVERITY_WARNING,
    "No allocation was sampled while the recording was not paused."
};
static const struct finding_kind none_sampled_unpaused = {
    "heap-none-sampled-unpaused", SEVERITY_WARNING,
    "No allocation was sampled while the recording was not paused. With --heap=1, every one of "
    "those is seen."
};
static const struct finding_kind no_calls = {
    "heap-no-calls", SEVERITY_WARNING,
    "No call to a known allocator was seen. Memory that the program takes straight from mmap or "
    "brk shows only in its RSS."
};
static const struct finding_kind none_sampled = {
    "heap-none-sampled", SEVERITY_WARNING,
    "No allocation was sampled, with one sample for each {0} bytes on average. Use --heap=1 to see "
    "them all."
};

// The events of the agent's other heap records are only `struct event` and the payload.
struct heap_allocation_event {
    struct event event;
    struct heap_allocation allocation;
    struct snapshot snapshot;
};

struct heap_feature {
    struct feature feature;
    uint64_t interval;
    bool attached;
    struct heap_planner *planner; // the agent source's

    // The tracker's.
    struct u64_map reported; // see coverage.h
    bool was_paused;         // ever; the builder reads it once the tracker is done

    // The builder's.
    struct heap_ledger *ledger;
    struct heap_observer observer;
    buffer location_kinds; // an enum location_kind for each
    bool any_measured;     // in some process, hooks are in place
    uint64_t sampled;
};

// The tracker's state for one process.
struct heap_process {
    struct heap_visibility visibility;
    VEC(struct stub_origin) stubs;
    uint64_t stubs_start, stubs_limit;
};

// On the builder's thread.

enum location_kind {
    KIND_UNKNOWN,
    KIND_ALLOCATOR, // what lies between the program's own call and the hooked function
    KIND_SANITIZER, // what lies between a sanitizer's malloc and the hook that it calls
    KIND_OTHER
};

static bool starts_with_any(const char *name, const char *const *starts)
{
    while (*starts && !text_starts_with(name, *starts))
        starts++;
    return *starts;
}

static enum location_kind kind_of_name(const char *name)
{
    static const char *const allocators[] = {
        "operator new", "__rust_alloc", "__rust_realloc", "__rdl_", "__rg_", "__rustc::__r", NULL
    };
    static const char *const sanitizers[] = { "__sanitizer::", "__asan::", "__hwasan::", "__lsan::",
                                              "__msan::",      "__tsan::", NULL };
    if (starts_with_any(name, allocators) || runtimes_collector()->is_allocator(name))
        return KIND_ALLOCATOR;
    return starts_with_any(name, sanitizers) ? KIND_SANITIZER : KIND_OTHER;
}

static enum location_kind kind_of_leaf(struct heap_feature *heap, const struct profile *profile,
                                       uint32_t stack)
{
    uint32_t location = profile->stacks.items[stack].location;
    if (location >= heap->location_kinds.len)
        vec_resize(&heap->location_kinds, profile->locations.len);
    uint8_t *kind = &heap->location_kinds.items[location];
    if (*kind == KIND_UNKNOWN) {
        uint32_t count = profile->locations.items[location].line_count;
        uint32_t outermost = count ? profile_lines(profile, location)[count - 1].function : 0;
        *kind = kind_of_name(profile_text(profile, profile->functions.items[outermost].name));
    }
    return *kind;
}

static uint32_t without_allocator(struct heap_feature *heap, const struct profile *profile,
                                  uint32_t stack)
{
    // The frame above a sanitizer's is the function that the program called, whatever its name.
    for (bool below_entry = false; profile->stacks.items[stack].parent;) {
        enum location_kind kind = kind_of_leaf(heap, profile, stack);
        if (kind == KIND_OTHER && !below_entry)
            break;
        below_entry = kind == KIND_SANITIZER;
        stack = profile->stacks.items[stack].parent;
    }
    return stack;
}

static uint32_t process_labels(struct builder *builder, struct owner owner)
{
    owner.tid = 0;
    owner.thread = owner.region = NULL;
    owner.labels = (struct sample_labels){ 0 };
    return builder_labels(builder, &owner, 0);
}

static void apply_allocation(struct builder *builder, const struct note *note)
{
    struct heap_feature *heap = note->context;
    const struct heap_allocation *sample = note_payload(note);
    uint32_t stack = without_allocator(heap, builder->profile, builder_stack(builder, note));
    str_id category = categorizer_category(builder->categorizer, stack);
    struct owner owner = note->owner;
    categorizer_label(builder->categorizer, stack, &owner.labels);
    struct heap_entry entry = {
        .pid = note->owner.pid,
        .id = sample->id,
        .time_ns = builder_time(builder, note->time_ns),
        .stack = stack,
        .label_set = builder_labels(builder, &owner, category),
        .amount = heap_unbias(sample->size, sample->tested_size, heap->interval),
        .is_held = sample->flags & HEAP_HELD,
        .awaits_type = sample->flags & HEAP_AWAITS_TYPE,
        .is_collected = sample->flags & HEAP_COLLECTED,
        .is_pooled = sample->flags & HEAP_POOLED,
        .is_for_code = text_equal(profile_text(builder->profile, category), CATEGORY_COMPILE),
        .address = sample->address,
    };
    heap_ledger_allocate(heap->ledger, &entry, process_labels(builder, note->owner));
    heap->sampled++;
}

struct heap_ledger *heap_feature_ledger(struct feature *heap)
{
    return ((struct heap_feature *)heap)->ledger;
}

void heap_feature_observe(struct feature *heap, struct heap_observer observer)
{
    ((struct heap_feature *)heap)->observer = observer;
}

static struct heap_ledger *ledger_of(const struct note *note)
{
    return heap_feature_ledger(note->context);
}

static void apply_type(struct builder *builder, const struct note *note)
{
    (void)builder;
    const struct heap_type *type = note_payload(note);
    heap_ledger_set_type(ledger_of(note), note->owner.pid, type->id, (const char *)(type + 1),
                         type->size);
}

static void apply_free(struct builder *builder, const struct note *note)
{
    heap_ledger_free(ledger_of(note), note->owner.pid,
                     ((const struct heap_free *)note_payload(note))->id,
                     builder_time(builder, note->time_ns));
}

static void apply_collection(struct builder *builder, const struct note *note)
{
    heap_ledger_end_collection(ledger_of(note), note->owner.pid,
                               ((const struct heap_collection *)note_payload(note))->last_id,
                               builder_time(builder, note->time_ns));
}

static void apply_end(struct builder *builder, const struct note *note)
{
    heap_ledger_end_process(ledger_of(note), note->owner.pid, builder_time(builder, note->time_ns));
}

static void apply_start(struct builder *builder, const struct note *note)
{
    uint64_t coverage = ((const struct heap_start *)note_payload(note))->coverage;
    ((struct heap_feature *)note->context)->any_measured = true;
    if (coverage == COVERS_COLLECTOR)
        profile_set_fact(builder->profile,
                         FACT_NOTE_PREFIX METRIC_INUSE_SPACE "," METRIC_INUSE_OBJECTS
                                                             "," METRIC_PEAK_SPACE,
                         runtimes_collector()->attached_note);
}

static void prepare(struct feature *feature, struct builder *builder)
{
    struct heap_feature *heap = (struct heap_feature *)feature;
    heap->ledger = heap_ledger_create(builder->profile);
    heap_ledger_observe(heap->ledger, heap->observer);
    AUTO_FREE char *interval = xasprintf("%" PRIu64, heap->interval);
    profile_set_fact(builder->profile, FACT_HEAP_INTERVAL, interval);
}

static struct finding why_empty(const struct heap_feature *heap)
{
    bool sees_all = heap->interval == 1;
    if (!heap->any_measured)
        return (struct finding){ .kind = &not_measured };
    if (heap->was_paused)
        return (struct finding){ .kind = sees_all ? &none_unpaused : &none_sampled_unpaused };
    return (struct finding){ .kind = sees_all ? &no_calls : &none_sampled,
                             .amounts = { (int64_t)heap->interval } };
}

static void checkpoint(struct feature *feature, struct builder *builder, bool final)
{
    struct heap_feature *heap = (struct heap_feature *)feature;
    struct profile *profile = builder->profile;
    heap_ledger_settle(heap->ledger);
    int64_t lost = profile_tally(profile, TALLY_HEAP_LOST);
    if (lost)
        profile_add_finding(profile,
                            (struct finding){ .kind = &records_lost, .amounts = { lost } });
    // Until the end, an empty heap profile is no surprise.
    if (final && !heap->sampled)
        profile_add_finding(profile, why_empty(heap));
}

// On the tracker's thread.

static struct heap_process *state_of(struct feature *feature, struct process *process)
{
    return process_state(process, feature, sizeof(struct heap_process));
}

static void add_stub(struct heap_process *state, const struct stub_origin *origin)
{
    if (state->stubs.len == MOST_STUBS)
        return;
    state->stubs_start = state->stubs.len ? MIN(state->stubs_start, origin->stub) : origin->stub;
    state->stubs_limit = MAX(state->stubs_limit, origin->stub + ARCH_STUB_SIZE);
    vec_push(&state->stubs, *origin);
}

static void correct_registers(struct feature *feature, struct tracker *tracker,
                              struct process *process, struct registers *registers)
{
    (void)tracker;
    const struct heap_process *state = state_of(feature, process);
    uint64_t *pc = &registers->value[REGISTER_PC];
    if (*pc < state->stubs_start || *pc >= state->stubs_limit)
        return;
    vec_for_each (origin, &state->stubs)
        if (*pc - origin->stub < ARCH_STUB_SIZE)
            *pc = stub_original_pc(origin, *pc);
}

// Passes on the event's payload, and any text after it.
static void post_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                       const struct event *event,
                       void (*apply)(struct builder *, const struct note *))
{
    const struct heap_allocation_event *allocation =
        event->kind == EVENT_HEAP_ALLOCATION ? (const struct heap_allocation_event *)event : NULL;
    const struct trace *trace =
        allocation ? tracker_unwind(tracker, thread, &allocation->snapshot, event->time_ns) : NULL;
    struct note note = {
        .apply = apply, .context = feature, .owner = thread_owner(thread), .time_ns = event->time_ns
    };
    post_note(tracker, note, trace, event + 1,
              allocation ? sizeof allocation->allocation : event->size - sizeof *event);
}

static void count_loss(struct tracker *tracker, const struct agent_lost_event *lost)
{
    if (lost->record_kind != RECORD_KIND_COUNT &&
        (lost->record_kind < RECORD_HEAP_START || lost->record_kind > RECORD_HEAP_FREE))
        return;
    post_tally(tracker, TALLY_HEAP_LOST, (int64_t)lost->count);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct heap_feature *heap = (struct heap_feature *)feature;
    if (event->kind == EVENT_AGENT_LOST)
        count_loss(tracker, (const struct agent_lost_event *)event);
    switch (thread ? event->kind : EVENT_KIND_COUNT) {
    case EVENT_SAMPLE:
        heap_note_use(&state_of(feature, thread->process)->visibility,
                      ((const struct sample_event *)event)->cpu_ns, 0);
        break;
    case EVENT_HEAP_START:
        state_of(feature, thread->process)->visibility.coverage |=
            ((const struct heap_start *)(event + 1))->coverage;
        post_event(feature, tracker, thread, event, apply_start);
        break;
    case EVENT_HEAP_STUB:
        add_stub(state_of(feature, thread->process),
                 &((const struct heap_stub_origin *)(event + 1))->origin);
        break;
    case EVENT_HEAP_PROBLEM:
        heap_report_problem(tracker, &heap->reported, thread->process, (const char *)(event + 1));
        break;
    case EVENT_HEAP_ALLOCATION:
        if (!tracker->paused)
            post_event(feature, tracker, thread, event, apply_allocation);
        break;
    case EVENT_HEAP_TYPE:
        post_event(feature, tracker, thread, event, apply_type);
        break;
    case EVENT_HEAP_COLLECTION:
        post_event(feature, tracker, thread, event, apply_collection);
        break;
    case EVENT_HEAP_FREE:
        post_event(feature, tracker, thread, event, apply_free);
        break;
    default:
        break;
    }
}

static void process_started(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from)
{
    (void)tracker;
    const struct heap_process *parent = forked_from ? state_of(feature, forked_from) : NULL;
    heap_visibility_init(&state_of(feature, process)->visibility,
                         parent ? &parent->visibility : NULL);
    if (!parent)
        return;
    vec_for_each (origin, &parent->stubs)
        add_stub(state_of(feature, process), origin);
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)tracker;
    (void)bias;
    struct heap_visibility *visibility = &state_of(feature, process)->visibility;
    if (!visibility->program)
        visibility->program = module_path(module);
    const char *name = path_basename(module_path(module));
    // musl's loader is its C library.
    visibility->has_loader |= text_starts_with(name, "ld-") || text_starts_with(name, "ld.so") ||
                              text_equal(name, "libc.so");
}

static struct note process_note(struct feature *feature, const struct process *process,
                                int64_t time_ns,
                                void (*apply)(struct builder *, const struct note *))
{
    return (struct note){
        .apply = apply, .context = feature, .owner = process_owner(process), .time_ns = time_ns
    };
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    struct heap_feature *heap = (struct heap_feature *)feature;
    struct heap_process *state = state_of(feature, process);
    heap_judge_coverage(tracker, &heap->reported, process, state->visibility, heap->attached);
    post_note(tracker, process_note(feature, process, time_ns, apply_end), NULL, NULL, 0);
    vec_free(&state->stubs);
}

static void pause_changing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)tracker, (void)time_ns;
    ((struct heap_feature *)feature)->was_paused = true;
}

static void tick(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    struct heap_feature *heap = (struct heap_feature *)feature;
    heap->was_paused |= tracker->paused;
    (void)time_ns;
    uint64_t pid, value;
    for (size_t at = 0; u64_map_next(&tracker->processes, &at, &pid, &value);) {
        struct process *process = (struct process *)(uintptr_t)value;
        heap_note_use(&state_of(feature, process)->visibility, 0, process->resident_bytes);
    }
}

bool heap_feature_has_stubs(struct feature *heap, struct process *process, uint64_t start,
                            uint64_t limit)
{
    vec_for_each (origin, &state_of(heap, process)->stubs)
        if (origin->stub >= start && origin->stub < limit)
            return true;
    return false;
}

static void destroy(struct feature *feature)
{
    struct heap_feature *heap = (struct heap_feature *)feature;
    heap_ledger_destroy(heap->ledger);
    heap_planner_destroy(heap->planner);
    u64_map_deinit(&heap->reported);
    vec_free(&heap->location_kinds);
    free(heap);
}

struct feature *heap_feature_create(struct agent_source *agents, uint64_t interval, bool attached)
{
    struct heap_feature *heap = xcalloc(1, sizeof *heap);
    heap->feature = (struct feature){ .prepare = prepare,
                                      .event = on_event,
                                      .process_started = process_started,
                                      .module_mapped = module_mapped,
                                      .process_ended = process_ended,
                                      .correct_registers = correct_registers,
                                      .pause_changing = pause_changing,
                                      .tick = tick,
                                      .checkpoint = checkpoint,
                                      .destroy = destroy };
    heap->interval = interval;
    heap->attached = attached;
    heap->planner = heap_planner_create();
    agent_source_settings(agents)->heap_interval = interval;
    agent_source_serve(agents, REQUEST_HEAP_PLAN, heap_planner_answer, heap->planner);
    return &heap->feature;
}
