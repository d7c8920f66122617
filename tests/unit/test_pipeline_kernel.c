// Scripted recordings with no samples in the kernel: which stack its time goes to.
#include "capture/linux/kernel.h"
#include "scripted/script.h"
#include "unit.h"

enum {
    APP = ID(1)
};

static int watches_set, watches_open;

static void watch(struct source *source, const struct kernel_watch *request)
{
    (void)source;
    assert_int_equal(request->tid, APP);
    assert_int_equal(request->return_count, MOST_WATCHED_RETURNS);
    watches_set++;
    watches_open = 1;
}

static void unwatch(struct source *source, uint32_t tid)
{
    (void)source, (void)tid;
    watches_open = 0;
}

static int64_t two_microseconds(void)
{
    return 2 * NS_PER_US;
}

// A count of faults is worth 2 ms. The script begins with a period held open for the next tick.
static struct script *start_app(void)
{
    static struct source source = { .watch = watch, .unwatch = unwatch };
    struct engine engine = seeing_all;
    engine.source = &source;
    engine.faults_per_clue = 1000;
    engine.page_fault_ns = two_microseconds;
    engine.system_call_rank = kernel_system_call_rank;
    watches_set = watches_open = 0;
    struct script *script = script_begin(&engine, (struct record_options){ 0 });
    script_exec(script, 0, APP, "app");
    script_samples(script, 2, 11, APP, STACK_ALPHA);
    return script;
}

static void expect_kernel_rows(struct script *script, double end_ms, const char *rows)
{
    script_exit(script, end_ms, APP, APP);
    script_finish(script, end_ms + 1);
    AUTO_FREE char *all = xstrdup(script_rows(script, METRIC_CPU, "category,detail,estimate"));
    const char *others = strstr(all, "unknown ");
    assert_non_null(others);
    all[others - all] = '\0';
    assert_string_equal(all, rows);
    assert_int_equal(watches_open, 0);
}

TEST(close_counts_of_faults_take_all_between_them)
{
    struct script *script = start_app();
    for (int ms = 13; ms <= 51; ms += 2)
        script_clue(script, ms, APP, CLUE_FAULT_COUNTED, STACK_BETA);
    expect_kernel_rows(script, 51, "kernel page-fault apportioned outer;beta;[kernel] 40\n");
    assert_int_equal(profile_tally(script->file, TALLY_APPORTIONED), 40);
    assert_int_equal(profile_tally(script->file, TALLY_ESTIMATED), 41);
    script_destroy(script);
}

TEST(a_lone_count_of_faults_takes_only_what_they_cost)
{
    struct script *script = start_app();
    script_clue(script, 111, APP, CLUE_FAULT_COUNTED, STACK_BETA);
    expect_kernel_rows(script, 111,
                       "kernel - - [kernel] 98\n"
                       "kernel page-fault apportioned outer;beta;[kernel] 2\n");
    script_destroy(script);
}

TEST(faults_and_brief_calls_that_take_turns_share_the_time)
{
    struct script *script = start_app();
    for (int ms = 11; ms < 131; ms += 6) {
        script_sample_after_call(script, ms + 3, APP, STACK_ALPHA);
        script_clue(script, ms + 6, APP, CLUE_FAULT_COUNTED, STACK_BETA);
    }
    // The last count is still owed one tick.
    expect_kernel_rows(script, 131,
                       "kernel page-fault apportioned outer;beta;[kernel] 39\n"
                       "kernel syscall apportioned outer;alpha;[kernel] 61\n");
    script_destroy(script);
}

TEST(a_long_call_goes_to_the_first_answer_of_a_watch)
{
    struct script *script = start_app();
    script_run(script, 40);
    assert_int_equal(watches_set, 1);
    script_clue(script, 211, APP, CLUE_RETURN_WATCHED, STACK_BETA);
    script_clue(script, 211.1, APP, CLUE_RETURN_WATCHED, STACK_ALPHA);
    expect_kernel_rows(script, 211.2, "kernel syscall apportioned outer;beta;[kernel] 200\n");
    script_destroy(script);
}

TEST(a_later_call_leaves_a_run_of_costly_faults_their_time)
{
    struct script *script = start_app();
    for (int ms = 21; ms <= 111; ms += 10)
        script_clue(script, ms, APP, CLUE_FAULT_COUNTED, STACK_BETA);
    script_run(script, 140);
    script_clue(script, 161, APP, CLUE_RETURN_WATCHED, STACK_ALPHA);
    expect_kernel_rows(script, 161.2,
                       "kernel page-fault apportioned outer;beta;[kernel] 92\n"
                       "kernel syscall apportioned outer;alpha;[kernel] 58\n");
    script_destroy(script);
}

TEST(huge_pages_go_to_the_fault_that_answers)
{
    struct script *script = start_app();
    script_run(script, 30);
    script_clue(script, 31, APP, CLUE_FAULT_WATCHED, STACK_BETA);
    expect_kernel_rows(script, 41, "kernel page-fault apportioned outer;beta;[kernel] 30\n");
    script_destroy(script);
}

TEST(an_answer_that_comes_after_user_time_places_nothing)
{
    struct script *script = start_app();
    script_run(script, 40);
    script_samples(script, 62, 90, APP, STACK_ALPHA);
    script_clue(script, 90.1, APP, CLUE_RETURN_WATCHED, STACK_BETA);
    expect_kernel_rows(script, 90.2, "kernel - - [kernel] 50\n");
    assert_int_equal(profile_tally(script->file, TALLY_APPORTIONED), 0);
    script_destroy(script);
}

TEST(time_with_no_clue_is_in_a_checkpoint_soon)
{
    struct script *script = start_app();
    script_switch(script, 111, APP, APP, SWITCH_OUT_BLOCKED);
    script_run(script, 120);
    script_checkpoint(script, 700);
    EXPECT_ROWS(script, METRIC_CPU, "", "[kernel] 100\nouter;alpha 10\n");
    assert_int_equal(watches_open, 0);
    script_destroy(script);
}

TEST(a_thread_that_computes_is_never_watched)
{
    struct script *script = start_app();
    for (int ms = 12; ms < 400; ms += 4) {
        script_samples(script, ms, ms + 3, APP, STACK_ALPHA);
        script_run(script, ms + 3.9);
    }
    assert_int_equal(watches_set, 0);
    script_destroy(script);
}

TEST(a_sample_in_the_kernel_tells_a_call_from_a_fault)
{
    struct script *script = script_begin(&seeing_all, (struct record_options){ 0 });
    script_exec(script, 0, APP, "app");
    script_sample(script, 1, APP, APP, STACK_ALPHA)->in_kernel = true;
    script_sample_after_call(script, 2, APP, STACK_BETA)->in_kernel = true;
    script_exit(script, 2, APP, APP);
    script_finish(script, 3);
    EXPECT_ROWS(script, METRIC_CPU, "category,detail,estimate",
                "kernel page-fault - outer;alpha;[kernel] 1\n"
                "kernel syscall - outer;beta;[kernel] 1\n");
    script_destroy(script);
}

TEST(samples_count_the_periods_asked_for_whatever_their_own)
{
    struct script *script = script_begin(&seeing_all, (struct record_options){ 0 });
    script_exec(script, 0, APP, "app");
    for (int i = 1; i <= 100; i++)
        script_sample(script, i * 0.95, APP, APP, STACK_ALPHA)->cpu_ns = 950 * NS_PER_US;
    script_exit(script, 95, APP, APP);
    script_finish(script, 100);
    EXPECT_ROWS(script, METRIC_CPU, "", "outer;alpha 95\n");
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "outer;alpha 95\n");
    script_destroy(script);
}

int main(int count, char **arguments)
{
    (void)count;
    stacks_capture(arguments);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(close_counts_of_faults_take_all_between_them),
        cmocka_unit_test(a_lone_count_of_faults_takes_only_what_they_cost),
        cmocka_unit_test(faults_and_brief_calls_that_take_turns_share_the_time),
        cmocka_unit_test(a_long_call_goes_to_the_first_answer_of_a_watch),
        cmocka_unit_test(a_later_call_leaves_a_run_of_costly_faults_their_time),
        cmocka_unit_test(huge_pages_go_to_the_fault_that_answers),
        cmocka_unit_test(an_answer_that_comes_after_user_time_places_nothing),
        cmocka_unit_test(time_with_no_clue_is_in_a_checkpoint_soon),
        cmocka_unit_test(a_thread_that_computes_is_never_watched),
        cmocka_unit_test(a_sample_in_the_kernel_tells_a_call_from_a_fault),
        cmocka_unit_test(samples_count_the_periods_asked_for_whatever_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
