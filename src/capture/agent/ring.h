// The reading side of one process's ring, which protocol/agent.h draws. It belongs to the draining
// thread. The process can write anything there, at any time, so nothing in it is trusted.
#pragma once

#include "base/vec.h"
#include "capture/agent/thread_ids.h"
#include "capture/source.h"
#include "protocol/agent.h"

struct agent_ring {
    struct agent_shared *shared;
    uint32_t pid;
    struct thread_ids ids;
    int64_t swept_ns; // when `ids` was last rid of ended threads
    uint64_t next;    // the mark of the first record not yet read
    // Records that a writer has reserved and not yet committed, oldest first.
    VEC(struct ring_hole {
        uint64_t mark; // its position is only a lower bound
        int64_t since_ns;
    })
    holes;
    int64_t latest_ns;
    uint64_t reported_drops[RECORD_KIND_COUNT];
    uint64_t damaged;
};

// Returns the descriptor to hand to the process, which the caller closes, or -1.
int agent_ring_init(struct agent_ring *ring, uint32_t pid, const struct agent_settings *settings);
// Tells the process that the recording is over.
void agent_ring_deinit(struct agent_ring *ring);
void agent_ring_drain(struct agent_ring *ring, struct event_queue *queue);

// Queues the event for a record, whose header was checked. False when the body is malformed.
bool agent_record_to_event(const struct agent_record *header, struct bytes body, uint32_t pid,
                           struct event_queue *queue);
