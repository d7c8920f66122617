// One perf event's ring buffer: memory that the kernel writes records to, and the draining thread
// reads. The kernel advances the head and we advance the tail. Both only grow, and a position's
// place in the data is the position modulo the size.
//
//     header page     data, of `size` bytes
//   +-------------+ +--------+-------+--------------+-------+-------+-------+
//   | data_head   | | C, end |   D   |     free     |   A   |   B   | C ... |
//   | data_tail   | +--------+-------+--------------+-------+-------+-------+
//   +-------------+                  ^              ^
//                                    head           tail
//
// A to D are unread, oldest first. C wraps around the end, so records are read only through
// perf_ring_copy. The kernel never passes the tail: it drops a record that does not fit, and
// reports the count with the next one that does. Each record begins with its own size:
//
//   a sample   | type misc size | pid tid time id | abi registers | room | stack copy | filled |
//   any other  | type misc size | fields of that type                  | pid tid time id |
//
// A sample always takes the whole `room` for its stack copy, of which `filled` bytes count.
#pragma once

#include "base/memory.h"

#include <linux/perf_event.h>

struct perf_ring {
    struct perf_event_mmap_page *header; // NULL when not mapped
    const uint8_t *data;
    size_t size;
};

// `size` is a power of two, and at least a page. Leaves `errno` set on failure.
// A ring has one page at least, whatever `size` asks for.
bool perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

static inline uint64_t perf_ring_head(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t perf_ring_tail(const struct perf_ring *ring)
{
    return ring->header->data_tail;
}

// Moves the tail, so that the kernel may overwrite all before `position`.
static inline void perf_ring_release(const struct perf_ring *ring, uint64_t position)
{
    __atomic_store_n(&ring->header->data_tail, position, __ATOMIC_RELEASE);
}

void perf_ring_copy(const struct perf_ring *ring, uint64_t position, void *out, size_t size);
