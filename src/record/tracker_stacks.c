// The tracker's part that keeps each process's code maps, and turns snapshots into traces.
#include "record/tracker_internal.h"

#include "base/text.h"
#include "capture/agent/source.h"
#include "os/clock.h"
#include "unwind/frame_base.h"
#include "unwind/lost_link.h"

void tracker_apply_map(struct tracker *tracker, struct process *process,
                       const struct map_event *map)
{
    uint64_t bias;
    struct module *module = address_space_map(&process->space, map, &bias);
    if (module && text_equal(path_basename(module_path(module)), AGENT_FILE_NAME))
        process->agent = module;
    if (module)
        EACH_FEATURE(tracker, module_mapped, process, module, bias);
}

static bool overlaps_known_code(const struct address_space *space, const struct maps_entry *entry)
{
    return vec_count_up_to(&space->ranges, limit, entry->start) <
           vec_count_up_to(&space->ranges, start, entry->limit - 1);
}

static void read_maps(struct tracker *tracker, struct process *process, bool only_gaps)
{
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    tracker->target->list_maps(tracker->target, process->space.memory.tid, &maps);
    process->space.maybe_stale = false;
    vec_for_each (entry, &maps.entries) {
        if (!entry->executable || (only_gaps && overlaps_known_code(&process->space, entry)))
            continue;
        AUTO_FREE struct map_event *map = map_event_of(tracker->target, process->pid, entry);
        tracker_apply_map(tracker, process, map);
    }
}

void tracker_read_maps(struct tracker *tracker, struct process *process)
{
    read_maps(tracker, process, false);
}

// The agent reports maps with its samples, so a thread may block in a library before that.
static bool find_unreported_code(struct tracker *tracker, struct process *process, int64_t time_ns)
{
    size_t known = process->space.ranges.len;
    if (time_ns - process->space.searched_ns < 200 * NS_PER_MS)
        return false;
    read_maps(tracker, process, true);
    if (process->space.ranges.len == known)
        process->space.searched_ns = time_ns;
    return process->space.ranges.len != known;
}

// The agent cannot tell where a task's stack ends, and copies much until it is told.
static void hint_stack_top(struct tracker *tracker, uint32_t pid, const struct snapshot *snapshot)
{
    const struct trace *trace = &tracker->trace;
    uint64_t sp = snapshot->registers.value[REGISTER_SP], end = sp + snapshot->stack_size;
    uint64_t top = trace->frames.len ? vec_last(&trace->frames).sp + 256 : end;
    if (trace->end == WALK_WHOLE && top + 2 * AGENT_PAGE < end)
        agent_source_hint_stack(tracker->agents, pid, sp, top);
    else if (trace->end == WALK_BEYOND && end % AGENT_PAGE == 0)
        agent_source_hint_stack(tracker->agents, pid, sp, 0);
}

static void drop_frames_of(struct trace *trace, const struct module *module)
{
    size_t kept = 0;
    vec_for_each (frame, &trace->frames)
        if (frame->site->code->owner != module)
            trace->frames.items[kept++] = *frame;
    trace->frames.len = kept;
}

// Of a blocked thread, the kernel shows little more than sp and pc.
static void recover_registers(struct walk_target *target, struct stack_view *copy,
                              struct trace *trace)
{
    lost_link_recover(target, copy, trace);
    frame_base_recover(target, copy, trace);
}

const struct trace *tracker_unwind(struct tracker *tracker, struct thread *thread,
                                   const struct snapshot *snapshot, int64_t time_ns)
{
    tracker->unwound_sample = NULL;
    struct address_space *space = &thread->process->space;
    if (space->maybe_stale)
        tracker_read_maps(tracker, thread->process);
    EACH_FEATURE(tracker, unwinding, thread, snapshot);
    struct walk_target *target = address_space_at(space, time_ns);
    struct stack_view copy = { .start = snapshot->registers.value[REGISTER_SP],
                               .bytes = { snapshot_stack(snapshot), snapshot->stack_size } };
    struct registers registers = snapshot->registers;
    EACH_FEATURE(tracker, correct_registers, thread->process, &registers);
    bool is_blocked = !register_is_known(&registers, REGISTER_FP);
    do {
        walk_stack(target, &registers, &copy, &tracker->trace);
        if (is_blocked)
            recover_registers(target, &copy, &tracker->trace);
    } while (((is_blocked && !tracker->engine->sees_every_process) || tracker->engine->polls) &&
             tracker->trace.end == WALK_BROKEN &&
             find_unreported_code(tracker, thread->process, time_ns));
    if (thread->process->agent && tracker->agents)
        hint_stack_top(tracker, thread->process->pid, snapshot);
    deep_complete(&thread->deep, target, &copy, time_ns, target_now_ns(tracker->target),
                  &tracker->trace);
    if (thread->process->agent)
        drop_frames_of(&tracker->trace, thread->process->agent);
    tracker->snapshot = snapshot;
    EACH_FEATURE(tracker, unwound, thread, time_ns);
    tracker->snapshot = NULL;
    return &tracker->trace;
}

const struct trace *tracker_unwind_task(struct tracker *tracker, struct process *process,
                                        const struct snapshot *snapshot)
{
    tracker->unwound_sample = NULL;
    int64_t now_ns = target_now_ns(tracker->target);
    if (process->space.maybe_stale)
        tracker_read_maps(tracker, process);
    // Many tasks are read in a row, and need no look for new code between them.
    int64_t moment_ns =
        now_ns - process->space.polled_ns < NS_PER_MS ? process->space.polled_ns - 1 : now_ns;
    struct walk_target *target = address_space_at(&process->space, moment_ns);
    struct stack_view copy = { .start = snapshot->registers.value[REGISTER_SP],
                               .bytes = { snapshot_stack(snapshot), snapshot->stack_size } };
    walk_stack(target, &snapshot->registers, &copy, &tracker->trace);
    if (!register_is_known(&snapshot->registers, REGISTER_FP))
        recover_registers(target, &copy, &tracker->trace);
    if (process->agent)
        drop_frames_of(&tracker->trace, process->agent);
    struct thread *first = u64_map_pointer(&tracker->threads, process->pid);
    tracker->snapshot = snapshot;
    EACH_FEATURE(tracker, unwound, first ?: process->threads.items[0], now_ns);
    tracker->snapshot = NULL;
    return &tracker->trace;
}

const struct trace *tracker_unwind_sample(struct tracker *tracker, struct thread *thread,
                                          const struct sample_event *sample)
{
    if (tracker->unwound_sample != sample)
        tracker_unwind(tracker, thread, &sample->snapshot, sample->event.time_ns);
    tracker->unwound_sample = sample;
    return &tracker->trace;
}
