#include "capture/perf/inheritance.h"

#include "os/file.h"

#include <errno.h>

bool perf_inheritors_watch(struct perf_inheritors *inheritors, const perf_channel_vec *channels,
                           uint32_t tid)
{
    if (u64_map_find(&inheritors->forks_seen, tid))
        return true;
    u64_map_slot(&inheritors->forks_seen, tid);
    vec_for_each (channel, channels) {
        if (channel->period_ns)
            continue;
        struct perf_event_attr attributes = channel->attributes;
        attributes.disabled = attributes.context_switch = 0;
        attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = 0;
        int fd = perf_channel_join(channel, attributes, tid);
        if (fd < 0)
            return errno == ESRCH;
        vec_push(&inheritors->fds, fd);
        if (perf_descriptors_are_scarce(fd))
            return false;
    }
    return true;
}

void perf_inheritors_collect(struct perf_inheritors *inheritors, const perf_channel_vec *channels)
{
    vec_for_each (channel, channels) {
        const struct perf_ring *ring = &channel->ring;
        uint64_t head = perf_ring_head(ring);
        for (uint64_t position = perf_ring_tail(ring); position < head;) {
            struct {
                struct perf_event_header header;
                uint32_t pid, parent_pid, tid, parent_tid;
            } record;
            perf_ring_copy(ring, position, &record, sizeof record);
            position += record.header.size;
            if (record.header.type != PERF_RECORD_FORK)
                continue;
            // A watched thread's first fork may have begun before it had its events.
            if (!u64_map_find(&inheritors->forks_seen, record.parent_tid) ||
                (*u64_map_slot(&inheritors->forks_seen, record.parent_tid))++)
                u64_map_slot(&inheritors->tids, record.tid);
        }
        perf_ring_release(ring, head);
    }
}

void perf_inheritors_deinit(struct perf_inheritors *inheritors, const perf_channel_vec *channels)
{
    vec_for_each (fd, &inheritors->fds) {
        close_pointee(fd);
        perf_inheritors_collect(inheritors, channels); // or the kernel would report a loss later
    }
    vec_free(&inheritors->fds);
    u64_map_deinit(&inheritors->forks_seen);
    u64_map_deinit(&inheritors->tids);
}
