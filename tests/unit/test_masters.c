// Which call a pool's job is given to, on simulated sightings.
#include "features/spawners/masters.h"
#include "unit.h"

enum {
    MASTER = 1,
    OTHER_MASTER,
    WORKER,
    BODY = 11,
    OTHER_BODY,
    NOTHING = 0
};

static struct site sites[4];
static struct spawners spawners;
static struct masters masters;

static void reset(void)
{
    spawners_deinit(&spawners);
    spawners = (struct spawners){ 0 };
    masters_deinit(&masters);
}

// Callers with the same `call` share one kernel.
static const struct spawner *caller(int call, int from)
{
    struct stack_frame frames[] = { { &sites[call], 0 }, { &sites[from], 0 } };
    struct trace trace = { .frames = { frames, 2, 2 } };
    return spawners_intern(&spawners, NULL, &trace, 0);
}

static void sight(int ms, uint32_t tid, const struct spawner *under, uint64_t body, uint64_t callee)
{
    masters_add(&masters,
                (struct sighting){ .time_ns = ms * NS_PER_MS, .tid = tid, .caller = under },
                (uint64_t[]){ body, callee }, (size_t) !!body + !!callee);
}

static struct spawner_link find(int ms, uint64_t body, uint64_t callee)
{
    struct pool_job job = { &masters, ms * NS_PER_MS + 1, WORKER, MASTER, false, { body, callee } };
    return masters_find_spawner(&job, &spawners);
}

static void assert_link(struct spawner_link link, enum spawner_state state,
                        const struct spawner *stack)
{
    assert_int_equal(link.state, state);
    assert_ptr_equal(link.stack, stack);
}

TEST(a_job_is_sure_amid_one_callers_sightings_and_estimated_at_their_edge)
{
    for (int ms = 0; ms < 100; ms++)
        sight(ms, MASTER, caller(0, ms < 50 ? 2 : 3), BODY, NOTHING);
    assert_link(find(20, BODY, NOTHING), SPAWNER_KNOWN, caller(0, 2));
    assert_link(find(49, BODY, NOTHING), SPAWNER_ESTIMATED, caller(0, 2));
    assert_link(find(80, BODY, NOTHING), SPAWNER_KNOWN, caller(0, 3));
    assert_link(find(400, BODY, NOTHING), SPAWNER_UNKNOWN, NULL);
    reset();
}

TEST(brief_calls_in_any_order_are_told_apart_by_what_they_run)
{
    const struct {
        const struct spawner *caller;
        uint64_t body, callee;
    } calls[] = { { caller(0, 2), BODY, 21 },
                  { caller(0, 3), BODY, 22 },
                  { caller(1, 2), OTHER_BODY, 21 } };
    for (int ms = 0; ms < 2000; ms++) {
        size_t turn = hash_u64((uint64_t)ms) % ARRAY_LEN(calls);
        sight(ms, MASTER, calls[turn].caller, calls[turn].body, calls[turn].callee);
    }
    for (int ms = 0; ms < 2000; ms++)
        for (size_t i = 0; i < ARRAY_LEN(calls); i++)
            assert_link(find(ms, calls[i].body, calls[i].callee), SPAWNER_KNOWN, calls[i].caller);
    reset();
}

TEST(a_loop_in_step_with_the_samples_hides_no_caller)
{
    for (int ms = 0; ms < 200; ms++)
        sight(ms, MASTER, caller(0, 2 + ms / 50 % 2), BODY, 21 + (uint64_t)ms / 50 % 2);
    assert_link(find(125, BODY, 22), SPAWNER_ESTIMATED, caller(0, 3));
    reset();
}

TEST(a_hidden_caller_is_sought_past_many_others_and_past_a_call_that_ran_nothing)
{
    for (int ms = 0; ms < 200; ms++)
        sight(ms, MASTER, caller(0, ms < 10 ? 3 : 2), BODY, ms < 10 ? 22 : 21);
    sight(200, MASTER, caller(1, 2), NOTHING, NOTHING); // as when the pool shuts down
    assert_link(find(100, BODY, 22), SPAWNER_ESTIMATED, caller(0, 3));
    assert_link(find(190, BODY, 22), SPAWNER_ESTIMATED, caller(0, 3));
    reset();
}

TEST(a_call_that_was_never_sighted_is_not_given_to_its_neighbour)
{
    for (int ms = 0; ms < 100; ms++)
        sight(ms, MASTER, caller(0, 2), BODY, NOTHING);
    assert_link(find(50, OTHER_BODY, NOTHING), SPAWNER_UNKNOWN, NULL);
    reset();
}

TEST(a_master_that_only_waits_keeps_its_jobs_from_one_that_runs_the_same_body)
{
    for (int ms = 0; ms < 50; ms++)
        sight(ms, MASTER, caller(0, 2), BODY, NOTHING);
    for (int ms = 50; ms < 300; ms += 10)
        sight(ms, MASTER, caller(1, 2), NOTHING, NOTHING);
    assert_ptr_equal(find(65, BODY, NOTHING).stack, caller(1, 2));
    assert_link(find(200, BODY, NOTHING), SPAWNER_KNOWN, caller(1, 2));
    reset();
}

TEST(a_worker_works_for_its_own_master)
{
    sight(0, MASTER, caller(0, 2), BODY, NOTHING);
    for (int ms = 1; ms < 30; ms++)
        sight(ms, OTHER_MASTER, caller(0, 3), BODY, NOTHING);
    assert_link(find(20, BODY, NOTHING), SPAWNER_KNOWN, caller(0, 2));
    reset();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_sure_amid_one_callers_sightings_and_estimated_at_their_edge),
        cmocka_unit_test(brief_calls_in_any_order_are_told_apart_by_what_they_run),
        cmocka_unit_test(a_loop_in_step_with_the_samples_hides_no_caller),
        cmocka_unit_test(
            a_hidden_caller_is_sought_past_many_others_and_past_a_call_that_ran_nothing),
        cmocka_unit_test(a_call_that_was_never_sighted_is_not_given_to_its_neighbour),
        cmocka_unit_test(a_master_that_only_waits_keeps_its_jobs_from_one_that_runs_the_same_body),
        cmocka_unit_test(a_worker_works_for_its_own_master),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
