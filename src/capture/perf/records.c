#include "capture/perf/records.h"

#include "base/cursor.h"
#include "base/text.h"
#include "capture/perf/counter_ring.h"
#include "os/clock.h"

#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Our number for each register of a sample, in the kernel's order.
static const uint8_t register_order[REGISTER_COUNT] = { ARCH_PERF_REGISTER_ORDER };

// Ticks and clues share a ring, and an attached thread's events have ids of their own. So each kind
// of sample is known by its room for the stack: a tick's is a whole number of steps, and a clue's
// is short of that by one word, and another for each step of `enum kernel_clue`.
enum {
    ROOM_STEP = 32,
    NO_CLUE = -1
};

static uint32_t room_for_clue(uint32_t tick_room, enum kernel_clue clue)
{
    return tick_room - 8 * (clue + 1);
}

static int clue_of_room(uint64_t room)
{
    return (int)(-room % ROOM_STEP / 8) - 1;
}

int perf_open_event(const struct perf_event_attr *attributes, uint32_t tid, int cpu, int group_fd)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
}

bool perf_descriptors_are_scarce(int fd)
{
    return fd > sysconf(_SC_OPEN_MAX) / 2;
}

static struct perf_event_attr common_attributes(uint64_t config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

struct perf_event_attr perf_sampling_attributes(int64_t period_ns, uint32_t stack_copy,
                                                bool with_kernel)
{
    struct perf_event_attr attributes = common_attributes(PERF_COUNT_SW_CPU_CLOCK);
    attributes.sample_period = (uint64_t)period_ns;
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = ARCH_PERF_REGISTER_MASK;
    attributes.sample_stack_user = stack_copy - stack_copy % ROOM_STEP;
    attributes.exclude_kernel = !with_kernel;
    return attributes;
}

struct perf_event_attr perf_fault_attributes(const struct perf_event_attr *sampling,
                                             enum kernel_clue clue, int64_t faults)
{
    struct perf_event_attr attributes = *sampling;
    // A watch wants the fault that is under way, and minor faults are counted as they end.
    attributes.config =
        clue == CLUE_FAULT_WATCHED ? PERF_COUNT_SW_PAGE_FAULTS_MIN : PERF_COUNT_SW_PAGE_FAULTS;
    attributes.sample_period = (uint64_t)faults;
    attributes.sample_stack_user = room_for_clue(sampling->sample_stack_user, clue);
    return attributes;
}

struct perf_event_attr perf_breakpoint_attributes(const struct perf_event_attr *sampling,
                                                  uint64_t address)
{
    struct perf_event_attr attributes = perf_fault_attributes(sampling, CLUE_RETURN_WATCHED, 1);
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.config = 0;
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.bp_addr = address;
    attributes.bp_len = ARCH_PERF_BREAKPOINT_LENGTH;
    return attributes;
}

struct perf_event_attr perf_inert_attributes(void)
{
    struct perf_event_attr attributes = common_attributes(PERF_COUNT_SW_DUMMY);
    attributes.disabled = 1;
    return attributes;
}

struct perf_event_attr perf_tracking_attributes(void)
{
    struct perf_event_attr attributes = common_attributes(PERF_COUNT_SW_DUMMY);
    attributes.mmap = attributes.mmap2 = 1;
    attributes.comm = attributes.comm_exec = 1;
    attributes.task = 1;
    attributes.context_switch = 1;
    return attributes;
}

static void *add_stamped(struct event_queue *queue, enum event_kind kind, size_t size,
                         struct stamp stamp)
{
    struct event *event = event_queue_add(queue, kind, size);
    if (event) {
        event->time_ns = stamp.time_ns;
        event->pid = stamp.pid;
        event->tid = stamp.tid;
    }
    return event;
}

static struct snapshot *add_tick(struct event_queue *queue, struct stamp stamp, size_t stack_size,
                                 int64_t cpu_ns, uint16_t misc)
{
    struct sample_event *tick = add_stamped(queue, EVENT_SAMPLE, sizeof *tick + stack_size, stamp);
    if (!tick)
        return NULL;
    tick->cpu_ns = cpu_ns;
    tick->in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    return &tick->snapshot;
}

static struct snapshot *add_clue(struct event_queue *queue, struct stamp stamp, size_t stack_size,
                                 enum kernel_clue clue)
{
    struct kernel_clue_event *event =
        add_stamped(queue, EVENT_KERNEL_CLUE, sizeof *event + stack_size, stamp);
    if (!event)
        return NULL;
    event->clue = clue;
    return &event->snapshot;
}

// The record has room for the whole copy, but only the part that was filled is touched.
struct sampled_state perf_sampled_state(const struct perf_ring *ring, uint64_t position,
                                        uint64_t end)
{
    struct sampled_state state = { .stack_position = position + sizeof state.fixed };
    perf_ring_copy(ring, position, &state.fixed, MIN(sizeof state.fixed, end - position));
    uint64_t filled = 0;
    if (state.fixed.abi == PERF_SAMPLE_REGS_ABI_64 && state.fixed.stack_room)
        perf_ring_copy(ring, state.stack_position + state.fixed.stack_room, &filled, sizeof filled);
    state.stack_size = (uint32_t)filled;
    return state;
}

void perf_copy_snapshot(const struct perf_ring *ring, const struct sampled_state *state,
                        struct snapshot *snapshot)
{
    bool has_registers = state->fixed.abi != PERF_SAMPLE_REGS_ABI_NONE;
    snapshot->stack_size = state->stack_size;
    snapshot->registers.known = ALL_REGISTERS;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        snapshot->registers.value[register_order[i]] =
            has_registers ? state->fixed.registers[i] : 0;
    perf_ring_copy(ring, state->stack_position, snapshot + 1, state->stack_size);
}

static void translate_sample(const struct perf_ring *ring, uint64_t position,
                             struct perf_event_header header, struct stamp stamp, int64_t period_ns,
                             struct duplicate_filter *duplicates, struct tick_weights *weights,
                             struct event_queue *queue)
{
    struct sampled_state state =
        perf_sampled_state(ring, position + sizeof header + sizeof stamp, position + header.size);
    int clue = clue_of_room(state.fixed.stack_room);
    if ((clue == NO_CLUE || clue == CLUE_FAULT_COUNTED) &&
        duplicate_filter_drops_sample(duplicates, stamp.tid, clue != NO_CLUE, stamp.event_id))
        return;
    struct perf_tick tick = { stamp.tid, stamp.time_ns, period_ns, stamp.event_id };
    int64_t cpu_ns = clue == NO_CLUE ? tick_weigh(weights, tick) : 0;
    if (clue == NO_CLUE && !cpu_ns)
        return;
    struct snapshot *snapshot =
        clue == NO_CLUE ? add_tick(queue, stamp, state.stack_size, cpu_ns, header.misc)
                        : add_clue(queue, stamp, state.stack_size, (enum kernel_clue)clue);
    if (snapshot)
        perf_copy_snapshot(ring, &state, snapshot);
}

static void translate_map(struct cursor *body, struct stamp stamp, struct event_queue *queue)
{
    struct map_event fields = { 0 };
    cursor_skip(body, 8);
    fields.start = cursor_u64(body);
    fields.limit = fields.start + cursor_u64(body);
    fields.file_offset = cursor_u64(body);
    fields.device_major = cursor_u32(body);
    fields.device_minor = cursor_u32(body);
    fields.inode = cursor_u64(body);
    cursor_skip(body, 16); // inode generation, protection and flags
    const char *path = cursor_string(body);
    if (text_equal(path, "//anon"))
        path = "";
    struct map_event *map = add_stamped(queue, EVENT_MAP, sizeof *map + strlen(path) + 1, stamp);
    if (!map)
        return;
    fields.event = map->event;
    *map = fields;
    memcpy(map->path, path, strlen(path) + 1);
}

static void translate_task(struct cursor *body, bool is_fork, struct stamp stamp,
                           struct thread_changes *changes, struct event_queue *queue)
{
    stamp.pid = cursor_u32(body);
    uint32_t parent_pid = cursor_u32(body);
    stamp.tid = cursor_u32(body);
    if (!is_fork) {
        add_stamped(queue, EVENT_THREAD_EXIT, sizeof(struct event), stamp);
        vec_push(&changes->ended, stamp.tid);
        return;
    }
    uint32_t creator = cursor_u32(body);
    struct fork_event *fork = add_stamped(queue, EVENT_FORK, sizeof *fork, stamp);
    if (fork) {
        fork->parent_pid = parent_pid;
        fork->parent_tid = creator;
    }
    vec_push(&changes->started,
             (struct thread_start){ { stamp.pid, stamp.tid, parent_pid }, creator });
}

static void translate_name(struct cursor *body, bool is_exec, struct stamp stamp,
                           struct event_queue *queue)
{
    // One thread may name another.
    stamp.pid = cursor_u32(body);
    stamp.tid = cursor_u32(body);
    struct name_event *named =
        add_stamped(queue, is_exec ? EVENT_EXEC : EVENT_THREAD_NAME, sizeof *named, stamp);
    if (!named)
        return;
    strncpy(named->name, cursor_string(body), sizeof named->name - 1);
    named->name[sizeof named->name - 1] = '\0';
    named->parent_pid = 0;
}

static void translate_switch(uint16_t misc, uint32_t cpu, struct stamp stamp,
                             struct event_queue *queue)
{
    struct switch_event *change = event_queue_add_switch(queue, stamp.time_ns);
    if (!change)
        return;
    change->event.pid = stamp.pid;
    change->event.tid = stamp.tid;
    change->cpu = cpu;
    change->direction = !(misc & PERF_RECORD_MISC_SWITCH_OUT)        ? SWITCH_IN
                        : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_OUT_PREEMPTED
                                                                     : SWITCH_OUT_BLOCKED;
}

static void add_loss(struct event_queue *queue, int64_t time_ns, struct lost_event fields)
{
    struct lost_event *lost =
        add_stamped(queue, EVENT_LOST, sizeof *lost, (struct stamp){ .time_ns = time_ns });
    if (!lost)
        return;
    fields.event = lost->event;
    *lost = fields;
}

static void translate_loss(uint64_t count, bool only_samples, struct stamp stamp,
                           struct event_queue *queue)
{
    // The report is written just before the next record, but stamped just after it.
    enum {
        STAMP_LAG_NS = 50000
    };
    add_loss(queue, stamp.time_ns - STAMP_LAG_NS,
             (struct lost_event){ .count = count, .only_samples = only_samples });
}

static void translate_other(const struct perf_ring *ring, uint64_t position,
                            struct perf_event_header header, bool sampling, uint32_t cpu,
                            struct thread_changes *changes, struct event_queue *queue)
{
    uint8_t record[PATH_MAX + 256];
    struct stamp stamp;
    if (header.size > sizeof record || header.size < sizeof header + sizeof stamp)
        return;
    perf_ring_copy(ring, position, record, header.size);
    memcpy(&stamp, record + header.size - sizeof stamp, sizeof stamp);
    struct cursor body =
        cursor_over((struct bytes){ record + sizeof header, header.size - sizeof header });
    switch (header.type) {
    case PERF_RECORD_SWITCH:
        if (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) {
            changes->preempted |= UINT64_C(1) << stamp.tid % 64;
            changes->last_preempted = stamp.tid;
        }
        return translate_switch(header.misc, cpu, stamp, queue);
    case PERF_RECORD_MMAP2:
        return translate_map(&body, stamp, queue);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return translate_task(&body, header.type == PERF_RECORD_FORK, stamp, changes, queue);
    case PERF_RECORD_COMM:
        return translate_name(&body, header.misc & PERF_RECORD_MISC_COMM_EXEC, stamp, queue);
    case PERF_RECORD_LOST:
        cursor_skip(&body, 8);
        return translate_loss(cursor_u64(&body), sampling, stamp, queue);
    case PERF_RECORD_THROTTLE:
        return translate_loss(1, true, stamp, queue);
    default:
        return;
    }
}

struct stamp perf_record_stamp(const struct perf_ring *ring, uint64_t position,
                               struct perf_event_header header)
{
    struct stamp stamp = { 0 };
    size_t offset = header.type == PERF_RECORD_SAMPLE ? sizeof header : header.size - sizeof stamp;
    if (header.size >= sizeof header + sizeof stamp)
        perf_ring_copy(ring, position + offset, &stamp, sizeof stamp);
    return stamp;
}

static bool is_duplicate_report(struct perf_event_header header, struct stamp stamp,
                                struct duplicate_filter *filter)
{
    if (!filter->is_needed || !stamp.time_ns)
        return false;
    if (header.type == PERF_RECORD_EXIT)
        vec_push(&filter->exited, stamp.tid);
    return duplicate_filter_drops_report(filter, stamp.tid, stamp.event_id,
                                         header.type << 16 | header.misc);
}

void perf_records_drain(const struct perf_ring *ring, int64_t period_ns, uint32_t cpu,
                        struct duplicate_filter *duplicates, struct tick_weights *weights,
                        struct counter_ring *counters, struct thread_changes *changes,
                        struct event_queue *queue)
{
    enum {
        SMALL_RECORD = 128
    };
    bool was_full = false;
    struct stamp stamp = { 0 };
    for (uint64_t position = perf_ring_tail(ring), head = perf_ring_head(ring); position < head;) {
        struct perf_event_header header;
        perf_ring_copy(ring, position, &header, sizeof header);
        stamp = perf_record_stamp(ring, position, header);
        if (counters && counter_ring_has(counters, header, stamp))
            counter_ring_take(counters, ring, position, weights->stride, queue);
        else if (header.type == PERF_RECORD_SAMPLE)
            translate_sample(ring, position, header, stamp, period_ns, duplicates, weights, queue);
        else if (!is_duplicate_report(header, stamp, duplicates))
            translate_other(ring, position, header, period_ns != 0, cpu, changes, queue);
        uint64_t used = perf_ring_head(ring) - position;
        if (!was_full && used + (period_ns ? header.size : 0) + SMALL_RECORD > ring->size) {
            was_full = true;
            head = position + used;
        }
        position = header.size ? position + header.size : head;
        perf_ring_release(ring, position);
    }
    // The kernel reports a loss only with its next record, which comes late or never.
    if (was_full)
        add_loss(queue, stamp.time_ns,
                 (struct lost_event){ .count = !period_ns,
                                      .until_ns = monotonic_ns(),
                                      .only_samples = period_ns != 0 });
}
