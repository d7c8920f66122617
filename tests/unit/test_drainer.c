#include "unit.h"

#include "capture/drainer.h"
#include "os/clock.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic pthread_t last_drainer;
static atomic_int drains, drains_while_held;
static atomic_bool released;

static void count_drain(struct source *source __attribute__((unused)),
                        struct event_queue *queue __attribute__((unused)))
{
    last_drainer = pthread_self();
    drains++;
}

// Keeps the thread from its work, as a crowded scheduler does.
static void hold_thread(int number __attribute__((unused)))
{
    int before = drains;
    for (int i = 0; i < 1000 && drains - before < 10; i++)
        poll(NULL, 0, 1);
    drains_while_held = drains - before;
    released = true;
}

TEST(sources_are_drained_while_the_draining_thread_is_held)
{
    struct source source = { .drain = count_drain, .longest_wait_ns = NS_PER_MS, .wake_fd = -1 };
    source_vec sources = { 0 };
    vec_push(&sources, &source);
    struct event_queue *queue = event_queue_create();
    signal(SIGBUS, hold_thread); // the recorder's threads block most others
    struct drainer *drainer = drainer_start(&sources, queue);
    while (drains < 5)
        usleep(1000);
    // A thread that is caught during its turn stops the other as well, so try again.
    for (int attempt = 0; attempt < 5 && drains_while_held < 10; attempt++) {
        released = false;
        pthread_kill(last_drainer, SIGBUS);
        while (!released)
            usleep(1000);
    }
    drainer_stop(drainer);
    event_queue_destroy(queue);
    vec_free(&sources);
    assert_true(drains_while_held >= 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_are_drained_while_the_draining_thread_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
