// One perf event's ring buffer.
#pragma once

#include "base/memory.h"

#include <linux/perf_event.h>

struct perf_ring {
    struct perf_event_mmap_page *header; // NULL when not mapped
    const uint8_t *data;
    size_t size;
};

// `size` is a power of two, and at least a page. Leaves `errno` set on failure.
bool perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

// Positions only grow. Records lie from the tail up to the head.
static inline uint64_t perf_ring_head(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t perf_ring_tail(const struct perf_ring *ring)
{
    return ring->header->data_tail;
}

static inline void perf_ring_release(const struct perf_ring *ring, uint64_t position)
{
    __atomic_store_n(&ring->header->data_tail, position, __ATOMIC_RELEASE);
}

void perf_ring_copy(const struct perf_ring *ring, uint64_t position, void *out, size_t size);
