// A channel is one perf event with its ring. They come in pairs: one takes samples, and one tracks
// threads, maps and context switches. The rings are sized to the locked memory that can be had.
// Once the recording runs, channels belong to the draining thread.
#pragma once

#include "base/error.h"
#include "capture/perf/counter_ring.h"
#include "capture/perf/records.h"

#include <errno.h>

struct perf_channel {
    int fd;                  // of the event that owns the ring
    int usual_fd;            // the event that samples, if that one is a slow one (crowd.h); else -1
    int fault_fd;            // an event that writes clues to the same ring, or -1
    int cpu;                 // -1 for an event that is not bound to one
    int64_t period_ns;       // its own, near the plan's; 0 for a tracking event
    int64_t faults_per_clue; // 0 unless it samples, and cannot see the kernel
    struct perf_ring ring;
    struct perf_event_attr attributes;
    struct duplicate_filter duplicates;
    struct tick_weights weights;
    struct counter_ring *counters; // or NULL
};
typedef VEC(struct perf_channel) perf_channel_vec;

enum perf_scope {
    // These have channels on each CPU, as the kernel demands of events that are inherited.
    PERF_OFFSPRING_FROM_EXEC,
    PERF_RINGS_ONLY, // never enabled; other events write to their rings
    // These have one pair of channels, which follows the thread from CPU to CPU.
    PERF_THREAD_FROM_EXEC,
    PERF_THREAD,
};

struct perf_plan {
    uint32_t tid;
    enum perf_scope scope;
    int64_t period_ns;
    struct counters *counters; // to sample on too, or NULL
    size_t ring_size;
    bool with_kernel, with_slow_events;
    // For channels on each CPU. The spare ones are those that a program would have to move itself
    // to, and get small rings.
    u32_vec cpus, spare_cpus;
};

// Causes of failure that `errno` may hold besides the kernel's own, which never gives these.
enum {
    PERF_NO_LOCKED_MEMORY = ENOBUFS,
    PERF_KILLED_BY_SECCOMP = ECANCELED // see perf_is_fatal
};

struct perf_failure {
    char cause[128];
    const char *remedy;
};

// `number` is what `errno` held after a failure to open perf events.
struct perf_failure perf_describe_failure(int number);
// Puts both parts in `error` and the number in `errno`, and returns false.
bool perf_fail(int number, struct error *error);

// Opens pairs of a sampling and a tracking channel, and lowers the plan to what was granted. Each
// reports to `epoll_fd`, with the plan's tid as its data. On failure `errno` holds the cause.
bool perf_channels_open(perf_channel_vec *channels, struct perf_plan *plan, int epoll_fd,
                        struct error *error);
void perf_channels_close(perf_channel_vec *channels);
// Gives a thread an event that writes to the channel's ring. Returns its descriptor, or -1 with
// `errno` set. `group_fd` is -1 for an event that stands alone.
int perf_channel_add(const struct perf_channel *channel, const struct perf_event_attr *attributes,
                     uint32_t tid, int group_fd);
// The same for a thread and all that it starts.
int perf_channel_join(const struct perf_channel *channel, struct perf_event_attr attributes,
                      uint32_t tid);
// The event that counts page faults for a channel whose `faults_per_clue` is not 0.
struct perf_event_attr perf_channel_fault_attributes(const struct perf_channel *channel);
// Switches the sampling channels off or on, in every thread that inherited them.
void perf_channels_set_dormant(const perf_channel_vec *channels, bool dormant);
// Says whether the event of `usual_fd` writes to the ring. It ticks on either way.
bool perf_channel_connect_usual(const struct perf_channel *channel, bool connected);
// The time between a busy thread's samples, if each counter takes as many as the clock.
int64_t perf_plan_interval_ns(const struct perf_plan *plan);
// How long a ring lasts while its CPU is busy.
int64_t perf_plan_ring_ns(const struct perf_plan *plan);
int64_t perf_plan_longest_wait_ns(const struct perf_plan *plan);

static inline void perf_channel_drain(struct perf_channel *channel, uint32_t stride,
                                      struct thread_changes *changes, struct event_queue *queue)
{
    channel->weights.stride = stride;
    perf_records_drain(&channel->ring, channel->period_ns, (uint32_t)MAX(channel->cpu, 0),
                       &channel->duplicates, &channel->weights, channel->counters, changes, queue);
}
