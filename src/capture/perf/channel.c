#include "capture/perf/channel.h"

#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_RING = 32 << 10,
    SMALLEST_STACK_COPY = 8 << 10,
    TRACKING_RING_SHARE = 16,
};
// A ring must last at least this long between drains. In a small one, stack copies are cut to fit.
#define SHORTEST_RING_NS (10 * NS_PER_MS)
// JIT code and the outer part of a deep stack must be read soon after the sample.
#define LONGEST_WAIT_NS (4 * NS_PER_MS)

enum outcome {
    OPENED,
    REFUSED,
    NO_RING
};

static uint32_t stack_copy_size(const struct perf_plan *plan)
{
    int64_t room = (int64_t)plan->ring_size * plan->period_ns / SHORTEST_RING_NS;
    room = MIN(room, (int64_t)plan->ring_size / 4) - PERF_SAMPLE_OVERHEAD;
    return (uint32_t)MIN(MAX(room, SMALLEST_STACK_COPY), PERF_LARGEST_STACK_COPY) & ~7U;
}

void perf_channels_set_dormant(const perf_channel_vec *channels, bool dormant)
{
    vec_for_each (channel, channels)
        if (channel->period_ns)
            ioctl(channel->fd, dormant ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

int64_t perf_plan_longest_wait_ns(const struct perf_plan *plan)
{
    int64_t samples = (int64_t)(plan->ring_size / (stack_copy_size(plan) + PERF_SAMPLE_OVERHEAD));
    return MIN(MAX(samples * plan->period_ns / 5, 500 * NS_PER_US), LONGEST_WAIT_NS);
}

// A `cpu` of -1 means any.
static enum outcome open_one(perf_channel_vec *channels, const struct perf_plan *plan, int cpu,
                             bool sampling, int epoll_fd)
{
    size_t ring_size =
        sampling ? plan->ring_size : MAX(plan->ring_size / TRACKING_RING_SHARE, 8 << 10);
    struct perf_event_attr attributes =
        sampling
            ? perf_sampling_attributes(plan->period_ns, stack_copy_size(plan), plan->with_kernel)
            : perf_tracking_attributes();
    attributes.disabled = plan->scope != PERF_THREAD;
    attributes.inherit = plan->scope == PERF_OFFSPRING_FROM_EXEC;
    attributes.enable_on_exec = attributes.inherit || plan->scope == PERF_THREAD_FROM_EXEC;
    // The sampled thread pays for a wake-up, so the recorder drains on a timer, and is woken only
    // when a ring is half full.
    attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)ring_size / 2;
    int fd =
        (int)syscall(SYS_perf_event_open, &attributes, plan->tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV ? OPENED : REFUSED; // ENODEV: that CPU is offline
    vec_push(channels, (struct perf_channel){ .fd = fd,
                                              .cpu = (uint32_t)MAX(cpu, 0),
                                              .period_ns = sampling ? plan->period_ns : 0,
                                              .attributes = attributes });
    if (!perf_ring_map(&vec_last(channels).ring, fd, ring_size))
        return NO_RING;
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.u32 = plan->tid });
    return OPENED;
}

int perf_channel_join(const struct perf_channel *channel, struct perf_event_attr attributes,
                      uint32_t tid)
{
    attributes.inherit = 1;
    int fd =
        (int)syscall(SYS_perf_event_open, &attributes, tid, channel->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) == 0)
        return fd;
    close_pointee(&fd);
    return -1;
}

void perf_channels_close(perf_channel_vec *channels)
{
    int saved = errno;
    vec_for_each (channel, channels) {
        perf_ring_unmap(&channel->ring);
        close(channel->fd);
        duplicate_filter_deinit(&channel->duplicates);
    }
    vec_free(channels);
    errno = saved;
}

static enum outcome open_all(perf_channel_vec *channels, const struct perf_plan *plan, int epoll_fd)
{
    bool per_cpu = plan->scope == PERF_OFFSPRING_FROM_EXEC || plan->scope == PERF_RINGS_ONLY;
    int pairs = per_cpu ? (int)sysconf(_SC_NPROCESSORS_CONF) : 1;
    enum outcome outcome = OPENED;
    for (int i = 0; outcome == OPENED && i < 2 * pairs; i++)
        outcome = open_one(channels, plan, per_cpu ? i / 2 : -1, i % 2 == 0, epoll_fd);
    if (outcome != OPENED)
        perf_channels_close(channels);
    return outcome == OPENED && !channels->len ? REFUSED : outcome;
}

struct perf_failure perf_describe_failure(int number)
{
    struct perf_failure failure = {
        .remedy = "they need kernel.perf_event_paranoid at 2 or less, and in a container, "
                  "permission for perf_event_open"
    };
    if (number == PERF_NO_LOCKED_MEMORY)
        return (struct perf_failure){ "no locked memory is left for perf buffers",
                                      "raise ulimit -l" };
    if (number == EMFILE || number == ENFILE)
        return (struct perf_failure){ "no file descriptors are left for perf events",
                                      "raise ulimit -n" };
    if (number == PERF_KILLED_BY_SECCOMP)
        failure.remedy = "add perf_event_open to the filter";
    snprintf(failure.cause, sizeof failure.cause, "perf events are not available (%s)",
             number == PERF_KILLED_BY_SECCOMP ? "a seccomp filter forbids them" : strerror(number));
    return failure;
}

bool perf_fail(int number, struct error *error)
{
    struct perf_failure failure = perf_describe_failure(number);
    error_format(error, "%s; %s", failure.cause, failure.remedy);
    errno = number;
    return false;
}

bool perf_channels_open(perf_channel_vec *channels, struct perf_plan *plan, int epoll_fd,
                        struct error *error)
{
    // Other recorders of this user share the limit on locked memory, so only trying shows what is
    // left.
    for (enum outcome outcome; (outcome = open_all(channels, plan, epoll_fd)) != OPENED;) {
        if (outcome == NO_RING && plan->ring_size > SMALLEST_RING)
            plan->ring_size /= 2;
        else if (outcome == REFUSED && plan->with_kernel)
            plan->with_kernel = false;
        else
            return perf_fail(outcome == NO_RING ? PERF_NO_LOCKED_MEMORY : errno, error);
    }
    return true;
}
