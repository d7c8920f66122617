#include "capture/perf/anchors.h"

#include <unistd.h>

enum {
    MOST_THREADS = 1 << 18 // reached only when exits are lost
};

static void anchor(struct perf_anchors *anchors, uint32_t tid)
{
    if (u64_map_find(&anchors->fds, tid))
        return;
    struct perf_event_attr attributes = perf_inert_attributes();
    int fd = perf_open_event(&attributes, tid, -1, -1);
    if (fd >= 0 && perf_descriptors_are_scarce(fd))
        close(fd);
    else if (fd >= 0)
        *u64_map_slot(&anchors->fds, tid) = (uint64_t)fd;
}

static void release(struct perf_anchors *anchors, uint32_t tid)
{
    const uint64_t *fd = u64_map_find(&anchors->fds, tid);
    if (fd)
        close((int)*fd);
    u64_map_remove(&anchors->fds, tid);
}

void perf_anchors_update(struct perf_anchors *anchors, const struct thread_changes *changes)
{
    if (anchors->creators.count > MOST_THREADS)
        u64_map_deinit(&anchors->creators);
    vec_for_each (start, &changes->started) {
        release(anchors, start->thread.tid); // an earlier thread's, whose exit was lost
        *u64_map_slot(&anchors->creators, start->thread.tid) = start->creator;
    }
    vec_for_each (tid, &changes->ended) {
        const uint64_t *creator = u64_map_find(&anchors->creators, *tid);
        if (creator)
            anchor(anchors, (uint32_t)*creator);
        u64_map_remove(&anchors->creators, *tid);
    }
    vec_for_each (tid, &changes->ended)
        release(anchors, *tid);
}

void perf_anchors_deinit(struct perf_anchors *anchors)
{
    uint64_t tid, fd;
    for (size_t at = 0; u64_map_next(&anchors->fds, &at, &tid, &fd);)
        close((int)fd);
    u64_map_deinit(&anchors->fds);
    u64_map_deinit(&anchors->creators);
}
