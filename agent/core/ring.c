// The writing side of the ring. It takes no lock, so a signal handler may interrupt a writer and
// write too. protocol/agent.h has a drawing.
#include "arch/agent_arch.h"
#include "core/agent.h"
#include "os/clock.h"

#include <string.h>

// Waits are counted in naps, not by the clock, which runs on while a whole job is suspended.
enum {
    NAP_US = 250,
    NAPS_PER_CHECK = 100,
    MOST_SILENT_NAPS = 8000, // with no heartbeat
    MOST_NAPS = 120000
};

// Once a writer has given up, none waits again until the recorder has caught up.
static _Atomic bool given_up;

bool agent_nap(struct agent_shared *shared, struct agent_wait *wait)
{
    if (given_up || shared->closed)
        return false;
    raw_sleep_us(NAP_US);
    uint64_t heartbeat = shared->heartbeat;
    wait->silent_naps = heartbeat == wait->heartbeat ? wait->silent_naps + 1 : 0;
    wait->heartbeat = heartbeat;
    if (++wait->naps > MOST_NAPS || wait->silent_naps > MOST_SILENT_NAPS ||
        (wait->silent_naps % NAPS_PER_CHECK == NAPS_PER_CHECK - 1 && !agent_recorder_runs()))
        given_up = true;
    return true;
}

static uint32_t padded(size_t size)
{
    return (size + 7) & ~7U;
}

static bool has_room(uint64_t head, uint64_t tail, uint32_t size)
{
    return mark_sequence(head) - mark_sequence(tail) < AGENT_RING_SLOTS &&
           mark_position(head) - mark_position(tail) <= AGENT_RING_BYTES - size;
}

static struct agent_record *claim(struct agent_shared *shared, uint32_t size, bool patient)
{
    struct agent_wait wait = { 0 };
    for (;;) {
        uint64_t tail = shared->tail, head = shared->head;
        bool congested = patient && shared->congested;
        if (congested && agent_nap(shared, &wait))
            continue;
        if (!has_room(head, tail, size)) {
            if (tail != shared->tail || (patient && agent_nap(shared, &wait)))
                continue;
            return NULL;
        }
        if (given_up && !congested && head == tail)
            given_up = false;
        // Read between the load and the swap, the clock can only rise along the ring.
        int64_t now = monotonic_ns();
        uint64_t next = ring_mark(mark_sequence(head) + 1, mark_position(head) + size);
        if (atomic_compare_exchange_weak(&shared->head, &head, next)) {
            struct agent_record *record =
                (void *)(shared->bytes + mark_position(head) % AGENT_RING_BYTES);
            record->time_ns = now;
            record->mark = head;
            return record;
        }
    }
}

void *agent_reserve(enum agent_record_kind kind, size_t size, enum agent_patience patience)
{
    struct agent_shared *shared = agent_link();
    if (!shared)
        return NULL;
    size += sizeof(struct agent_record);
    struct agent_record *record =
        size <= AGENT_MAX_RECORD ? claim(shared, padded(size), patience == AGENT_WAIT) : NULL;
    if (!record) {
        shared->dropped[kind]++;
        return NULL;
    }
    record->size = size;
    record->kind = kind;
    record->tid = agent_thread_id();
    return record + 1;
}

void agent_shorten(void *payload, size_t size)
{
    struct agent_record *record = (struct agent_record *)payload - 1;
    record->size = sizeof *record + size;
}

void agent_commit(void *payload)
{
    struct agent_shared *shared = agent_link();
    uint64_t mark = ((struct agent_record *)payload - 1)->mark;
    if (shared)
        atomic_store_explicit(&shared->slots[mark_sequence(mark) % AGENT_RING_SLOTS],
                              ring_mark(mark_sequence(mark) + 1, mark_position(mark)),
                              memory_order_release);
}

bool agent_write(enum agent_record_kind kind, const void *payload, size_t size, const char *text,
                 enum agent_patience patience)
{
    size_t length = text ? strnlen(text, AGENT_MAX_TEXT) : 0;
    char *room = agent_reserve(kind, size + length, patience);
    if (!room)
        return false;
    if (size)
        memcpy(room, payload, size);
    if (length)
        memcpy(room + size, text, length);
    agent_commit(room);
    return true;
}
