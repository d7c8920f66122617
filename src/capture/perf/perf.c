#include "capture/perf/perf.h"

#include "capture/linux/cpus.h"
#include "capture/perf/anchors.h"
#include "capture/perf/crowd.h"
#include "capture/perf/watches.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/seccomp.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    FIRST_RING = 256 << 10,
    CACHED_RING = 4 << 20,
    LARGEST_RING = 16 << 20,
    ALL_RINGS = 128 << 20, // they are pinned in memory
    ENABLING_PASSES = 3,
    THREAD_START_US = 500,
};
// How long a CPU can be sampled before its ring is full, if memory allows. A ring that outgrows
// the caches makes each sample cost more, so past CACHED_RING the shorter time must do.
#define AMPLE_RING_NS (60 * NS_PER_MS)
#define SAFE_RING_NS (15 * NS_PER_MS)
// In a crowd, each drain uses up some of the recorder's small share of a CPU.
#define CROWDED_WAIT_NS (16 * NS_PER_MS)

struct perf_source {
    struct source source;
    perf_channel_vec channels;
    VEC(int) thread_events;   // of attached threads; they write to the channels' rings
    VEC(int) sampling_events; // those of them that sample
    struct perf_anchors anchors;
    struct perf_watches watches;
    struct perf_crowd crowd;
    struct perf_pace pace;
    int64_t usual_wait_ns;
};

static void drain(struct source *source, struct event_queue *queue)
{
    struct perf_source *perf = (struct perf_source *)source;
    struct epoll_event ready[64];
    epoll_wait(source->wake_fd, ready, ARRAY_LEN(ready), 0);
    // A thread that exited before this round has no samples left in any ring after it.
    AUTO_VEC u32_vec exited = { 0 };
    vec_for_each (channel, &perf->channels) {
        vec_for_each (tid, &channel->duplicates.exited)
            vec_push(&exited, *tid);
        channel->duplicates.exited.len = 0;
    }
    CLEANUP(thread_changes_deinit) struct thread_changes changes = { 0 };
    vec_for_each (channel, &perf->channels) {
        perf_channel_drain(channel, perf_pace_stride(&perf->pace, queue), &changes, queue);
        duplicate_filter_forget(&channel->duplicates, &exited);
    }
    perf_pace_report(&perf->pace, perf->crowd.is_slow ? perf->crowd.slow_periods : 0, queue);
    perf_crowd_update(&perf->crowd, &changes);
    source->longest_wait_ns = perf->crowd.is_slow ? CROWDED_WAIT_NS : perf->usual_wait_ns;
    perf_anchors_update(&perf->anchors, &changes);
}

static void watch(struct source *source, const struct kernel_watch *request)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf_watches_add(&perf->watches, &perf->channels, request);
}

static void unwatch(struct source *source, uint32_t tid)
{
    perf_watches_remove(&((struct perf_source *)source)->watches, tid);
}

static void destroy(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf_crowd_deinit(&perf->crowd);
    perf_watches_deinit(&perf->watches);
    perf_anchors_deinit(&perf->anchors);
    vec_for_each (fd, &perf->thread_events)
        close_pointee(fd);
    vec_free(&perf->thread_events);
    vec_free(&perf->sampling_events);
    perf_channels_close(&perf->channels);
    close_pointee(&source->wake_fd);
    free(source);
}

// Says whether to enable the events once more. A thread that starts during a pass can inherit
// them still disabled.
static bool await_enabling_pass(int pass)
{
    if (pass > 0 && pass < ENABLING_PASSES)
        usleep(THREAD_START_US);
    return pass < ENABLING_PASSES;
}

static void enable_counters(const struct perf_source *perf, bool enabled)
{
    vec_for_each (channel, &perf->channels)
        counter_ring_enable(channel->counters, enabled);
}

static void set_dormant(struct source *source, bool dormant)
{
    struct perf_source *perf = (struct perf_source *)source;
    for (int pass = 0; dormant ? !pass : await_enabling_pass(pass); pass++) {
        if (!perf->thread_events.len)
            perf_channels_set_dormant(&perf->channels, dormant);
        else
            enable_counters(perf, !dormant);
        vec_for_each (fd, &perf->sampling_events)
            ioctl(*fd, dormant ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
    }
}

size_t perf_ring_size(int64_t period_ns, size_t cpu_count)
{
    size_t size = FIRST_RING;
    while (size < LARGEST_RING &&
           (int64_t)(size >> 16) * period_ns < (size < CACHED_RING ? AMPLE_RING_NS : SAFE_RING_NS))
        size *= 2;
    while (size * cpu_count > ALL_RINGS)
        size /= 2;
    return size;
}

// A process that already runs may be in another cpuset than the recorder.
static struct perf_plan first_plan(uint32_t pid, int64_t period_ns, struct counters *counters)
{
    struct perf_plan plan = { .tid = pid,
                              .scope = pid ? PERF_OFFSPRING_FROM_EXEC : PERF_RINGS_ONLY,
                              .period_ns = period_ns,
                              .counters = counters,
                              .with_kernel = true,
                              .with_slow_events = pid != 0 };
    (pid ? cpus_chosen : cpus_online)(&plan.cpus);
    AUTO_VEC u32_vec permitted = { 0 };
    if (pid)
        cpus_permitted(&permitted);
    size_t chosen = 0;
    vec_for_each (cpu, &permitted) {
        if (chosen < plan.cpus.len && plan.cpus.items[chosen] == *cpu)
            chosen++;
        else
            vec_push(&plan.spare_cpus, *cpu);
    }
    plan.ring_size =
        perf_ring_size(perf_plan_interval_ns(&plan), plan.cpus.len + plan.spare_cpus.len);
    return plan;
}

static void plan_deinit(struct perf_plan *plan)
{
    vec_free(&plan->cpus);
    vec_free(&plan->spare_cpus);
}

bool perf_try(int64_t period_ns, struct perf_grant *grant)
{
    CLEANUP(perf_channels_close) perf_channel_vec channels = { 0 };
    CLEANUP(plan_deinit) struct perf_plan plan = first_plan(0, period_ns, NULL);
    struct error error;
    bool opened = perf_channels_open(&channels, &plan, -1, &error);
    *grant = (struct perf_grant){ plan.ring_size, plan.with_kernel, false };
    if (!opened)
        return false;
    struct perf_event_attr breakpoint =
        perf_breakpoint_attributes(&channels.items[0].attributes, (uintptr_t)perf_try);
    int fd = perf_open_event(&breakpoint, 0, -1, -1);
    grant->has_breakpoints = fd >= 0;
    close_pointee(&fd);
    return true;
}

bool perf_is_fatal(void)
{
    return seccomp_kills(SYS_perf_event_open);
}

struct source *perf_open_for_exec(uint32_t pid, int64_t period_ns, struct counters *counters,
                                  struct error *error)
{
    struct perf_source *perf = xcalloc(1, sizeof *perf);
    perf->source = (struct source){ .drain = drain,
                                    .destroy = destroy,
                                    .set_dormant = set_dormant,
                                    .wake_fd = epoll_create1(EPOLL_CLOEXEC) };
    CLEANUP(plan_deinit) struct perf_plan plan = first_plan(pid, period_ns, counters);
    if (!perf_channels_open(&perf->channels, &plan, perf->source.wake_fd, error)) {
        int cause = errno;
        destroy(&perf->source);
        errno = cause;
        return NULL;
    }
    perf->source.longest_wait_ns = perf->usual_wait_ns = perf_plan_longest_wait_ns(&plan);
    perf_crowd_init(&perf->crowd, &perf->channels, &plan);
    if (!plan.with_kernel) {
        perf->source.watch = watch;
        perf->source.unwatch = unwatch;
    }
    return &perf->source;
}

struct source *perf_open_idle(int64_t period_ns, struct counters *counters, struct error *error)
{
    return perf_open_for_exec(0, period_ns, counters, error);
}

// Without these events, kernel time is only placed less well.
static void follow_faults(struct perf_source *perf, uint32_t tid)
{
    vec_for_each (channel, &perf->channels) {
        if (!channel->faults_per_clue ||
            perf_descriptors_are_scarce(vec_last(&perf->thread_events)))
            continue;
        int fd = perf_channel_join(channel, perf_channel_fault_attributes(channel), tid);
        if (fd >= 0) {
            vec_push(&perf->thread_events, fd);
            vec_push(&perf->sampling_events, fd);
        }
    }
}

bool perf_follow(struct source *source, uint32_t tid, bool may_have_inherited)
{
    struct perf_source *perf = (struct perf_source *)source;
    size_t before = perf->thread_events.len, sampling_before = perf->sampling_events.len;
    vec_for_each (channel, &perf->channels) {
        int fd = perf_channel_join(channel, channel->attributes, tid);
        if (fd < 0 ||
            (channel->counters && !counter_ring_follow(channel, tid, true, may_have_inherited))) {
            // This also takes the incomplete set from any thread that inherited it.
            close_pointee(&fd);
            vec_for_each (each, &perf->channels)
                counter_ring_unfollow(each->counters, tid);
            while (perf->thread_events.len > before)
                close_pointee(&perf->thread_events.items[--perf->thread_events.len]);
            perf->sampling_events.len = sampling_before;
            return false;
        }
        vec_push(&perf->thread_events, fd);
        if (channel->period_ns)
            vec_push(&perf->sampling_events, fd);
        channel->duplicates.is_needed |= may_have_inherited;
    }
    follow_faults(perf, tid);
    return true;
}

const perf_channel_vec *perf_channels_of(const struct source *source)
{
    return &((const struct perf_source *)source)->channels;
}

void perf_enable(struct source *source)
{
    for (int pass = 0; await_enabling_pass(pass); pass++) {
        vec_for_each (fd, &((struct perf_source *)source)->thread_events)
            ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
        enable_counters((struct perf_source *)source, true);
    }
}
