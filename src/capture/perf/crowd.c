#include "capture/perf/crowd.h"

#include "capture/linux/kernel.h"
#include "os/clock.h"
#include "os/thread.h"

#include <sys/ioctl.h>

enum {
    FEWEST_PER_CPU = 8,
    MOST_PER_CPU = 24,
    MOST_PREEMPTED_NEEDED = 32, // of the 64 that can be told apart
    TOLERATED_UNSAMPLED_ONE_IN = 8,
};
#define TURN_NS (2500 * NS_PER_US) // about how long each of them keeps a CPU
#define STRETCH_NS (250 * NS_PER_MS)
#define CALM_NS (500 * NS_PER_MS) // without a crowd, before the usual rate returns
#define LOOK_NS (8 * NS_PER_MS)

void perf_crowd_init(struct perf_crowd *crowd, perf_channel_vec *channels,
                     const struct perf_plan *plan)
{
    *crowd = (struct perf_crowd){ .channels = channels, .threads = 1 };
    if (!plan->with_slow_events)
        return;
    int64_t per_cpu = MIN(MAX(perf_plan_ring_ns(plan) / TURN_NS, FEWEST_PER_CPU), MOST_PER_CPU);
    crowd->size = per_cpu * (int64_t)plan->cpus.len;
    vec_for_each (channel, channels)
        crowd->slow_periods = MAX(
            crowd->slow_periods, (uint32_t)(channel->weights.slow_period_ns / plan->period_ns + 1));
    crowd->waste_each_ns = crowd->slow_periods * plan->period_ns / (int64_t)MAX(plan->cpus.len, 1);
}

// This is quick for the threads in which they are on already.
static void enable_slow_events(const struct perf_crowd *crowd)
{
    vec_for_each (channel, crowd->channels)
        if (channel->usual_fd >= 0)
            ioctl(channel->fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void *start_slow_events(void *argument)
{
    struct perf_crowd *crowd = argument;
    thread_ask_for_short_waits(NS_PER_MS);
    enable_slow_events(crowd);
    crowd->has_started = true;
    return NULL;
}

// Both events tick on either side of each change, so no time falls between them.
static void slow_down(struct perf_crowd *crowd)
{
    // A thread that began while they were switched on can have inherited them still off.
    enable_slow_events(crowd);
    vec_for_each (channel, crowd->channels) {
        if (channel->usual_fd < 0)
            continue;
        channel->weights.slow_from_ns = monotonic_ns();
        channel->weights.slow_until_ns = INT64_MAX;
        perf_channel_connect_usual(channel, false);
    }
    crowd->is_slow = true;
}

static void speed_up(struct perf_crowd *crowd)
{
    crowd->is_slow = false;
    vec_for_each (channel, crowd->channels) {
        if (channel->usual_fd < 0 || channel->weights.slow_until_ns != INT64_MAX)
            continue;
        if (perf_channel_connect_usual(channel, true))
            channel->weights.slow_until_ns = monotonic_ns();
        else
            crowd->is_slow = true;
    }
}

// The system's count of running threads shows a crowd at once. That the program's own are losing
// their CPUs shows whose crowd it is. Threads at a low priority count for less.
static bool is_crowded(struct perf_crowd *crowd, uint32_t preempted_tid, int64_t now_ns)
{
    int64_t size = crowd->is_slow ? crowd->size / 2 : crowd->size;
    int preempted = __builtin_popcountll(crowd->preempted[0] | crowd->preempted[1]);
    if (!preempted_tid || crowd->threads < size ||
        preempted < MIN(size / 4, MOST_PREEMPTED_NEEDED) ||
        now_ns - crowd->looked_ns < (crowd->is_slow ? CALM_NS / 4 : LOOK_NS))
        return false;
    crowd->looked_ns = now_ns;
    return (double)kernel_running_threads() * kernel_share_against_own(preempted_tid) >=
           (double)size;
}

// A thread that ends takes its progress to the next slow tick along, and that time has no sample.
// Where threads are so short that this would be a large share, lost samples are the lesser harm.
static bool threads_are_short(struct perf_crowd *crowd, size_t ended, int64_t now_ns)
{
    int64_t forgiven_ns = (now_ns - crowd->updated_ns) / TOLERATED_UNSAMPLED_ONE_IN;
    int64_t wasted_ns = crowd->wasted_ns + (int64_t)ended * crowd->waste_each_ns - forgiven_ns;
    crowd->wasted_ns = MIN(MAX(wasted_ns, 0), 4 * STRETCH_NS);
    crowd->updated_ns = now_ns;
    return crowd->wasted_ns > STRETCH_NS;
}

void perf_crowd_update(struct perf_crowd *crowd, const struct thread_changes *changes)
{
    crowd->threads += (int64_t)changes->started.len - (int64_t)changes->ended.len;
    if (crowd->size && crowd->threads >= crowd->size && !crowd->has_starter)
        crowd->has_starter =
            thread_try_start("auger-crowd", start_slow_events, crowd, &crowd->starter);
    int64_t now_ns = monotonic_ns();
    if (now_ns - crowd->stretch_ns >= STRETCH_NS) {
        crowd->stretch_ns = now_ns;
        crowd->preempted[1] = crowd->preempted[0];
        crowd->preempted[0] = 0;
    }
    crowd->preempted[0] |= changes->preempted;
    bool may_slow_down =
        !threads_are_short(crowd, changes->ended.len, now_ns) && crowd->has_started;
    if (may_slow_down && is_crowded(crowd, changes->last_preempted, now_ns)) {
        crowd->crowded_ns = now_ns;
        if (!crowd->is_slow)
            slow_down(crowd);
    } else if (crowd->is_slow && now_ns - crowd->crowded_ns >= CALM_NS) {
        speed_up(crowd);
    }
}

void perf_crowd_deinit(struct perf_crowd *crowd)
{
    if (crowd->has_starter)
        pthread_join(crowd->starter, NULL);
}
