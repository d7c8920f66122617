#include "features/spawners/tasks.h"

#include "base/text.h"
#include "features/spawners/task_plan.h"
#include "os/clock.h"
#include "protocol/tasks.h"
#include "record/post.h"
#include "runtimes/live.h"
#include "runtimes/task_hooks.h"

#define LONGEST_TICK_NS (10 * NS_PER_MS)

enum {
    NEGLIGIBLE_STACKS = 100
};

#define WITHOUT_SPAWNERS "{subject}'s tasks are not shown under the code that started them, "
static const struct finding_kind seen_from_outside = {
    "spawners-outside", SEVERITY_NOTE,
    WITHOUT_SPAWNERS "since that cannot be seen from outside the process."
};
static const struct finding_kind not_expected = {
    "spawners-not-loaded", SEVERITY_WARNING,
    WITHOUT_SPAWNERS "since the command gave no sign that it runs {subject}. Add --spawners."
};
static const struct finding_kind not_hooked = {
    "spawners-not-hooked", SEVERITY_WARNING,
    WITHOUT_SPAWNERS
    "in a process that the agent could not hook. That takes {subject}'s own "
    "executable, a runtime that is not stripped, and the variables that Auger sets."
};
static const struct finding_kind refused = {
    "spawners-unknown", SEVERITY_WARNING,
    "{0/1%} of the stacks of {subject}'s tasks have no spawner. Those tasks were created by over "
    "2,000 new stacks a second, as in a deep recursion or a callback from C. Create fewer, larger "
    "tasks there to see them."
};

struct tasks {
    struct feature feature;
    const struct finding_kind *when_unhooked;
    int64_t stacks, unhooked_stacks, refused_stacks;
};

// Only a process that has the runtime has one.
struct task_process {
    const struct module *runtime;
    uint64_t start, finish, find_next; // functions, at their link-time addresses
    struct site *start_site;           // any in that function

    bool is_hooked;
    struct task_hooks_start hooks;
    struct u64_map spawners; // by number
};

// The last mark that was in a copy of the thread's stack.
struct task_thread {
    struct task_mark mark;
};

struct spawner_event {
    struct event event;
    struct task_spawner spawner;
    struct snapshot snapshot;
};

static struct task_process *known_process(const struct feature *feature,
                                          const struct process *process)
{
    return process->state[feature->slot];
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    (void)tracker, (void)bias;
    const struct task_hooks *hooks = runtimes_task_hooks();
    uint64_t start;
    if (!text_starts_with(path_basename(module_path(module)), hooks->library) ||
        !module_find_symbol(module, hooks->start, true, &start))
        return;
    struct task_process *state = process_state(process, feature, sizeof *state);
    state->runtime = module;
    state->start = start;
    module_find_symbol(module, hooks->finish, true, &state->finish);
    module_find_symbol(module, hooks->find_next, true, &state->find_next);
}

static void correct_registers(struct feature *feature, struct tracker *tracker,
                              struct process *process, struct registers *registers)
{
    (void)tracker;
    const struct task_process *state = known_process(feature, process);
    uint64_t *pc = &registers->value[REGISTER_PC];
    for (size_t i = 0; state && state->is_hooked && i < TASK_HOOKS; i++)
        if (*pc - state->hooks.stubs[i].stub < ARCH_STUB_SIZE)
            *pc = stub_original_pc(&state->hooks.stubs[i], *pc);
}

static bool is_in(const struct task_process *state, const struct site *site, uint64_t function)
{
    return site->code->owner == state->runtime && site->function_start == function;
}

static bool has_frame(const struct task_process *state, const struct trace *trace,
                      uint64_t function)
{
    vec_for_each (frame, &trace->frames)
        if (is_in(state, frame->site, function))
            return true;
    return false;
}

// `stack` begins at `address`, in the task's first frame.
static bool find_mark(struct bytes stack, uint64_t address, struct task_mark *mark)
{
    for (size_t at = 0; at + sizeof *mark <= MIN(stack.size, TASK_BASE_SIZE); at += 8) {
        memcpy(mark, stack.data + at, sizeof *mark);
        if (mark->seal == task_mark_seal(address + at))
            return true;
    }
    return false;
}

// A stack that is deeper than its copy has its mark read now, when another task may have the stack.
static bool read_mark(const struct process *process, const struct task_thread *seen,
                      uint64_t address, int64_t time_ns, struct task_mark *mark)
{
    uint8_t base[TASK_BASE_SIZE];
    size_t size = memory_read(process->space.memory, address, base, sizeof base);
    return find_mark((struct bytes){ base, size }, address, mark) &&
           (mark->started_ns < time_ns - LONGEST_TICK_NS ||
            memcmp(mark, &seen->mark, sizeof *mark) == 0);
}

// 0 when the task has none.
static uint64_t spawner_number(struct feature *feature, const struct tracker *tracker,
                               struct thread *thread, int64_t time_ns)
{
    struct task_thread *seen = thread_state(thread, feature, sizeof *seen);
    const struct snapshot *snapshot = tracker->snapshot;
    uint64_t address = vec_last(&tracker->trace.frames).sp;
    uint64_t offset = MIN(address - snapshot->registers.value[REGISTER_SP], snapshot->stack_size);
    struct bytes copied = { snapshot_stack(snapshot) + offset, snapshot->stack_size - offset };
    struct task_mark mark;
    if (find_mark(copied, address, &mark)) {
        seen->mark = mark;
        return mark.spawner;
    }
    return read_mark(thread->process, seen, address, time_ns, &mark) ? mark.spawner : 0;
}

static bool is_in_agent(struct process *process, const struct snapshot *snapshot, int64_t time_ns)
{
    struct walk_target *target = address_space_at(&process->space, time_ns);
    struct code_range range;
    return process->agent &&
           target->find_code(target, snapshot->registers.value[REGISTER_PC], &range) &&
           range.code->owner == process->agent;
}

static void unwound(struct feature *feature, struct tracker *tracker, struct thread *thread,
                    int64_t time_ns)
{
    struct tasks *tasks = (struct tasks *)feature;
    struct task_process *state = known_process(feature, thread->process);
    struct trace *trace = &tracker->trace;
    // The hook that starts a task has no caller, and its own frames have been left out.
    if (state && state->start_site && !trace->frames.len &&
        is_in_agent(thread->process, tracker->snapshot, time_ns)) {
        vec_push(&trace->frames, (struct stack_frame){ state->start_site, 0 });
        trace->end = WALK_WHOLE;
        return;
    }
    if (!state || !trace->frames.len ||
        !is_in(state, vec_last(&trace->frames).site, state->start) ||
        (has_frame(state, trace, state->finish) && has_frame(state, trace, state->find_next)))
        return;
    state->start_site = vec_last(&trace->frames).site;
    uint64_t number = state->is_hooked ? spawner_number(feature, tracker, thread, time_ns) : 0;
    trace->spawner = spawner_link_to(u64_map_pointer(&state->spawners, (uint32_t)number));
    tasks->stacks++;
    tasks->unhooked_stacks += !state->is_hooked;
    tasks->refused_stacks += number == TASK_SPAWNER_REFUSED;
}

static void add_spawner(struct task_process *state, struct tracker *tracker, struct thread *thread,
                        const struct spawner_event *event)
{
    const struct task_spawner *sent = &event->spawner;
    if (sent->number >= TASK_SPAWNER_REFUSED)
        return;
    tracker->evaluating = &(struct evaluator_place){ sent->file, (int32_t)sent->line };
    const struct trace *trace =
        tracker_unwind(tracker, thread, &event->snapshot, event->event.time_ns);
    tracker->evaluating = NULL;
    const struct spawner *parent = u64_map_pointer(&state->spawners, sent->parent);
    *u64_map_slot(&state->spawners, sent->number) =
        (uintptr_t)spawners_intern(&tracker->spawners, parent, trace, 0);
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    if (!thread || (event->kind != EVENT_TASK_HOOKS && event->kind != EVENT_SPAWNER))
        return;
    // The runtime's library may be reported later than its hooks.
    struct task_process *state = process_state(thread->process, feature, sizeof *state);
    if (event->kind == EVENT_SPAWNER)
        return add_spawner(state, tracker, thread, (const struct spawner_event *)event);
    memcpy(&state->hooks, event + 1, sizeof state->hooks);
    state->is_hooked = true;
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)tracker, (void)time_ns;
    struct task_process *state = known_process(feature, process);
    if (!state)
        return;
    u64_map_deinit(&state->spawners);
    *state = (struct task_process){ 0 }; // a later feature may still unwind one of its stacks
}

static void finishing(struct feature *feature, struct tracker *tracker, int64_t time_ns)
{
    (void)time_ns;
    const struct tasks *tasks = (const struct tasks *)feature;
    struct finding finding = { .kind = tasks->when_unhooked,
                               .subject = runtimes_task_hooks()->title };
    if (tasks->unhooked_stacks > NEGLIGIBLE_STACKS)
        post_finding(tracker, finding);
    finding.kind = &refused;
    finding.amounts[0] = tasks->refused_stacks;
    finding.amounts[1] = tasks->stacks;
    if (tasks->refused_stacks > MAX(NEGLIGIBLE_STACKS, tasks->stacks / 50))
        post_finding(tracker, finding);
}

static void destroy(struct feature *feature)
{
    free(feature);
}

static const struct finding_kind *
offer_hooks(struct agent_source *agents, const struct record_options *options, string_vec *settings)
{
    if (agents)
        agent_source_serve(agents, REQUEST_TASK_PLAN, task_plan_answer, NULL);
    if (options->pid || options->outside_only)
        return &seen_from_outside;
    if (!options->wants_spawners && !task_runtime_is_mentioned(options->command))
        return &not_expected;
    if (agents)
        agent_add_companion_preload(settings, runtimes_task_hooks()->entry);
    return &not_hooked;
}

struct feature *task_spawners_create(struct tracker *tracker, const struct record_options *options,
                                     string_vec *settings)
{
    struct tasks *tasks = xcalloc(1, sizeof *tasks);
    tasks->feature = (struct feature){ .event = on_event,
                                       .module_mapped = module_mapped,
                                       .correct_registers = correct_registers,
                                       .unwound = unwound,
                                       .process_ended = process_ended,
                                       .finishing = finishing,
                                       .destroy = destroy };
    tasks->when_unhooked = offer_hooks(tracker->agents, options, settings);
    return &tasks->feature;
}
