#include "capture/perf/records.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/clock.h"

#include <limits.h>
#include <time.h>

// Our number for each register of a sample, in the kernel's order.
static const uint8_t register_order[REGISTER_COUNT] = { ARCH_PERF_REGISTER_ORDER };

// Whose record it is. It begins a sample, and ends any other record.
struct stamp {
    uint32_t pid, tid;
    int64_t time_ns;
    uint64_t event_id;
};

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
    attributes.sample_stack_user = stack_copy;
    attributes.exclude_kernel = !with_kernel;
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

// The record has room for the whole copy, but only the part that was filled is touched.
static void translate_sample(const struct perf_ring *ring, uint64_t position,
                             struct perf_event_header header, int64_t period_ns,
                             struct event_queue *queue)
{
    struct {
        struct stamp stamp;
        uint64_t abi, registers[REGISTER_COUNT], stack_room;
    } fixed = { 0 };
    position += sizeof header;
    perf_ring_copy(ring, position, &fixed, MIN(sizeof fixed, header.size - sizeof header));
    position += sizeof fixed;
    bool has_registers = fixed.abi != PERF_SAMPLE_REGS_ABI_NONE;
    uint64_t filled = 0;
    if (fixed.abi == PERF_SAMPLE_REGS_ABI_64 && fixed.stack_room)
        perf_ring_copy(ring, position + fixed.stack_room, &filled, sizeof filled);
    struct sample_event *sample =
        add_stamped(queue, EVENT_SAMPLE, sizeof *sample + filled, fixed.stamp);
    if (!sample)
        return;
    sample->cpu_ns = period_ns;
    sample->in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    sample->snapshot.stack_size = (uint32_t)filled;
    sample->snapshot.registers.known = ALL_REGISTERS;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        sample->snapshot.registers.value[register_order[i]] =
            has_registers ? fixed.registers[i] : 0;
    perf_ring_copy(ring, position, sample + 1, filled);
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
                           tree_thread_vec *new_threads, struct event_queue *queue)
{
    stamp.pid = cursor_u32(body);
    uint32_t parent_pid = cursor_u32(body);
    stamp.tid = cursor_u32(body);
    if (!is_fork) {
        add_stamped(queue, EVENT_THREAD_EXIT, sizeof(struct event), stamp);
        return;
    }
    struct fork_event *fork = add_stamped(queue, EVENT_FORK, sizeof *fork, stamp);
    if (fork) {
        fork->parent_pid = parent_pid;
        fork->parent_tid = cursor_u32(body);
    }
    if (new_threads)
        vec_push(new_threads, (struct tree_thread){ stamp.pid, stamp.tid, parent_pid });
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
                            tree_thread_vec *new_threads, struct event_queue *queue)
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
        return translate_switch(header.misc, cpu, stamp, queue);
    case PERF_RECORD_MMAP2:
        return translate_map(&body, stamp, queue);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return translate_task(&body, header.type == PERF_RECORD_FORK, stamp, new_threads, queue);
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

static struct stamp stamp_of(const struct perf_ring *ring, uint64_t position,
                             struct perf_event_header header)
{
    struct stamp stamp = { 0 };
    size_t offset = header.type == PERF_RECORD_SAMPLE ? sizeof header : header.size - sizeof stamp;
    if (header.size >= sizeof header + sizeof stamp)
        perf_ring_copy(ring, position + offset, &stamp, sizeof stamp);
    return stamp;
}

static bool is_duplicate(struct perf_event_header header, struct stamp stamp,
                         struct duplicate_filter *filter)
{
    if (!filter->is_needed || !stamp.time_ns)
        return false;
    if (header.type == PERF_RECORD_SAMPLE)
        return duplicate_filter_drops_sample(filter, stamp.tid, stamp.event_id);
    if (header.type == PERF_RECORD_EXIT)
        vec_push(&filter->exited, stamp.tid);
    return duplicate_filter_drops_report(filter, stamp.tid, stamp.event_id,
                                         header.type << 16 | header.misc);
}

void perf_records_drain(const struct perf_ring *ring, int64_t period_ns, uint32_t cpu,
                        struct duplicate_filter *duplicates, tree_thread_vec *new_threads,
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
        stamp = stamp_of(ring, position, header);
        bool is_new = !is_duplicate(header, stamp, duplicates);
        if (is_new && header.type == PERF_RECORD_SAMPLE)
            translate_sample(ring, position, header, period_ns, queue);
        else if (is_new)
            translate_other(ring, position, header, period_ns != 0, cpu, new_threads, queue);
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
