#include "capture/perf/ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
    size_t page = (size_t)getpagesize();
    size = size < page ? page : size;
    uint8_t *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){ (struct perf_event_mmap_page *)start, start + page, size };
    return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->header)
        munmap(ring->header, (size_t)getpagesize() + ring->size);
    ring->header = NULL;
}

void perf_ring_copy(const struct perf_ring *ring, uint64_t position, void *out, size_t size)
{
    size_t offset = position & (ring->size - 1), before_wrap = MIN(size, ring->size - offset);
    memcpy(out, ring->data + offset, before_wrap);
    memcpy((uint8_t *)out + before_wrap, ring->data, size - before_wrap);
}
