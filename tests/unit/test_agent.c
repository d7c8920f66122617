// Plays both sides: the agent's core joins a source in this process, or in its children.
#include "unit.h"

#include "capture/agent/ring.h"
#include "capture/agent/source.h"
#include "core/agent.h"
#include "os/clock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct event_queue {
    VEC(struct event *) events;
};

static struct event_queue drained;
static struct agent_source *agents;
static struct source *source;

void *event_queue_add(struct event_queue *queue, enum event_kind kind, size_t size)
{
    struct event *event = xmalloc(size);
    *event = (struct event){ .kind = kind, .size = size };
    vec_push(&queue->events, event);
    return event;
}

void *event_queue_keep(struct event_queue *queue, enum event_kind kind, size_t size)
{
    return event_queue_add(queue, kind, size);
}

bool event_queue_is_congested(const struct event_queue *queue)
{
    (void)queue;
    return false;
}

static void forget_events(void)
{
    vec_for_each (event, &drained.events)
        free(*event);
    vec_free(&drained.events);
}

static void drain_afresh(void)
{
    forget_events();
    source->drain(source, &drained);
}

static int start(void **state)
{
    (void)state;
    struct error error;
    agents = agent_source_create(getpid(), &error);
    source = agent_source_as_source(agents);
    agent_source_start(agents);
    return !auger_agent_join(NULL);
}

static int stop(void **state)
{
    (void)state;
    source->destroy(source);
    forget_events();
    return agent_link() != NULL;
}

static bool write_bare(int64_t number, size_t extra, enum agent_patience patience)
{
    struct agent_sample *sample =
        agent_reserve(RECORD_SAMPLE, sizeof *sample + sizeof(struct registers) + extra, patience);
    if (!sample)
        return false;
    *sample = (struct agent_sample){ .cpu_ns = number };
    memset(sample + 1, (uint8_t)number, sizeof(struct registers) + extra);
    agent_commit(sample);
    return true;
}

static const struct sample_event *sample_at(size_t index)
{
    assert_true(index < drained.events.len);
    assert_int_equal(drained.events.items[index]->kind, EVENT_SAMPLE);
    return (const struct sample_event *)drained.events.items[index];
}

enum {
    WRITERS = 4,
    RECORDS_EACH = 5000
};

static void *write_many(void *argument)
{
    uint64_t seed = (uintptr_t)argument;
    for (int i = 0; i < RECORDS_EACH; i++)
        write_bare((int64_t)(uintptr_t)argument * RECORDS_EACH + i, random_below(&seed, 4000),
                   AGENT_WAIT);
    return NULL;
}

TEST(patient_threads_lose_nothing)
{
    pthread_t threads[WRITERS];
    for (uintptr_t i = 0; i < WRITERS; i++)
        pthread_create(&threads[i], NULL, write_many, (void *)i);
    int64_t sum = 0, count = 0, latest_ns = 0, all = (int64_t)WRITERS * RECORDS_EACH;
    for (; count < all; usleep(1000)) {
        drain_afresh();
        for (size_t i = 0; i < drained.events.len; i++, count++) {
            const struct sample_event *sample = sample_at(i);
            assert_true(sample->event.time_ns > latest_ns);
            latest_ns = sample->event.time_ns;
            sum += sample->cpu_ns;
            uint32_t size = sample->snapshot.stack_size;
            if (size)
                assert_int_equal(snapshot_stack(&sample->snapshot)[size - 1], sample->cpu_ns % 256);
        }
    }
    assert_int_equal(sum, all * (all - 1) / 2);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
}

TEST(a_full_ring_counts_its_drops)
{
    size_t written = 0;
    for (int i = 0; i < 100; i++)
        written += write_bare(i, 100000, AGENT_DROP);
    drain_afresh();
    assert_int_equal(drained.events.len, written + 1);
    const struct agent_lost_event *lost = (void *)vec_last(&drained.events);
    assert_int_equal(lost->event.kind, EVENT_AGENT_LOST);
    assert_int_equal(lost->count, 100 - written);
    assert_int_equal(lost->record_kind, RECORD_SAMPLE);
}

TEST(an_unfinished_record_hides_nothing_and_is_given_up)
{
    assert_non_null(agent_reserve(RECORD_SAMPLE, 1000, AGENT_DROP));
    write_bare(7, 0, AGENT_DROP);
    drain_afresh();
    assert_int_equal(sample_at(0)->cpu_ns, 7);
    while (write_bare(8, 100000, AGENT_DROP))
        drain_afresh();
    int64_t deadline = monotonic_ns() + 20 * NS_PER_S;
    for (; !write_bare(9, 100000, AGENT_DROP); usleep(20000)) {
        assert_true(monotonic_ns() < deadline);
        drain_afresh();
    }
    drain_afresh();
    assert_int_equal(sample_at(0)->cpu_ns, 9);
}

TEST(a_scribbled_ring_is_read_safely)
{
    struct agent_ring ring;
    close(agent_ring_init(&ring, 1, &(struct agent_settings){ 0 }));
    uint64_t seed = 1;
    size_t events = 0;
    for (uint32_t sequence = 0; sequence < 2000; sequence++) {
        uint32_t position = random_next(&seed);
        struct agent_record record = { .size = random_next(&seed) >> (40 + sequence % 24),
                                       .kind = random_below(&seed, RECORD_KIND_COUNT + 1),
                                       .time_ns = (int64_t)random_next(&seed),
                                       .mark = ring_mark(sequence, position) };
        memcpy(ring.shared->bytes + position % AGENT_RING_BYTES, &record, sizeof record);
        ring.shared->slots[sequence] = ring_mark(sequence + 1, position);
        ring.shared->head = sequence % 100 ? ring_mark(sequence + 1, position) : random_next(&seed);
        agent_ring_drain(&ring, &drained);
        vec_for_each (event, &drained.events)
            assert_in_range((*event)->time_ns, 0, monotonic_ns() + NS_PER_S);
        events += drained.events.len;
        forget_events();
    }
    assert_true(events > 1000);
    agent_ring_deinit(&ring);
}

TEST(a_forked_child_writes_as_itself)
{
    pid_t child = fork();
    if (!child)
        _exit(!write_bare(5, 0, AGENT_DROP));
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    drain_afresh();
    assert_int_equal(sample_at(0)->event.pid, child);
    assert_int_equal(sample_at(0)->event.tid, child);
}

static void write_own_stack(void)
{
    errno = EDOM;
    agent_write_stack(RECORD_SAMPLE, &(struct agent_sample){ 0 }, sizeof(struct agent_sample), NULL,
                      AGENT_DROP);
    assert_int_equal(errno, EDOM);
}

// The end of what was copied from a task on a stack of 16 KiB.
static uint64_t copy_end_on(uint8_t *stack)
{
    ucontext_t back, task;
    getcontext(&task);
    task.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 16384 };
    task.uc_link = &back;
    makecontext(&task, write_own_stack, 0);
    swapcontext(&back, &task);
    drain_afresh();
    const struct snapshot *snapshot = &sample_at(0)->snapshot;
    return snapshot->registers.value[REGISTER_SP] + snapshot->stack_size;
}

TEST(a_task_stack_is_copied_to_its_top_and_no_further)
{
    size_t size = 1 << 20;
    uint8_t *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t top = (uintptr_t)stack + 16384;
    mprotect((void *)top, AGENT_PAGE, PROT_NONE);
    assert_int_equal(copy_end_on(stack), top);

    mprotect((void *)top, AGENT_PAGE, PROT_READ);
    assert_true(copy_end_on(stack) > top);
    agent_source_hint_stack(agents, getpid(), sample_at(0)->snapshot.registers.value[REGISTER_SP],
                            top - 8);
    assert_int_equal(copy_end_on(stack), top);
    munmap(stack, size);
}

static void write_interrupted_stack(int signal, siginfo_t *info, void *context)
{
    (void)info;
    struct agent_sample sample = { .cpu_ns = signal };
    agent_write_stack(RECORD_SAMPLE, &sample, sizeof sample, context, AGENT_DROP);
}

TEST(a_handler_on_its_own_stack_copies_the_interrupted_one)
{
    static uint8_t other[65536];
    stack_t before;
    sigaltstack(&(stack_t){ .ss_sp = other, .ss_size = sizeof other }, &before);
    struct sigaction action = { .sa_sigaction = write_interrupted_stack,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK };
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaltstack(&before, NULL);
    drain_afresh();
    const struct snapshot *snapshot = &sample_at(0)->snapshot;
    uint64_t caller = (uintptr_t)__builtin_return_address(0);
    assert_int_equal(snapshot->registers.known, ALL_REGISTERS);
    assert_non_null(memmem(snapshot_stack(snapshot), snapshot->stack_size, &caller, sizeof caller));
}

#define JOINED(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    agent_stack_init();
    agent_link_init(NULL);
    const struct CMUnitTest tests[] = {
        JOINED(patient_threads_lose_nothing),
        JOINED(a_full_ring_counts_its_drops),
        JOINED(an_unfinished_record_hides_nothing_and_is_given_up),
        cmocka_unit_test(a_scribbled_ring_is_read_safely),
        JOINED(a_forked_child_writes_as_itself),
        JOINED(a_task_stack_is_copied_to_its_top_and_no_further),
        JOINED(a_handler_on_its_own_stack_copies_the_interrupted_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
