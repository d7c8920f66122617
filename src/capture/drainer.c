#include "capture/drainer.h"

#include "os/clock.h"
#include "os/thread.h"
#include "os/waker.h"

#include <stdatomic.h>
#include <unistd.h>

// An event gets its time shortly before it can be read, so a drain vouches only for events that are
// this much older than its start.
#define STAMP_LEAD_NS (200 * NS_PER_US)
#define LONGEST_WAIT_NS (20 * NS_PER_MS)
#define STANDBY_WAIT_NS (10 * NS_PER_MS)
#define OVERDUE_NS (5 * NS_PER_MS)
#define SLICE_NS (100 * NS_PER_US)

struct drainer {
    const source_vec *sources;
    struct event_queue *queue;
    VEC(int) wake_fds;
    int stop_fd;
    atomic_bool stopping;
    pthread_mutex_t turn; // whoever holds it is the draining thread
    _Atomic int64_t due_ns;
    pthread_t thread, standby;
};

// Gives up the turn, and returns how long it may wait before the next round.
static int64_t drain_all(struct drainer *drainer)
{
    int64_t started_ns = monotonic_ns(), wait_ns = LONGEST_WAIT_NS;
    vec_for_each (source, drainer->sources) {
        (*source)->drain(*source, drainer->queue);
        wait_ns = MIN(wait_ns, (*source)->longest_wait_ns);
    }
    bool has_news = event_queue_publish(drainer->queue, started_ns - STAMP_LEAD_NS);
    drainer->due_ns = started_ns + wait_ns;
    pthread_mutex_unlock(&drainer->turn);
    // The woken thread may take this one's CPU, so the turn must be free by now.
    if (has_news)
        event_queue_wake(drainer->queue);
    return wait_ns;
}

static int64_t await_turn_and_drain(struct drainer *drainer)
{
    pthread_mutex_lock(&drainer->turn);
    return drain_all(drainer);
}

// Among hundreds of running threads, the draining thread may use up its fair share of a CPU, and
// then waits for longer than a ring lasts. This thread has used almost no CPU time, so the
// scheduler runs it as soon as it wakes.
static void *stand_by(void *argument)
{
    struct drainer *drainer = argument;
    thread_ask_for_short_waits(SLICE_NS);
    while (!drainer->stopping) {
        waker_wait_any(&drainer->stop_fd, 1, STANDBY_WAIT_NS);
        if (monotonic_ns() > drainer->due_ns + OVERDUE_NS &&
            pthread_mutex_trylock(&drainer->turn) == 0)
            drain_all(drainer);
    }
    return NULL;
}

static void *run(void *argument)
{
    struct drainer *drainer = argument;
    thread_ask_for_short_waits(SLICE_NS);
    while (!drainer->stopping) {
        int64_t wait_ns = await_turn_and_drain(drainer);
        waker_wait_any(drainer->wake_fds.items, drainer->wake_fds.len, wait_ns);
    }
    pthread_join(drainer->standby, NULL);
    await_turn_and_drain(drainer);
    event_queue_close(drainer->queue);
    return NULL;
}

struct drainer *drainer_start(const source_vec *sources, struct event_queue *queue)
{
    struct drainer *drainer = xcalloc(1, sizeof *drainer);
    drainer->sources = sources;
    drainer->queue = queue;
    drainer->stop_fd = waker_create();
    vec_push(&drainer->wake_fds, drainer->stop_fd);
    vec_for_each (source, sources)
        vec_push(&drainer->wake_fds, (*source)->wake_fd);
    pthread_mutex_init(&drainer->turn, NULL);
    drainer->standby = thread_start("auger-standby", stand_by, drainer);
    drainer->thread = thread_start("auger-drain", run, drainer);
    return drainer;
}

void drainer_stop(struct drainer *drainer)
{
    drainer->stopping = true;
    waker_signal(drainer->stop_fd);
    pthread_join(drainer->thread, NULL);
    pthread_mutex_destroy(&drainer->turn);
    close(drainer->stop_fd);
    vec_free(&drainer->wake_fds);
    free(drainer);
}
