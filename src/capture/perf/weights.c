#include "capture/perf/weights.h"

#include "os/clock.h"

enum {
    MOST_CARRYING_THREADS = 4096 // those that have ended are never taken out
};

static int64_t carry(struct tick_weights *weights, struct perf_tick tick, int64_t cpu_ns)
{
    if (weights->carried.count >= MOST_CARRYING_THREADS)
        u64_map_deinit(&weights->carried);
    uint64_t *carried_ns = u64_map_slot(&weights->carried, tick.tid);
    *carried_ns += (uint64_t)cpu_ns;
    cpu_ns = (int64_t)*carried_ns;
    if (cpu_ns < weights->stride * tick.period_ns)
        return 0;
    u64_map_remove(&weights->carried, tick.tid);
    return cpu_ns;
}

int64_t tick_weigh(struct tick_weights *weights, struct perf_tick tick)
{
    bool is_slow = weights->slow_event_id && tick.event_id == weights->slow_event_id;
    if (is_slow != (tick.time_ns >= weights->slow_from_ns && tick.time_ns < weights->slow_until_ns))
        return 0;
    int64_t cpu_ns = is_slow ? weights->slow_period_ns : tick.period_ns;
    return weights->stride > 1 || weights->carried.count ? carry(weights, tick, cpu_ns) : cpu_ns;
}

void tick_weights_deinit(struct tick_weights *weights)
{
    u64_map_deinit(&weights->carried);
}

uint32_t perf_pace_stride(struct perf_pace *pace, const struct event_queue *queue)
{
    uint32_t stride = event_queue_stride(queue);
    pace->widest_stride = MAX(pace->widest_stride, stride);
    return stride;
}

void perf_pace_report(struct perf_pace *pace, uint32_t slow_periods, struct event_queue *queue)
{
    uint32_t periods = MAX(pace->widest_stride, 1) + slow_periods;
    if (periods != MAX(pace->periods, 1)) {
        struct rate_event *change = event_queue_keep(queue, EVENT_RATE, sizeof *change);
        change->event.time_ns = pace->drained_ns;
        change->periods = periods;
    }
    *pace = (struct perf_pace){ .periods = periods, .drained_ns = monotonic_ns() };
}
