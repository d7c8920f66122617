#include "capture/perf/channel.h"

#include "capture/perf/period.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/system.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    SMALLEST_RING = 32 << 10,
    SPARE_RING = 256 << 10,
    SMALLEST_STACK_COPY = 8 << 10,
    TRACKING_RING_SHARE = 16,
    SLOW_PERIODS = 8,
};
// At high rates a ring holds only a few more records, and the wait in a crowd is just as long.
#define SHORTEST_SLOW_PERIOD_NS (4 * NS_PER_MS)
// A ring must last at least this long between drains. In a small one, stack copies are cut to fit.
#define SHORTEST_RING_NS (10 * NS_PER_MS)
// JIT code and the outer part of a deep stack must be read soon after the sample.
#define LONGEST_WAIT_NS (4 * NS_PER_MS)

enum outcome {
    OPENED,
    REFUSED,
    NO_RING,
    NO_SLOW_EVENT,
    NO_COUNTERS
};

int64_t perf_plan_interval_ns(const struct perf_plan *plan)
{
    return plan->period_ns / (1 + (plan->counters ? (int64_t)plan->counters->count : 0));
}

static uint32_t stack_copy_size(const struct perf_plan *plan)
{
    int64_t room = (int64_t)plan->ring_size * perf_plan_interval_ns(plan) / SHORTEST_RING_NS;
    room = MIN(room, (int64_t)plan->ring_size / 4) - PERF_SAMPLE_OVERHEAD;
    return (uint32_t)MIN(MAX(room, SMALLEST_STACK_COPY), PERF_LARGEST_STACK_COPY) & ~7U;
}

void perf_channels_set_dormant(const perf_channel_vec *channels, bool dormant)
{
    unsigned long request = dormant ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE;
    vec_for_each (channel, channels) {
        if (channel->period_ns)
            ioctl(channel->usual_fd >= 0 ? channel->usual_fd : channel->fd, request, 0);
        if (channel->fault_fd >= 0)
            ioctl(channel->fault_fd, request, 0);
        counter_ring_enable(channel->counters, !dormant);
    }
}

bool perf_channel_connect_usual(const struct perf_channel *channel, bool connected)
{
    long output = connected ? channel->fd : -1; // the kernel compares all 64 bits with -1
    return ioctl(channel->usual_fd, PERF_EVENT_IOC_SET_OUTPUT, output) == 0;
}

int64_t perf_plan_ring_ns(const struct perf_plan *plan)
{
    int64_t samples = (int64_t)(plan->ring_size / (stack_copy_size(plan) + PERF_SAMPLE_OVERHEAD));
    return samples * perf_plan_interval_ns(plan);
}

int64_t perf_plan_longest_wait_ns(const struct perf_plan *plan)
{
    return MIN(MAX(perf_plan_ring_ns(plan) / 5, 500 * NS_PER_US), LONGEST_WAIT_NS);
}

static int64_t draw_period(int64_t period_ns)
{
    uint64_t random = 0;
    system_random_bytes(&random, sizeof random);
    return perf_vary_period(period_ns, random);
}

// The slow event owns the ring, since the kernel does not let an owner be cut off from it.
static struct perf_event_attr slow_attributes(struct perf_event_attr usual, int64_t period_ns)
{
    usual.sample_period =
        (uint64_t)draw_period(MAX(SLOW_PERIODS * period_ns, SHORTEST_SLOW_PERIOD_NS));
    usual.enable_on_exec = 0;
    return usual;
}

static bool add_usual_event(struct perf_channel *channel, const struct perf_event_attr *slow,
                            uint32_t tid)
{
    channel->weights.slow_period_ns = (int64_t)slow->sample_period;
    channel->usual_fd = perf_channel_add(channel, &channel->attributes, tid, -1);
    return channel->usual_fd >= 0 && !perf_descriptors_are_scarce(channel->usual_fd) &&
           ioctl(channel->fd, PERF_EVENT_IOC_ID, &channel->weights.slow_event_id) == 0;
}

static bool add_counters(struct perf_channel *channel, const struct perf_plan *plan)
{
    channel->counters = counter_ring_create(plan->counters, channel->cpu);
    return plan->scope == PERF_RINGS_ONLY ||
           counter_ring_follow(channel, plan->tid, channel->attributes.inherit, false);
}

// A `cpu` of -1 means any.
static enum outcome open_one(perf_channel_vec *channels, const struct perf_plan *plan, int cpu,
                             bool sampling, int epoll_fd)
{
    size_t ring_size =
        sampling ? plan->ring_size : MAX(plan->ring_size / TRACKING_RING_SHARE, 8 << 10);
    int64_t period_ns = sampling ? draw_period(plan->period_ns) : 0;
    struct perf_event_attr attributes =
        sampling ? perf_sampling_attributes(period_ns, stack_copy_size(plan), plan->with_kernel)
                 : perf_tracking_attributes();
    attributes.disabled = plan->scope != PERF_THREAD;
    attributes.inherit = plan->scope == PERF_OFFSPRING_FROM_EXEC;
    attributes.enable_on_exec = attributes.inherit || plan->scope == PERF_THREAD_FROM_EXEC;
    // The sampled thread pays for a wake-up, so the recorder drains on a timer, and is woken only
    // when a ring is half full.
    attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)ring_size / 2;
    bool has_slow_event = sampling && plan->with_slow_events;
    struct perf_event_attr owner =
        has_slow_event ? slow_attributes(attributes, plan->period_ns) : attributes;
    int fd = perf_open_event(&owner, plan->tid, cpu, -1);
    if (fd < 0)
        return errno == ENODEV ? OPENED : REFUSED; // ENODEV: that CPU has just gone offline
    vec_push(channels, (struct perf_channel){ .fd = fd,
                                              .usual_fd = -1,
                                              .fault_fd = -1,
                                              .cpu = cpu,
                                              .period_ns = period_ns,
                                              .attributes = attributes });
    if (sampling && !plan->with_kernel)
        vec_last(channels).faults_per_clue = perf_faults_per_clue(plan->period_ns);
    if (!perf_ring_map(&vec_last(channels).ring, fd, ring_size))
        return NO_RING;
    if (has_slow_event && !add_usual_event(&vec_last(channels), &owner, plan->tid))
        return NO_SLOW_EVENT;
    if (sampling && plan->counters && !add_counters(&vec_last(channels), plan))
        return NO_COUNTERS;
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.u32 = plan->tid });
    return OPENED;
}

static enum outcome open_pair(perf_channel_vec *channels, const struct perf_plan *plan, int cpu,
                              int epoll_fd)
{
    enum outcome outcome = open_one(channels, plan, cpu, true, epoll_fd);
    return outcome == OPENED ? open_one(channels, plan, cpu, false, epoll_fd) : outcome;
}

int perf_channel_add(const struct perf_channel *channel, const struct perf_event_attr *attributes,
                     uint32_t tid, int group_fd)
{
    int fd = perf_open_event(attributes, tid, channel->cpu, group_fd);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) == 0)
        return fd;
    close_pointee(&fd);
    return -1;
}

int perf_channel_join(const struct perf_channel *channel, struct perf_event_attr attributes,
                      uint32_t tid)
{
    attributes.inherit = 1;
    return perf_channel_add(channel, &attributes, tid, -1);
}

struct perf_event_attr perf_channel_fault_attributes(const struct perf_channel *channel)
{
    return perf_fault_attributes(&channel->attributes, CLUE_FAULT_COUNTED,
                                 channel->faults_per_clue);
}

// Without these, kernel time is only placed less well.
static void count_faults(perf_channel_vec *channels, uint32_t tid)
{
    vec_for_each (channel, channels) {
        if (!channel->faults_per_clue)
            continue;
        struct perf_event_attr attributes = perf_channel_fault_attributes(channel);
        if (!perf_descriptors_are_scarce(vec_last(channels).fd))
            channel->fault_fd = perf_channel_add(channel, &attributes, tid, -1);
    }
}

void perf_channels_close(perf_channel_vec *channels)
{
    int saved = errno;
    vec_for_each (channel, channels) {
        counter_ring_destroy(channel->counters);
        perf_ring_unmap(&channel->ring);
        close_pointee(&channel->fault_fd);
        close_pointee(&channel->usual_fd);
        close(channel->fd);
        tick_weights_deinit(&channel->weights);
        duplicate_filter_deinit(&channel->duplicates);
    }
    vec_free(channels);
    errno = saved;
}

static enum outcome open_all(perf_channel_vec *channels, const struct perf_plan *plan, int epoll_fd)
{
    bool per_cpu = plan->scope == PERF_OFFSPRING_FROM_EXEC || plan->scope == PERF_RINGS_ONLY;
    enum outcome outcome = per_cpu ? OPENED : open_pair(channels, plan, -1, epoll_fd);
    for (size_t i = 0; outcome == OPENED && i < plan->cpus.len; i++)
        outcome = open_pair(channels, plan, (int)plan->cpus.items[i], epoll_fd);
    struct perf_plan spare = *plan;
    spare.ring_size = MIN(plan->ring_size, SPARE_RING);
    for (size_t i = 0; outcome == OPENED && i < plan->spare_cpus.len; i++)
        outcome = open_pair(channels, &spare, (int)plan->spare_cpus.items[i], epoll_fd);
    if (outcome == OPENED && plan->scope != PERF_RINGS_ONLY)
        count_faults(channels, plan->tid);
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
        else if (plan->with_slow_events && (outcome == NO_SLOW_EVENT || errno == EMFILE))
            plan->with_slow_events = false;
        else if (outcome == REFUSED && plan->with_kernel)
            plan->with_kernel = false;
        else
            return perf_fail(outcome == NO_RING ? PERF_NO_LOCKED_MEMORY : errno, error);
    }
    return true;
}
