#include "capture/agent/ring.h"

#include "os/clock.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOLE_TIMEOUT_NS NS_PER_S
#define SWEEP_PERIOD_NS (100 * NS_PER_MS)

int agent_ring_init(struct agent_ring *ring, uint32_t pid, const struct agent_settings *settings)
{
    int fd = memfd_create("auger-agent", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    // Without the seal, the process could make the recorder fault by shrinking the file.
    struct agent_shared *shared = MAP_FAILED;
    if (ftruncate(fd, sizeof *shared) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) {
        close(fd);
        return -1;
    }
    shared->settings = *settings;
    *ring = (struct agent_ring){ .shared = shared, .pid = pid, .latest_ns = monotonic_ns() };
    thread_ids_init(&ring->ids, pid);
    return fd;
}

void agent_ring_deinit(struct agent_ring *ring)
{
    ring->shared->closed = true;
    munmap(ring->shared, sizeof *ring->shared);
    vec_free(&ring->holes);
    thread_ids_deinit(&ring->ids);
}

// False when the record is unfinished. Otherwise moves `*position` to its end.
static bool read_record(struct agent_ring *ring, uint32_t sequence, uint32_t *position,
                        struct event_queue *queue, int64_t now_ns)
{
    uint64_t slot = ring->shared->slots[sequence % AGENT_RING_SLOTS];
    if (mark_sequence(slot) != sequence + 1)
        return false;
    const uint8_t *start = ring->shared->bytes + mark_position(slot) % AGENT_RING_BYTES;
    struct agent_record header;
    memcpy(&header, start, sizeof header);
    if (header.mark != ring_mark(sequence, mark_position(slot)) || header.size < sizeof header ||
        header.size > AGENT_MAX_RECORD || header.kind >= RECORD_KIND_COUNT) {
        ring->damaged++;
        return true;
    }
    // Distinct times keep the ring's order through sorting. A process with a clock of its own, as
    // in a time namespace, gets the time of this drain.
    bool plausible = header.time_ns >= ring->latest_ns - NS_PER_S && header.time_ns <= now_ns;
    header.time_ns = MAX(plausible ? header.time_ns : now_ns, ring->latest_ns + 1);
    ring->latest_ns = header.time_ns;
    header.tid = thread_ids_translate(&ring->ids, header.tid);
    struct bytes body = { start + sizeof header, header.size - sizeof header };
    ring->damaged += !agent_record_to_event(&header, body, ring->pid, queue);
    *position = mark_position(slot) + header.size;
    return true;
}

// A hole's writer may be dead, or merely waiting for a CPU. So a hole is given up only when it is
// old, and the ring is filling up behind it.
static bool is_abandoned(const struct ring_hole *hole, uint64_t head, int64_t now_ns)
{
    return now_ns - hole->since_ns > HOLE_TIMEOUT_NS &&
           (mark_position(head) - mark_position(hole->mark) > AGENT_RING_BYTES / 4 * 3 ||
            mark_sequence(head) - mark_sequence(hole->mark) > AGENT_RING_SLOTS / 4 * 3);
}

static void revisit_holes(struct agent_ring *ring, uint64_t head, struct event_queue *queue,
                          int64_t now_ns)
{
    size_t kept = 0;
    vec_for_each (hole, &ring->holes) {
        uint32_t end;
        if (read_record(ring, mark_sequence(hole->mark), &end, queue, now_ns))
            continue;
        if (is_abandoned(hole, head, now_ns) || kept >= AGENT_RING_SLOTS)
            ring->damaged++;
        else
            ring->holes.items[kept++] = *hole;
    }
    ring->holes.len = kept;
}

static void report_loss(uint32_t kind, uint64_t count, struct event_queue *queue, int64_t now_ns)
{
    struct agent_lost_event *lost = event_queue_add(queue, EVENT_AGENT_LOST, sizeof *lost);
    if (!lost)
        return;
    lost->event.time_ns = now_ns;
    lost->count = MIN(count, UINT32_MAX);
    lost->record_kind = kind;
}

static void report_losses(struct agent_ring *ring, struct event_queue *queue, int64_t now_ns)
{
    for (uint32_t kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        uint64_t dropped = ring->shared->dropped[kind];
        if (dropped > ring->reported_drops[kind])
            report_loss(kind, dropped - ring->reported_drops[kind], queue, now_ns);
        ring->reported_drops[kind] = dropped;
    }
    if (ring->damaged)
        report_loss(RECORD_KIND_COUNT, ring->damaged, queue, now_ns);
    ring->damaged = 0;
}

void agent_ring_drain(struct agent_ring *ring, struct event_queue *queue)
{
    AUTO_VEC u32_vec ended = { 0 };
    if (ring->ids.outer.count && monotonic_ns() - ring->swept_ns > SWEEP_PERIOD_NS) {
        thread_ids_list_ended(&ring->ids, &ended);
        ring->swept_ns = monotonic_ns();
    }
    uint64_t head = ring->shared->head;
    int64_t now_ns = monotonic_ns();
    revisit_holes(ring, head, queue, now_ns);
    uint32_t sequence = mark_sequence(ring->next), position = mark_position(ring->next);
    if (mark_sequence(head) - sequence > AGENT_RING_SLOTS) {
        ring->damaged++;
        sequence = mark_sequence(head);
    }
    for (; sequence != mark_sequence(head); sequence++)
        if (!read_record(ring, sequence, &position, queue, now_ns))
            vec_push(&ring->holes, (struct ring_hole){ ring_mark(sequence, position), now_ns });
    ring->next = head;
    ring->shared->tail = ring->holes.len ? ring->holes.items[0].mark : head;
    ring->shared->congested = event_queue_is_congested(queue);
    ring->shared->heartbeat++;
    report_losses(ring, queue, now_ns);
    thread_ids_forget(&ring->ids, &ended);
}
