#include "capture/perf.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/perf_records_x86_64.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    SMALLEST_RING = 32 << 10,
    LARGEST_RING = 16 << 20,
    SMALLEST_STACK_COPY = 8 << 10,
    TRACKING_RING_SHARE = 16,
};
// How much time a ring should hold, if memory allows; and how much it must, at the cost of
// shorter stack copies.
#define AMPLE_RING_NS (60 * NS_PER_MS)
#define TIGHT_RING_NS (10 * NS_PER_MS)
// JIT code and the outer part of a deep stack must be read soon after the sample.
#define LONGEST_WAIT_NS (4 * NS_PER_MS)

struct channel {
    int fd;
    uint32_t cpu;
    int64_t period_ns; // 0 for a tracking event
    struct perf_ring ring;
    struct perf_event_attr attributes;
    struct perf_echoes echoes;
};

struct perf_source {
    struct source source;
    VEC(struct channel) channels;
    VEC(int) followers; // events of attached threads, which write to the channels' rings
};

struct plan {
    uint32_t pid; // 0 for events that only hold the rings, and are never enabled
    int64_t period_ns;
    size_t ring_size;
    bool with_kernel;
};

static void drain(struct source *source, struct event_queue *queue)
{
    struct perf_source *perf = (struct perf_source *)source;
    struct epoll_event ready[64];
    epoll_wait(source->wake_fd, ready, ARRAY_LEN(ready), 0);
    vec_for_each (channel, &perf->channels)
        perf_records_drain(&channel->ring, channel->period_ns, channel->cpu, &channel->echoes,
                           queue);
}

static void close_channels(struct perf_source *perf)
{
    int saved = errno;
    vec_for_each (fd, &perf->followers)
        close(*fd);
    vec_free(&perf->followers);
    vec_for_each (channel, &perf->channels) {
        perf_ring_unmap(&channel->ring);
        close(channel->fd);
        u64_map_deinit(&channel->echoes.clocks);
    }
    vec_free(&perf->channels);
    errno = saved;
}

static void destroy(struct source *source)
{
    close_channels((struct perf_source *)source);
    close_pointee(&source->wake_fd);
    free(source);
}

static uint32_t stack_copy_size(const struct plan *plan)
{
    int64_t room = (int64_t)plan->ring_size * plan->period_ns / TIGHT_RING_NS;
    room = MIN(room, (int64_t)plan->ring_size / 4) - PERF_SAMPLE_OVERHEAD;
    return (uint32_t)MIN(MAX(room, SMALLEST_STACK_COPY), PERF_LARGEST_STACK_COPY) & ~7U;
}

enum outcome {
    OPENED,
    REFUSED,
    NO_RING
};

static enum outcome open_channel(struct perf_source *perf, const struct plan *plan, uint32_t cpu,
                                 bool sampling)
{
    size_t ring_size =
        sampling ? plan->ring_size : MAX(plan->ring_size / TRACKING_RING_SHARE, 8 << 10);
    struct perf_event_attr attributes =
        sampling
            ? perf_sampling_attributes(plan->period_ns, stack_copy_size(plan), plan->with_kernel)
            : perf_tracking_attributes();
    attributes.disabled = 1;
    attributes.inherit = attributes.enable_on_exec = plan->pid != 0;
    // Waking the recorder costs the sampled thread, so the recorder mostly comes by itself.
    attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)ring_size / 2;
    int fd =
        (int)syscall(SYS_perf_event_open, &attributes, plan->pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV ? OPENED : REFUSED; // ENODEV: that CPU is offline
    vec_push(&perf->channels, (struct channel){ .fd = fd,
                                                .cpu = cpu,
                                                .period_ns = sampling ? plan->period_ns : 0,
                                                .attributes = attributes });
    if (!perf_ring_map(&vec_last(&perf->channels).ring, fd, ring_size))
        return NO_RING;
    epoll_ctl(perf->source.wake_fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
    return OPENED;
}

// The kernel lets an inherited event have a ring only if it is bound to one CPU.
static enum outcome open_channels(struct perf_source *perf, const struct plan *plan)
{
    enum outcome outcome = OPENED;
    uint32_t cpus = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    for (uint32_t i = 0; outcome == OPENED && i < 2 * cpus; i++)
        outcome = open_channel(perf, plan, i / 2, i % 2 == 0);
    if (outcome != OPENED)
        close_channels(perf);
    return outcome == OPENED && !perf->channels.len ? REFUSED : outcome;
}

static void explain(enum outcome outcome, struct error *error)
{
    int cause = errno;
    if (outcome == NO_RING)
        error_format(error, "no locked memory is left for perf buffers; raise ulimit -l");
    else if (cause == EMFILE || cause == ENFILE)
        error_format(error, "perf events need two file descriptors for each CPU; raise ulimit -n");
    else
        error_format(error,
                     "perf events are not available (%s); they need kernel.perf_event_paranoid at "
                     "2 or less, and in a container, permission for perf_event_open",
                     strerror(cause));
    errno = cause;
}

struct source *perf_open_for_exec(uint32_t pid, int64_t period_ns, struct error *error)
{
    struct perf_source *perf = xcalloc(1, sizeof *perf);
    perf->source = (struct source){ .drain = drain,
                                    .destroy = destroy,
                                    .wake_fd = epoll_create1(EPOLL_CLOEXEC) };
    struct plan plan = { pid, period_ns, 256 << 10, true };
    while (plan.ring_size < LARGEST_RING &&
           (int64_t)(plan.ring_size >> 16) * period_ns < AMPLE_RING_NS)
        plan.ring_size *= 2;

    // Other recorders of this user share the allowance, so only trying shows what is left.
    enum outcome outcome;
    while ((outcome = open_channels(perf, &plan)) != OPENED) {
        if (outcome == NO_RING && plan.ring_size > SMALLEST_RING) {
            plan.ring_size /= 2;
        } else if (outcome == REFUSED && plan.with_kernel) {
            plan.with_kernel = false;
        } else {
            explain(outcome, error);
            destroy(&perf->source);
            return NULL;
        }
    }
    int64_t held_ns =
        (int64_t)(plan.ring_size / (stack_copy_size(&plan) + PERF_SAMPLE_OVERHEAD)) * period_ns;
    perf->source.longest_wait_ns = MIN(MAX(held_ns / 5, 500 * NS_PER_US), LONGEST_WAIT_NS);
    return &perf->source;
}

struct source *perf_open_idle(int64_t period_ns, struct error *error)
{
    return perf_open_for_exec(0, period_ns, error);
}

bool perf_follow(struct source *source, uint32_t tid, bool may_have_inherited)
{
    struct perf_source *perf = (struct perf_source *)source;
    vec_for_each (channel, &perf->channels) {
        struct perf_event_attr attributes = channel->attributes;
        attributes.inherit = 1;
        int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, channel->cpu, -1,
                              PERF_FLAG_FD_CLOEXEC);
        if (fd < 0)
            return false;
        vec_push(&perf->followers, fd);
        channel->echoes.possible |= may_have_inherited;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) != 0)
            return false;
    }
    return true;
}

void perf_enable(struct source *source)
{
    vec_for_each (fd, &((struct perf_source *)source)->followers)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}
