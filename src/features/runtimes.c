#include "features/runtimes.h"

#include "features/ranks.h"
#include "record/builder.h"
#include "record/namer.h"
#include "record/post.h"
#include "runtimes/live.h"

// A frame with no machine code poses as JIT code, at an address that no process uses.
#define FIRST_FRAME_ADDRESS (UINT64_C(1) << 52)

struct runtimes {
    struct feature feature;
    struct feature *ranks;
    struct tracker *tracker;
    VEC(const struct live_runtime *) halves;
    struct u64_map sites; // of frames with no machine code, by their address
};

// What one runtime knows of one process. A process's state is an array of these, like `halves`.
struct knowledge {
    void *state;
    bool has_rank;
};

struct offered_process {
    struct live_process live;
    struct runtimes *runtimes;
    struct process *process;
};

static uint64_t address_for(const struct source_frame *frame, const struct module *publisher)
{
    uint64_t hash = hash_mix(hash_bytes(frame->name, strlen(frame->name)), frame->line);
    hash = hash_mix_text(hash, frame->file);
    return FIRST_FRAME_ADDRESS + hash_mix(hash, module_serial(publisher)) % FIRST_FRAME_ADDRESS;
}

static struct site *site_for(struct live_process *live, const struct source_frame *frame,
                             const struct module *publisher)
{
    struct offered_process *offered = (struct offered_process *)live;
    struct address_space *space = &offered->process->space;
    uint64_t address = address_for(frame, publisher);
    struct site *site = u64_map_pointer(&offered->runtimes->sites, address);
    if (site)
        return site;
    jit_space_add(space->jit,
                  &(struct jit_function){ .name = frame->name,
                                          .file = frame->file,
                                          .language = frame->language,
                                          .start = address,
                                          .size = 1,
                                          .lines = &(struct jit_line){ .frame_count = 1 },
                                          .line_count = 1,
                                          .frames = &(struct jit_frame){ .line = frame->line },
                                          .frame_count = 1 },
                  0);
    struct module *module = jit_space_find(space->jit, address, 0);
    if (module)
        module_set_publisher(module, module_path(publisher));
    site = site_at(binaries_for_jit(space->binaries, module), address, false);
    *u64_map_slot(&offered->runtimes->sites, address) = (uintptr_t)site;
    return site;
}

static uint64_t find_symbol(struct live_process *live, const char *name)
{
    uint64_t address;
    vec_for_each (range, &((struct offered_process *)live)->process->space.ranges)
        if (range->code && range->code->owner &&
            module_find_symbol(range->code->owner, name, false, &address))
            return address + range->bias;
    return 0;
}

// A thread that the program has named keeps that name.
static void tell_part(struct live_process *live, uint32_t tid, const char *part)
{
    struct offered_process *offered = (struct offered_process *)live;
    const struct process *process = offered->process;
    AUTO_FREE char *name = xasprintf("%s %s", process->name, part);
    post_late_label(offered->runtimes->tracker, process->pid, tid,
                    tid ? LABEL_THREAD : LABEL_PROCESS, process->name, name);
}

static void label_all(struct live_process *live, const char *key, const char *text)
{
    post_late_label(((struct offered_process *)live)->runtimes->tracker, live->pid, 0, key, NULL,
                    text);
}

static void apply_expected(struct builder *builder, const struct note *note)
{
    namer_prepare(builder->namer, note->context);
}

static void expect_samples(struct live_process *live, struct module *module)
{
    post_note(((struct offered_process *)live)->runtimes->tracker,
              (struct note){ .apply = apply_expected, .context = module }, NULL, NULL, 0);
}

static void report(struct live_process *live, struct finding finding)
{
    post_finding(((struct offered_process *)live)->runtimes->tracker, finding);
}

static struct offered_process offer(struct runtimes *runtimes, struct process *process, void *state)
{
    struct live_process live = { .pid = process->pid,
                                 .memory = process->space.memory,
                                 .jit = process->space.jit,
                                 .state = state,
                                 .site_for = site_for,
                                 .find_symbol = find_symbol,
                                 .tell_part = tell_part,
                                 .label_all = label_all,
                                 .expect_samples = expect_samples,
                                 .report = report };
    return (struct offered_process){ live, runtimes, process };
}

// NULL for a process that no runtime has claimed, so that others pay only for this test.
static struct knowledge *knowledge_of(const struct runtimes *runtimes,
                                      const struct process *process)
{
    return process ? process->state[runtimes->feature.slot] : NULL;
}

static void module_mapped(struct feature *feature, struct tracker *tracker, struct process *process,
                          struct module *module, uint64_t bias)
{
    struct runtimes *runtimes = (struct runtimes *)feature;
    runtimes->tracker = tracker;
    for (size_t i = 0; i < runtimes->halves.len; i++) {
        struct knowledge *known = knowledge_of(runtimes, process);
        struct offered_process offered = offer(runtimes, process, known ? known[i].state : NULL);
        runtimes->halves.items[i]->module_mapped(&offered.live, module, bias);
        if (!offered.live.state)
            continue;
        known = process_state(process, feature, runtimes->halves.len * sizeof *known);
        known[i].state = offered.live.state;
    }
}

static void process_started(struct feature *feature, struct tracker *tracker,
                            struct process *process, struct process *forked_from)
{
    (void)tracker;
    struct runtimes *runtimes = (struct runtimes *)feature;
    const struct knowledge *of_parent = knowledge_of(runtimes, forked_from);
    for (size_t i = 0; of_parent && i < runtimes->halves.len; i++) {
        if (!of_parent[i].state || !runtimes->halves.items[i]->forked)
            continue;
        struct knowledge *known =
            process_state(process, feature, runtimes->halves.len * sizeof *known);
        known[i].state = runtimes->halves.items[i]->forked(of_parent[i].state);
    }
}

static void unwound(struct feature *feature, struct tracker *tracker, struct thread *thread,
                    int64_t time_ns)
{
    struct runtimes *runtimes = (struct runtimes *)feature;
    struct knowledge *known = knowledge_of(runtimes, thread->process);
    for (size_t i = 0; known && i < runtimes->halves.len; i++) {
        if (!known[i].state || !runtimes->halves.items[i]->unwound)
            continue;
        struct offered_process offered = offer(runtimes, thread->process, known[i].state);
        const struct snapshot *snapshot = tracker->snapshot;
        offered.live.registers = &snapshot->registers;
        offered.live.stack =
            (struct stack_view){ .start = snapshot->registers.value[REGISTER_SP],
                                 .bytes = { snapshot_stack(snapshot), snapshot->stack_size } };
        offered.live.strings = &tracker->strings;
        offered.live.evaluating = tracker->evaluating;
        runtimes->halves.items[i]->unwound(&offered.live, thread->tid, time_ns, &tracker->trace);
    }
}

static bool ask_rank(struct runtimes *runtimes, size_t index, struct tracker *tracker,
                     struct process *process, int64_t time_ns)
{
    struct process *parent = u64_map_pointer(&tracker->processes, process->parent_pid);
    const struct knowledge *of_parent = knowledge_of(runtimes, parent);
    struct offered_process offered =
        offer(runtimes, process, knowledge_of(runtimes, process)[index].state);
    offered.live.parent_state = of_parent ? of_parent[index].state : NULL;
    struct late_rank found = { 0 };
    if (!runtimes->halves.items[index]->late_rank(&offered.live, time_ns, &found))
        return false;
    ranks_learn(runtimes->ranks, tracker, process, found.rank);
    if (found.ranks_parent && parent && !parent->rank)
        ranks_learn(runtimes->ranks, tracker, parent, found.parent_rank);
    return true;
}

static void on_event(struct feature *feature, struct tracker *tracker, struct thread *thread,
                     const struct event *event)
{
    struct runtimes *runtimes = (struct runtimes *)feature;
    if (!thread || (event->kind != EVENT_SAMPLE && event->kind != EVENT_MAP))
        return;
    struct knowledge *known = knowledge_of(runtimes, thread->process);
    for (size_t i = 0; known && i < runtimes->halves.len; i++)
        if (known[i].state && !known[i].has_rank && runtimes->halves.items[i]->late_rank)
            known[i].has_rank = ask_rank(runtimes, i, tracker, thread->process, event->time_ns);
}

struct task_source *runtimes_feature_tasks(struct feature *feature, struct process *process)
{
    struct runtimes *runtimes = (struct runtimes *)feature;
    struct knowledge *known = knowledge_of(runtimes, process);
    for (size_t i = 0; known && i < runtimes->halves.len; i++)
        if (known[i].state && runtimes->halves.items[i]->tasks) {
            struct offered_process offered = offer(runtimes, process, known[i].state);
            return runtimes->halves.items[i]->tasks(&offered.live);
        }
    return NULL;
}

static void process_ended(struct feature *feature, struct tracker *tracker, struct process *process,
                          int64_t time_ns)
{
    (void)tracker, (void)time_ns;
    struct runtimes *runtimes = (struct runtimes *)feature;
    struct knowledge *known = knowledge_of(runtimes, process);
    for (size_t i = 0; known && i < runtimes->halves.len; i++) {
        if (known[i].state)
            runtimes->halves.items[i]->forget(known[i].state);
        known[i].state = NULL; // a later feature may still unwind one of its stacks
    }
}

static void destroy(struct feature *feature)
{
    struct runtimes *runtimes = (struct runtimes *)feature;
    vec_free(&runtimes->halves);
    u64_map_deinit(&runtimes->sites);
    free(runtimes);
}

struct feature *runtimes_feature_create(struct feature *ranks)
{
    struct runtimes *runtimes = xcalloc(1, sizeof *runtimes);
    runtimes->feature = (struct feature){ .sets_context = true,
                                          .event = on_event,
                                          .process_started = process_started,
                                          .module_mapped = module_mapped,
                                          .process_ended = process_ended,
                                          .unwound = unwound,
                                          .destroy = destroy };
    runtimes->ranks = ranks;
    for (size_t i = 0; runtimes_live(i); i++)
        vec_push(&runtimes->halves, runtimes_live(i));
    return &runtimes->feature;
}
