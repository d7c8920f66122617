// The parts of src/capture that need no agent.
#include "unit.h"

#include "capture/agent/absence.h"
#include "capture/agent/thread_ids.h"
#include "capture/perf/duplicates.h"
#include "capture/perf/perf.h"
#include "capture/queue.h"
#include "os/clock.h"
#include "os/file.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    LARGE = 64 << 10, // eight fill one of the queue's chunks
    HORIZON_NS = 100000000
};

struct tally {
    size_t of_kind[EVENT_KIND_COUNT];
    struct lost_event losses[4];
};

static struct tally take_batch(struct event_queue *queue)
{
    struct tally tally = { 0 };
    struct event_batch batch;
    event_queue_publish(queue, HORIZON_NS);
    assert_true(event_queue_next(queue, &batch));
    for (size_t i = 0; i < batch.count; i++) {
        size_t index = tally.of_kind[batch.events[i]->kind]++;
        if (batch.events[i]->kind == EVENT_LOST && index < ARRAY_LEN(tally.losses))
            tally.losses[index] = *(const struct lost_event *)batch.events[i];
    }
    return tally;
}

// Returns how many the queue took.
static size_t offer(struct event_queue *queue, enum event_kind kind, size_t size, size_t count)
{
    size_t taken = 0;
    for (size_t i = 0; i < count; i++)
        taken += event_queue_add(queue, kind, size) != NULL;
    return taken;
}

static size_t samples_that_fit(struct event_queue *queue)
{
    return offer(queue, EVENT_SAMPLE, LARGE, QUEUE_LIMIT / LARGE);
}

TEST(a_flood_of_switches_is_cut_off_and_takes_no_room_from_samples)
{
    struct event_queue *empty = event_queue_create(), *queue = event_queue_create();
    size_t room = samples_that_fit(empty);
    event_queue_destroy(empty);

    const int64_t flood = 8 * (int64_t)QUEUE_MOST_SWITCHES;
    for (int64_t time_ns = 1; time_ns <= flood; time_ns++)
        event_queue_add_switch(queue, time_ns);
    assert_false(event_queue_is_congested(queue));
    assert_int_equal(offer(queue, EVENT_SAMPLE, LARGE, room), room);
    assert_int_equal(offer(queue, EVENT_FORK, sizeof(struct fork_event), 3), 3);

    struct tally tally = take_batch(queue);
    assert_int_equal(tally.of_kind[EVENT_SWITCH], QUEUE_MOST_SWITCHES);
    assert_int_equal(tally.of_kind[EVENT_SAMPLE], room);
    assert_int_equal(tally.of_kind[EVENT_LOST], 2);
    assert_int_equal(tally.losses[0].count, flood - QUEUE_MOST_SWITCHES);
    assert_int_equal(tally.losses[0].event.time_ns, QUEUE_MOST_SWITCHES + 1);
    assert_int_equal(tally.losses[0].until_ns, flood);
    assert_int_equal(tally.losses[1].count, 0);
    assert_int_equal(tally.losses[1].event.time_ns, flood);
    assert_false(tally.losses[0].only_samples || tally.losses[1].only_samples);

    // Once that batch is handed back, there is room again.
    assert_int_equal(offer(queue, EVENT_THREAD_EXIT, sizeof(struct event), 1), 1);
    assert_int_equal(take_batch(queue).of_kind[EVENT_LOST], 0);
    assert_non_null(event_queue_add_switch(queue, flood + 1));
    event_queue_destroy(queue);
}

TEST(samples_are_dropped_before_maps_and_each_loss_tells_its_kind)
{
    struct event_queue *queue = event_queue_create();
    size_t samples = samples_that_fit(queue);
    assert_in_range(samples, QUEUE_SAMPLE_LIMIT / LARGE, QUEUE_SAMPLE_LIMIT / LARGE + 8);
    assert_int_equal(offer(queue, EVENT_SAMPLE, sizeof(struct sample_event), 1), 0);
    size_t maps = offer(queue, EVENT_MAP, LARGE, QUEUE_LIMIT / LARGE);
    assert_in_range(samples + maps, QUEUE_LIMIT / LARGE, QUEUE_LIMIT / LARGE + 8);
    assert_int_equal(offer(queue, EVENT_FORK, sizeof(struct fork_event), 1), 0);

    struct tally tally = take_batch(queue);
    assert_int_equal(tally.of_kind[EVENT_LOST], 2);
    assert_true(tally.losses[0].only_samples);
    assert_int_equal(tally.losses[0].count, QUEUE_LIMIT / LARGE + 1 - samples);
    assert_false(tally.losses[1].only_samples);
    assert_int_equal(tally.losses[1].count, QUEUE_LIMIT / LARGE + 1 - maps);
    event_queue_destroy(queue);
}

TEST(a_filling_queue_asks_for_fewer_samples_before_it_drops_any)
{
    struct event_queue *queue = event_queue_create();
    struct perf_pace pace = { 0 };
    uint32_t stride = 1;
    size_t at_full_rate = 0, changes = 0;
    do {
        uint32_t next = perf_pace_stride(&pace, queue);
        perf_pace_report(&pace, 0, queue);
        assert_true(next >= stride);
        changes += next != stride;
        at_full_rate += next == 1;
        stride = next;
    } while (offer(queue, EVENT_SAMPLE, LARGE, 1));
    assert_true(at_full_rate * LARGE >= QUEUE_SAMPLE_LIMIT / 4);
    assert_true(stride >= 256);
    event_queue_close(queue);
    assert_int_equal(take_batch(queue).of_kind[EVENT_RATE], changes);
    event_queue_destroy(queue);
}

TEST(skipped_ticks_are_carried_by_their_own_thread_at_any_stride)
{
    enum {
        THREADS = 5,
        PERIOD_NS = 997
    };
    struct tick_weights weights = { 0 };
    int64_t owed_ns[THREADS] = { 0 };
    for (uint64_t i = 0; i < 20000; i++) {
        weights.stride = 1 << hash_u64(i / 500) % 6;
        uint32_t tid = hash_u64(hash_u64(i)) % THREADS;
        owed_ns[tid] += PERIOD_NS;
        int64_t due_ns = owed_ns[tid] >= (int64_t)weights.stride * PERIOD_NS ? owed_ns[tid] : 0;
        assert_int_equal(tick_weigh(&weights, (struct perf_tick){ tid, 1, PERIOD_NS, 1 }), due_ns);
        owed_ns[tid] -= due_ns;
    }
    tick_weights_deinit(&weights);
}

TEST(only_one_of_a_rings_two_events_counts_at_any_time)
{
    enum {
        USUAL = 1,
        SLOW
    };
    struct tick_weights weights = {
        .slow_event_id = SLOW, .slow_period_ns = 80, .slow_from_ns = 100, .slow_until_ns = 200
    };
    for (int64_t time_ns = 99; time_ns <= 200; time_ns++) {
        bool is_slow = time_ns != 99 && time_ns != 200;
        assert_int_equal(tick_weigh(&weights, (struct perf_tick){ 1, time_ns, 10, USUAL }),
                         is_slow ? 0 : 10);
        assert_int_equal(tick_weigh(&weights, (struct perf_tick){ 1, time_ns, 10, SLOW }),
                         is_slow ? 80 : 0);
    }
}

TEST(a_reused_thread_id_is_no_duplicate)
{
    struct duplicate_filter filter = { .is_needed = true };
    assert_false(duplicate_filter_drops_sample(&filter, 7, false, 100));
    assert_true(duplicate_filter_drops_sample(&filter, 7, false, 101));
    assert_false(duplicate_filter_drops_sample(&filter, 7, false, 100));
    vec_push(&filter.exited, 7);
    duplicate_filter_forget(&filter, &filter.exited);
    assert_int_equal(filter.counted.count, 0);
    assert_false(duplicate_filter_drops_sample(&filter, 7, false, 101));
    duplicate_filter_deinit(&filter);
}

TEST(ids_of_ended_threads_in_a_namespace_are_forgotten)
{
    // As if this process were number 1 in a namespace, with two threads that have ended.
    uint32_t pid = (uint32_t)getpid(), not_a_thread = pid + 1;
    struct thread_ids ids = { .pid = pid, .inner_pid = 1 };
    *u64_map_slot(&ids.outer, 1) = pid;
    *u64_map_slot(&ids.outer, 2) = not_a_thread;
    *u64_map_slot(&ids.outer, 3) = pid; // it ended before it was asked for
    AUTO_VEC u32_vec ended = { 0 };
    thread_ids_list_ended(&ids, &ended);
    assert_int_equal(thread_ids_translate(&ids, 2), not_a_thread);
    thread_ids_forget(&ids, &ended);
    assert_int_equal(ids.outer.count, 1);
    assert_int_equal(thread_ids_translate(&ids, 1), pid);
    thread_ids_deinit(&ids);
}

// Drains until an event of that kind comes, and returns its thread.
static uint32_t await_event(struct source *source, struct event_queue *queue, enum event_kind kind)
{
    for (;; poll(NULL, 0, 1)) {
        source->drain(source, queue);
        struct event_batch batch;
        if (!event_queue_publish(queue, monotonic_ns()) || !event_queue_next(queue, &batch))
            continue;
        for (size_t i = 0; i < batch.count; i++)
            if (batch.events[i]->kind == kind)
                return batch.events[i]->tid;
    }
}

TEST(a_thread_that_could_not_be_followed_still_ends)
{
    // Each line of input lets the shell take a step: exec, end its child, and exit.
    int input[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    pid_t shell = fork();
    if (shell == 0) {
        dup2(input[0], STDIN_FILENO);
        close(input[1]);
        if (read(STDIN_FILENO, &(char){ 0 }, 1) == 1)
            execlp("sh", "sh", "-c", "(read line); read line", NULL);
        _exit(0);
    }
    close(input[0]);
    struct error error;
    struct source *source =
        perf_is_fatal() ? NULL : perf_open_by_thread((uint32_t)shell, NS_PER_MS, NULL, &error);
    if (source) {
        // One descriptor is left: enough to read /proc, and too few for a pair of perf events.
        struct rlimit files;
        getrlimit(RLIMIT_NOFILE, &files);
        int lowest_free = dup(input[1]);
        close(lowest_free);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)lowest_free + 1, files.rlim_max });
        struct event_queue *queue = event_queue_create();
        alarm(60);
        assert_true(file_write_fd(input[1], "\n", 1));
        uint32_t child = await_event(source, queue, EVENT_LATE_START);
        assert_true(file_write_fd(input[1], "\n", 1));
        assert_int_equal(await_event(source, queue, EVENT_THREAD_EXIT), child);
        alarm(0);
        setrlimit(RLIMIT_NOFILE, &files);
        event_queue_destroy(queue);
        source->destroy(source);
    }
    close(input[1]);
    waitpid(shell, NULL, 0);
    if (!source)
        skip();
}

static enum agent_obstacle obstacle_of(const void *content, size_t size, bool is_preloaded)
{
    AUTO_CLOSE int fd = memfd_create("program", MFD_CLOEXEC);
    assert_true(file_write_fd(fd, content, size));
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    return agent_find_obstacle(path, 0, is_preloaded);
}

TEST(a_program_file_shows_why_it_cannot_load_the_agent)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } file = { { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                 .e_phoff = sizeof file.header,
                 .e_phentsize = sizeof file.segment,
                 .e_phnum = 1 },
               { .p_type = PT_INTERP } };
    assert_int_equal(obstacle_of(&file, sizeof file, true), OBSTACLE_NONE);
    assert_int_equal(obstacle_of(&file, sizeof file, false), OBSTACLE_ENVIRONMENT);
    file.segment.p_type = PT_LOAD;
    assert_int_equal(obstacle_of(&file, sizeof file, false), OBSTACLE_STATIC);
    assert_int_equal(obstacle_of(&file, sizeof file - 1, true), OBSTACLE_NONE);
    assert_int_equal(obstacle_of("#!/bin/sh\n", 10, true), OBSTACLE_NONE);
    Elf32_Ehdr narrow = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT } };
    assert_int_equal(obstacle_of(&narrow, sizeof narrow, true), OBSTACLE_32_BIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_switches_is_cut_off_and_takes_no_room_from_samples),
        cmocka_unit_test(samples_are_dropped_before_maps_and_each_loss_tells_its_kind),
        cmocka_unit_test(a_filling_queue_asks_for_fewer_samples_before_it_drops_any),
        cmocka_unit_test(skipped_ticks_are_carried_by_their_own_thread_at_any_stride),
        cmocka_unit_test(only_one_of_a_rings_two_events_counts_at_any_time),
        cmocka_unit_test(a_reused_thread_id_is_no_duplicate),
        cmocka_unit_test(ids_of_ended_threads_in_a_namespace_are_forgotten),
        cmocka_unit_test(a_thread_that_could_not_be_followed_still_ends),
        cmocka_unit_test(a_program_file_shows_why_it_cannot_load_the_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
