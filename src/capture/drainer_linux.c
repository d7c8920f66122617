#include "capture/drainer.h"

#include "base/clock.h"
#include "base/thread_linux.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

// An event is stamped shortly before it can be read.
#define STAMP_LEAD_NS (200 * NS_PER_US)
#define LONGEST_WAIT_NS (20 * NS_PER_MS)

struct drainer {
    const source_vec *sources;
    struct event_queue *queue;
    VEC(struct pollfd) wakers;
    int stop_fd;
    atomic_bool stopping;
    pthread_t thread;
};

// Returns how long it may wait before the next round.
static int64_t drain_all(struct drainer *drainer)
{
    int64_t started_ns = monotonic_ns(), wait_ns = LONGEST_WAIT_NS;
    vec_for_each (source, drainer->sources) {
        (*source)->drain(*source, drainer->queue);
        wait_ns = MIN(wait_ns, (*source)->longest_wait_ns);
    }
    event_queue_publish(drainer->queue, started_ns - STAMP_LEAD_NS);
    return wait_ns;
}

static void *run(void *argument)
{
    struct drainer *drainer = argument;
    thread_ask_for_short_waits(100 * NS_PER_US);
    while (!drainer->stopping) {
        struct timespec wait = timespec_from_ns(drain_all(drainer));
        ppoll(drainer->wakers.items, drainer->wakers.len, &wait, NULL);
    }
    drain_all(drainer);
    event_queue_close(drainer->queue);
    return NULL;
}

struct drainer *drainer_start(const source_vec *sources, struct event_queue *queue)
{
    struct drainer *drainer = xcalloc(1, sizeof *drainer);
    drainer->sources = sources;
    drainer->queue = queue;
    drainer->stop_fd = eventfd(0, EFD_CLOEXEC);
    vec_push(&drainer->wakers, (struct pollfd){ .fd = drainer->stop_fd, .events = POLLIN });
    vec_for_each (source, sources)
        vec_push(&drainer->wakers, (struct pollfd){ .fd = (*source)->wake_fd, .events = POLLIN });
    drainer->thread = thread_start("auger-drain", run, drainer);
    return drainer;
}

void drainer_stop(struct drainer *drainer)
{
    drainer->stopping = true;
    eventfd_write(drainer->stop_fd, 1);
    pthread_join(drainer->thread, NULL);
    close(drainer->stop_fd);
    vec_free(&drainer->wakers);
    free(drainer);
}
