#include "capture/perf/counter_ring.h"

#include "capture/perf/counter_choice.h"
#include "capture/perf/perf.h"
#include "capture/perf/period.h"
#include "os/file.h"
#include "os/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

// The events of one thread on one ring, which its offspring may inherit. A descriptor is -1 where
// there is none.
struct counter_set {
    uint32_t tid;
    int fds[MAX_COUNTERS];
    // A software event, which runs whenever the others should. Their own time_enabled will not do:
    // it also grows while the thread is on another CPU than theirs.
    int reference_fd;
};

struct perf_counters {
    struct counter_choice choice;
    pthread_mutex_t lock; // for `rings`, their sets, and `totals`
    VEC(struct counter_ring *) rings;
    struct counter_total totals[MAX_COUNTERS]; // of the rings that are gone
    _Atomic int64_t throttles[MAX_COUNTERS];
    atomic_bool may_repeat;
};

struct counter_ring {
    struct perf_counters *counters;
    int cpu;
    VEC(struct counter_set) sets;

    // The draining thread's.
    struct u64_map events; // by id: the period times MAX_COUNTERS, plus the counter
    struct duplicate_filter duplicates[MAX_COUNTERS];
    uint32_t skipped[MAX_COUNTERS]; // samples, since the last that was taken
};

struct reading {
    int64_t count, running_ns;
};

// It includes all threads that inherited the event, living or not.
static struct reading read_event(int fd)
{
    struct reading reading;
    bool is_read = fd >= 0 && read(fd, &reading, sizeof reading) == sizeof reading;
    return is_read ? reading : (struct reading){ 0 };
}

static void add_readings(const struct counter_ring *ring, struct counter_total *totals)
{
    const struct counters *counters = &ring->counters->choice.counters;
    vec_for_each (set, &ring->sets) {
        int64_t wanted_ns = read_event(set->reference_fd).running_ns;
        for (size_t i = 0; i < counters->count; i++) {
            struct reading reading = read_event(set->fds[i]);
            totals[i].count += reading.count;
            if (set->fds[i] >= 0 && counters->items[i].is_hardware) {
                totals[i].wanted_ns += wanted_ns;
                totals[i].running_ns += reading.running_ns;
            }
        }
    }
}

static void read_totals(struct counters *counters, struct counter_total *totals)
{
    struct perf_counters *perf = (struct perf_counters *)counters;
    pthread_mutex_lock(&perf->lock);
    for (size_t i = 0; i < counters->count; i++) {
        totals[i] = perf->totals[i];
        totals[i].throttles = perf->throttles[i];
        totals[i].may_repeat = perf->may_repeat;
    }
    vec_for_each (ring, &perf->rings)
        add_readings(*ring, totals);
    pthread_mutex_unlock(&perf->lock);
}

struct counters *perf_counters_create(const struct counter_choice *choice)
{
    struct perf_counters *perf = xcalloc(1, sizeof *perf);
    perf->choice = *choice;
    perf->choice.counters.read = read_totals;
    pthread_mutex_init(&perf->lock, NULL);
    return &perf->choice.counters;
}

struct counters *counters_choose(const string_vec *names, int64_t rate_hz, struct error *error)
{
    struct counter_choice choice;
    if (perf_is_fatal()) {
        perf_fail(PERF_KILLED_BY_SECCOMP, error);
        error_add_context(error, "cannot use --event");
        return NULL;
    }
    if (counter_choice_make(&choice, &host_counter_system, names, rate_hz, error))
        return perf_counters_create(&choice);
    counter_choice_deinit(&choice);
    return NULL;
}

void counters_destroy(struct counters *counters)
{
    struct perf_counters *perf = (struct perf_counters *)counters;
    if (!perf)
        return;
    counter_choice_deinit(&perf->choice);
    pthread_mutex_destroy(&perf->lock);
    vec_free(&perf->rings);
    free(perf);
}

bool perf_counters_need_cpu_rings(const struct counters *counters)
{
    bool any_hardware = false;
    for (size_t i = 0; i < counters->count; i++)
        any_hardware |= counters->items[i].is_hardware;
    return any_hardware && ((const struct perf_counters *)counters)->choice.kind_count > 1;
}

struct counter_ring *counter_ring_create(struct counters *counters, int cpu)
{
    struct perf_counters *perf = (struct perf_counters *)counters;
    struct counter_ring *ring = xcalloc(1, sizeof *ring);
    ring->counters = perf;
    ring->cpu = cpu;
    pthread_mutex_lock(&perf->lock);
    vec_push(&perf->rings, ring);
    pthread_mutex_unlock(&perf->lock);
    return ring;
}

static void close_set(const struct counter_set *set)
{
    for (size_t i = 0; i < MAX_COUNTERS; i++)
        close_pointee(&set->fds[i]);
    close_pointee(&set->reference_fd);
}

void counter_ring_destroy(struct counter_ring *ring)
{
    if (!ring)
        return;
    struct perf_counters *perf = ring->counters;
    pthread_mutex_lock(&perf->lock);
    add_readings(ring, perf->totals);
    vec_for_each (each, &perf->rings)
        if (*each == ring)
            *each = perf->rings.items[--perf->rings.len];
    pthread_mutex_unlock(&perf->lock);
    vec_for_each (set, &ring->sets)
        close_set(set);
    for (size_t i = 0; i < MAX_COUNTERS; i++)
        duplicate_filter_deinit(&ring->duplicates[i]);
    vec_free(&ring->sets);
    u64_map_deinit(&ring->events);
    free(ring);
}

void counter_ring_enable(struct counter_ring *ring, bool enabled)
{
    unsigned long request = enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    for (size_t at = 0; ring && at < ring->sets.len; at++) {
        const struct counter_set *set = &ring->sets.items[at];
        for (size_t i = 0; i < MAX_COUNTERS; i++)
            if (set->fds[i] >= 0)
                ioctl(set->fds[i], request, 0);
        if (set->reference_fd >= 0)
            ioctl(set->reference_fd, request, 0);
    }
}

void counter_ring_expect(struct counter_ring *ring, uint64_t event_id, uint32_t counter,
                         int64_t period)
{
    *u64_map_slot(&ring->events, event_id) = (uint64_t)period * MAX_COUNTERS + counter;
}

static bool open_set(const struct perf_channel *channel, const struct perf_event_attr *ticks,
                     struct counter_set *set)
{
    const struct counter_choice *choice = &channel->counters->counters->choice;
    bool any_hardware = false;
    for (uint32_t i = 0; i < choice->counters.count; i++) {
        const struct chosen_code *chosen = counter_choice_on(choice, i, channel->cpu);
        if (!chosen)
            continue;
        uint64_t random = 0, id;
        system_random_bytes(&random, sizeof random);
        int64_t period = perf_vary_count(choice->counters.items[i].period, random);
        struct perf_event_attr attributes = counter_attributes(ticks, chosen, period);
        set->fds[i] = perf_channel_add(channel, &attributes, set->tid, -1);
        if (set->fds[i] < 0 || ioctl(set->fds[i], PERF_EVENT_IOC_ID, &id) != 0)
            return false;
        counter_ring_expect(channel->counters, id, i, period);
        any_hardware |= choice->counters.items[i].is_hardware;
    }
    if (!any_hardware)
        return true;
    struct perf_event_attr reference = perf_inert_attributes();
    reference.disabled = ticks->disabled;
    reference.inherit = ticks->inherit;
    reference.enable_on_exec = ticks->enable_on_exec;
    reference.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    set->reference_fd = perf_open_event(&reference, set->tid, channel->cpu, -1);
    return set->reference_fd >= 0;
}

bool counter_ring_follow(const struct perf_channel *channel, uint32_t tid, bool inherit,
                         bool may_have_inherited)
{
    struct counter_ring *ring = channel->counters;
    struct perf_event_attr ticks = channel->attributes;
    ticks.inherit = inherit;
    struct counter_set set = { .tid = tid, .reference_fd = -1 };
    memset(set.fds, -1, sizeof set.fds);
    if (!open_set(channel, &ticks, &set)) {
        close_set(&set);
        return false;
    }
    for (size_t i = 0; i < MAX_COUNTERS; i++)
        ring->duplicates[i].is_needed |= may_have_inherited;
    ring->counters->may_repeat |= may_have_inherited;
    pthread_mutex_lock(&ring->counters->lock);
    vec_push(&ring->sets, set);
    pthread_mutex_unlock(&ring->counters->lock);
    return true;
}

void counter_ring_unfollow(struct counter_ring *ring, uint32_t tid)
{
    if (!ring || !ring->sets.len || vec_last(&ring->sets).tid != tid)
        return;
    pthread_mutex_lock(&ring->counters->lock);
    close_set(&ring->sets.items[--ring->sets.len]);
    pthread_mutex_unlock(&ring->counters->lock);
}

// Moves past a call chain, and returns its first address in user code, or 0.
static uint64_t take_call_chain(const struct perf_ring *ring, uint64_t *position)
{
    struct {
        uint64_t length, context, address;
    } chain;
    perf_ring_copy(ring, *position, &chain, sizeof chain);
    *position += (1 + chain.length) * sizeof(uint64_t);
    return chain.length >= 2 && chain.context == (uint64_t)PERF_CONTEXT_USER ? chain.address : 0;
}

bool counter_ring_has(const struct counter_ring *counted, struct perf_event_header header,
                      struct stamp stamp)
{
    return (header.type == PERF_RECORD_SAMPLE || header.type == PERF_RECORD_THROTTLE) &&
           u64_map_find(&counted->events, stamp.event_id);
}

void counter_ring_take(struct counter_ring *counted, const struct perf_ring *ring,
                       uint64_t position, uint32_t stride, struct event_queue *queue)
{
    struct perf_event_header header;
    perf_ring_copy(ring, position, &header, sizeof header);
    struct stamp stamp = perf_record_stamp(ring, position, header);
    const uint64_t *known = u64_map_find(&counted->events, stamp.event_id);
    uint32_t counter = *known % MAX_COUNTERS;
    if (header.type == PERF_RECORD_THROTTLE) {
        counted->counters->throttles[counter]++;
        return;
    }
    if (duplicate_filter_drops_sample(&counted->duplicates[counter], stamp.tid, false,
                                      stamp.event_id) ||
        ++counted->skipped[counter] < stride)
        return;
    struct counter_event fields = {
        .counter = counter,
        .in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
        .amount = (int64_t)(*known / MAX_COUNTERS) * counted->skipped[counter]
    };
    counted->skipped[counter] = 0;
    uint64_t end = position + header.size;
    position += sizeof header + sizeof stamp;
    if (counter_choice_on(&counted->counters->choice, counter, counted->cpu)->precision)
        fields.interrupted_pc = take_call_chain(ring, &position);
    struct sampled_state state = perf_sampled_state(ring, position, end);
    struct counter_event *sample =
        event_queue_add(queue, EVENT_COUNTER_SAMPLE, sizeof *sample + state.stack_size);
    if (!sample)
        return;
    fields.event = (struct event){ EVENT_COUNTER_SAMPLE, sample->event.size, stamp.time_ns,
                                   stamp.pid, stamp.tid };
    *sample = fields;
    perf_copy_snapshot(ring, &state, &sample->snapshot);
}
