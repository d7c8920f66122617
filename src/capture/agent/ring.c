#include "capture/agent/ring.h"

#include "os/clock.h"
#include "os/linux/proc.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOLE_PATIENCE_NS NS_PER_S

// What a thread calls itself, which differs inside a pid namespace.
static uint32_t innermost_id(uint32_t tid)
{
    AUTO_VEC buffer status = { 0 };
    char *ids =
        proc_read_file(tid, "status", &status) ? strstr(buffer_text(&status), "\nNSpid:") : NULL;
    if (!ids)
        return tid;
    ids[strcspn(ids + 1, "\n") + 1] = 0;
    return strtoul(strrchr(ids, '\t') ?: "", NULL, 10);
}

static uint32_t outer_thread_id(struct agent_ring *ring, uint32_t inner)
{
    if (!ring->in_pid_namespace)
        return inner;
    if (!u64_map_find(&ring->outer_ids, inner)) {
        AUTO_VEC u32_vec tids = { 0 };
        proc_list_threads(ring->pid, &tids);
        *u64_map_slot(&ring->outer_ids, inner) = ring->pid; // in case it has ended
        vec_for_each (tid, &tids)
            *u64_map_slot(&ring->outer_ids, innermost_id(*tid)) = *tid;
    }
    return *u64_map_find(&ring->outer_ids, inner);
}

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
    ring->in_pid_namespace = innermost_id(pid) != pid;
    return fd;
}

void agent_ring_deinit(struct agent_ring *ring)
{
    ring->shared->closed = true;
    munmap(ring->shared, sizeof *ring->shared);
    vec_free(&ring->holes);
    u64_map_deinit(&ring->outer_ids);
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
    header.tid = outer_thread_id(ring, header.tid);
    struct bytes body = { start + sizeof header, header.size - sizeof header };
    ring->damaged += !agent_record_to_event(&header, body, ring->pid, queue);
    *position = mark_position(slot) + header.size;
    return true;
}

// Its writer may only be waiting for a CPU, so a hole is given up only once it is in the way.
static bool is_abandoned(const struct ring_hole *hole, uint64_t head, int64_t now_ns)
{
    return now_ns - hole->since_ns > HOLE_PATIENCE_NS &&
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
}
