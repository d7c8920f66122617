// The queue here is a substitute, which can hold the draining thread just after its turn.
#include "unit.h"

#include "base/text.h"
#include "capture/drainer.h"
#include "os/clock.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

static sem_t drained_by_standby, may_go_on;
static atomic_bool is_held;
static atomic_int closings;

static bool is_thread(const char *name)
{
    char own[16];
    return pthread_getname_np(pthread_self(), own, sizeof own) == 0 && text_equal(own, name);
}

bool event_queue_publish(struct event_queue *queue __attribute__((unused)),
                         int64_t horizon_ns __attribute__((unused)))
{
    if (is_held && is_thread("auger-standby"))
        sem_post(&drained_by_standby);
    return true;
}

// Keeps the thread from its work, as a crowded scheduler does.
void event_queue_wake(struct event_queue *queue __attribute__((unused)))
{
    if (is_thread("auger-drain") && !atomic_exchange(&is_held, true))
        sem_wait(&may_go_on);
}

void event_queue_close(struct event_queue *queue __attribute__((unused)))
{
    closings++;
}

static atomic_int drains_while_held;

static void count_drain(struct source *source __attribute__((unused)),
                        struct event_queue *queue __attribute__((unused)))
{
    drains_while_held += is_held;
}

TEST(sources_are_drained_while_the_draining_thread_is_held)
{
    struct source source = { .drain = count_drain, .longest_wait_ns = NS_PER_MS, .wake_fd = -1 };
    AUTO_VEC source_vec sources = { 0 };
    vec_push(&sources, &source);
    sem_init(&drained_by_standby, 0, 0);
    sem_init(&may_go_on, 0, 0);
    alarm(60); // without a standby, the waits below never end
    struct drainer *drainer = drainer_start(&sources, NULL);
    // The first of these rounds may have begun before the hold.
    for (int round = 0; round < 4; round++)
        sem_wait(&drained_by_standby);
    int drains = drains_while_held;
    sem_post(&may_go_on);
    drainer_stop(drainer);
    assert_true(drains >= 3);
    assert_int_equal(closings, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_are_drained_while_the_draining_thread_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
