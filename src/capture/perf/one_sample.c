#include "capture/perf/one_sample.h"

#include "capture/perf/channel.h"
#include "capture/queue.h"
#include "os/clock.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RING_SIZE = 128 << 10
};
#define PERIOD_NS (50 * NS_PER_US)

static int open_event(uint32_t tid, bool with_kernel)
{
    struct perf_event_attr attributes =
        perf_sampling_attributes(PERIOD_NS, PERF_LARGEST_STACK_COPY, with_kernel);
    attributes.disabled = 1;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool one_sample_open(struct one_sample *sampler, uint32_t tid)
{
    int fd = open_event(tid, true);
    fd = fd < 0 ? open_event(tid, false) : fd;
    if (fd < 0)
        return false;
    if (!perf_ring_map(&sampler->ring, fd, RING_SIZE)) {
        close(fd);
        errno = PERF_NO_LOCKED_MEMORY;
        return false;
    }
    sampler->fd = fd;
    // The event then disables itself after one sample.
    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
    return true;
}

void one_sample_close(struct one_sample *sampler)
{
    if (!one_sample_is_open(sampler))
        return;
    perf_ring_unmap(&sampler->ring);
    close(sampler->fd);
    *sampler = (struct one_sample){ 0 };
}

struct snapshot *one_sample_take(const struct one_sample *sampler, int64_t *time_ns)
{
    if (perf_ring_head(&sampler->ring) == perf_ring_tail(&sampler->ring))
        return NULL;
    struct event_queue *queue = event_queue_create();
    perf_records_drain(&sampler->ring, PERIOD_NS, 0, &(struct duplicate_filter){ 0 },
                       &(struct tick_weights){ 0 }, NULL, NULL, queue);
    event_queue_publish(queue, INT64_MAX);
    event_queue_close(queue);
    struct snapshot *snapshot = NULL;
    for (struct event_batch batch; event_queue_next(queue, &batch);)
        for (size_t i = 0; i < batch.count && !snapshot; i++) {
            if (batch.events[i]->kind != EVENT_SAMPLE)
                continue;
            const struct sample_event *sample = (const struct sample_event *)batch.events[i];
            size_t size = sizeof *snapshot + sample->snapshot.stack_size;
            snapshot = memcpy(xmalloc(size), &sample->snapshot, size);
            *time_ns = sample->event.time_ns;
        }
    event_queue_destroy(queue);
    return snapshot;
}
