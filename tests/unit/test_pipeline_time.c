// Scripted recordings: where CPU time and waits are booked, to the millisecond.
#include "protocol/regions.h"
#include "scripted/script.h"
#include "unit.h"

enum {
    APP = ID(1),
    WORKER = ID(2)
};

static struct script *start_app(const struct engine *engine, struct record_options options)
{
    struct script *script = script_begin(engine, options);
    script_exec(script, 0, APP, "app");
    return script;
}

static struct script *start_plain_app(void)
{
    return start_app(&seeing_all, (struct record_options){ 0 });
}

TEST(samples_keep_their_stacks_and_labels)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 30, APP, STACK_ALPHA);
    script_samples(script, 31, 40, APP, STACK_BETA);
    script_exit(script, 40, APP, APP);
    script_finish(script, 50);
    EXPECT_ROWS(script, METRIC_CPU, "pid,tid,process,thread,category",
                "1 1 app app user outer;alpha 30\n"
                "1 1 app app user outer;beta 10\n");
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "outer;alpha 30\nouter;beta 10\n");
    assert_int_equal(script->file->duration_ns, MS(50));
    assert_int_equal(profile_tally(script->file, TALLY_STACKS), 40);
    assert_string_equal(profile_fact(script->file, FACT_ARCHITECTURE), ARCH_NAME);
    assert_string_equal(script_findings(script), "");
    script_destroy(script);
}

TEST(time_on_a_cpu_without_samples_is_the_kernels)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 5, APP, STACK_ALPHA);
    script_switch(script, 15, APP, APP, SWITCH_OUT_BLOCKED);
    script_switch(script, 100, APP, APP, SWITCH_IN);
    script_sample(script, 101, APP, APP, STACK_BETA)->in_kernel = true;
    script_exit(script, 101, APP, APP);
    script_finish(script, 110);
    // One period stays open for the tick that is still to come.
    EXPECT_ROWS(script, METRIC_CPU, "",
                "[kernel] 9\n[unsampled] 1\nouter;alpha 5\nouter;beta;[kernel] 1\n");
    assert_int_equal(profile_tally(script->file, TALLY_ESTIMATED), 10);
    script_destroy(script);
}

TEST(only_brief_kernel_time_between_two_spinning_samples_is_spinning)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 5, APP, STACK_SPINNING);
    script_sample(script, 16, APP, APP, STACK_SPINNING);
    script_sample(script, 67, APP, APP, STACK_SPINNING); // too long for a poll's system call
    script_sample(script, 78, APP, APP, STACK_ALPHA);
    script_exit(script, 78, APP, APP);
    script_finish(script, 80);
    EXPECT_ROWS(script, METRIC_CPU, "category",
                "kernel [kernel] 60\n"
                "spin [kernel] 9\n"
                "spin outer 7\n"
                "unknown [unsampled] 1\n"
                "user outer;alpha 1\n");
    script_destroy(script);
}

TEST(lost_samples_are_counted_once_and_never_called_kernel_time)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 5, APP, STACK_ALPHA);
    script_loss(script, 5.5,
                (struct lost_event){ .count = 1, .until_ns = MS(26.5), .only_samples = true });
    script_samples(script, 27, 30, APP, STACK_ALPHA);
    script_checkpoint(script, 30);
    EXPECT_ROWS(script, METRIC_CPU, "", "[lost] 20\nouter;alpha 9\n");
    assert_string_equal(script_findings(script), "lost-records 20\n");

    // The kernel's own count comes later.
    script_loss(script, 30.5, (struct lost_event){ .count = 20, .only_samples = true });
    script_exit(script, 30.5, APP, APP);
    script_finish(script, 40);
    assert_int_equal(profile_tally(script->file, TALLY_LOST), 21);
    assert_string_equal(script_findings(script), "lost-records 21\n");
    script_destroy(script);
}

TEST(samples_at_a_lowered_rate_keep_the_totals_and_are_told_of)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 4, APP, STACK_ALPHA);
    struct rate_event *lowered = script_event(script, 4.5, 0, 0, EVENT_RATE, sizeof *lowered);
    lowered->periods = 8;
    script_sample(script, 12, APP, APP, STACK_BETA)->cpu_ns = MS(8);
    // Seven ticks are skipped by now, and none of them was spent in the kernel.
    script_switch(script, 19, APP, APP, SWITCH_OUT_PREEMPTED);
    script_switch(script, 50, APP, APP, SWITCH_IN);
    script_sample(script, 51, APP, APP, STACK_BETA)->cpu_ns = MS(8);
    script_exit(script, 51, APP, APP);
    script_finish(script, 60);
    EXPECT_ROWS(script, METRIC_CPU, "", "outer;alpha 4\nouter;beta 16\n");
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "outer;alpha 4\nouter;beta 16\n");
    assert_int_equal(profile_tally(script->file, TALLY_SKIPPED), 14);
    assert_string_equal(script_findings(script), "rate-lowered 16\n");
    script_destroy(script);
}

TEST(a_lowered_rate_is_told_of_when_a_thread_ends_before_its_next_tick)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 4, APP, STACK_ALPHA);
    struct rate_event *lowered = script_event(script, 4.5, 0, 0, EVENT_RATE, sizeof *lowered);
    lowered->periods = 8;
    script_exit(script, 10, APP, APP);
    script_finish(script, 20);
    EXPECT_ROWS(script, METRIC_CPU, "", "[unsampled] 6\nouter;alpha 4\n");
    assert_string_equal(script_findings(script), "rate-lowered 6\n");
    script_destroy(script);
}

TEST(a_gap_in_the_switches_invents_no_time)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 5, APP, STACK_ALPHA);
    script_loss(script, 5.5, (struct lost_event){ .count = 2, .until_ns = MS(500) });
    script_samples(script, 501, 505, APP, STACK_BETA);
    script_exit(script, 505, APP, APP);
    script_finish(script, 510);
    EXPECT_ROWS(script, METRIC_CPU, "", "outer;alpha 5\nouter;beta 5\n");
    assert_string_equal(script_findings(script), "lost-records 2\n");
    script_destroy(script);
}

TEST(steal_time_is_wall_time_but_not_cpu_time)
{
    struct script *script = start_app(&seeing_all, (struct record_options){ .with_wall = true });
    script_samples(script, 1, 10, APP, STACK_ALPHA);
    script_samples(script, 111, 120, APP, STACK_ALPHA);
    script_exit(script, 120, APP, APP);
    script_thread(script, APP)->cpu_ns = MS(20);
    script_finish(script, 120);
    // The scheduler's total may lag by 10 ms, so that much is not taken for steal time.
    EXPECT_ROWS(script, METRIC_CPU, "", "[kernel] 18\n[unsampled] 1\nouter;alpha 20\n");
    EXPECT_ROWS(script, METRIC_WALL, "",
                "[kernel] 18\n[stolen] 81\n[unsampled] 1\nouter;alpha 20\n");
    script_destroy(script);
}

TEST(what_the_tree_used_after_its_last_event_is_booked_to_exits)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 50, APP, STACK_ALPHA);
    script_exit(script, 50, APP, APP);
    script->pipeline.builder.tree_cpu_ns = MS(65);
    script_finish(script, 70);
    EXPECT_ROWS(script, METRIC_CPU, "category",
                "kernel [process exits];[kernel] 15\nuser outer;alpha 50\n");
    script_destroy(script);
}

TEST(a_late_recorder_still_stops_at_the_duration)
{
    struct script *script =
        start_app(&seeing_all, (struct record_options){ .duration_ns = MS(30) });
    script_samples(script, 1, 30, APP, STACK_ALPHA);
    script_samples(script, 31, 90, APP, STACK_BETA);
    script_fork(script, 40, APP, WORKER, WORKER);
    script_finish(script, 3000);
    EXPECT_ROWS(script, METRIC_CPU, "", "outer;alpha 30\n");
    assert_int_equal(script->file->duration_ns, MS(30));
    assert_string_equal(script_processes(script), "1 app app - 0-30\n");
    script_destroy(script);
}

static void pause_or_resume(struct script *script, double ms, enum pause_action action)
{
    struct event *event = script_event(script, ms, APP, APP, EVENT_PAUSE,
                                       sizeof *event + sizeof(struct pause_change));
    ((struct pause_change *)(event + 1))->action = action;
}

TEST(nothing_counts_during_a_pause)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 10, APP, STACK_ALPHA);
    pause_or_resume(script, 10, PAUSE_STOP);
    script_samples(script, 11, 20, APP, STACK_BETA);
    pause_or_resume(script, 60, PAUSE_RESUME);
    script_samples(script, 61, 65, APP, STACK_ALPHA);
    script_exit(script, 65, APP, APP);
    script->pipeline.builder.tree_cpu_ns = MS(65);
    script_finish(script, 70);
    EXPECT_ROWS(script, METRIC_CPU, "", "outer;alpha 15\n");
    assert_int_equal(profile_tally(script->file, TALLY_PAUSED_NS), MS(50));
    script_destroy(script);
}

TEST(a_short_recording_that_ends_paused_is_not_called_empty)
{
    struct script *script = start_plain_app();
    script_samples(script, 1, 10, APP, STACK_ALPHA);
    pause_or_resume(script, 10, PAUSE_STOP);
    script_finish(script, 20);
    assert_string_equal(script_findings(script), "");
    script_destroy(script);
}

static void block(struct script *script, enum captured_stack stack, enum wait_kind wait)
{
    struct scripted_thread *thread = script_thread(script, APP);
    thread->is_blocked = true;
    thread->stack = stacks_get(stack);
    thread->wait = wait;
    thread->times.timeslices++;
}

// In the recorder's usual steps.
static void run_through(struct script *script, int first_ms, int last_ms)
{
    for (int ms = first_ms; ms <= last_ms; ms += 5)
        script_run(script, ms);
}

TEST(switches_time_each_wait_and_each_stay_in_the_run_queue)
{
    struct script *script = start_app(&seeing_all, (struct record_options){ .with_wall = true });
    script_samples(script, 1, 10, APP, STACK_ALPHA);
    script_switch(script, 10, APP, APP, SWITCH_OUT_BLOCKED);
    block(script, STACK_BETA, WAIT_SLEEP);
    run_through(script, 10, 1005);
    // Of that second, the last 7 ms were spent waiting for a CPU.
    script_switch(script, 1010, APP, APP, SWITCH_IN);
    script_thread(script, APP)->is_blocked = false;
    script_thread(script, APP)->times.runnable_ns = MS(7);
    script_samples(script, 1011, 1020, APP, STACK_ALPHA);
    script_switch(script, 1020, APP, APP, SWITCH_OUT_PREEMPTED);
    script_switch(script, 1050, APP, APP, SWITCH_IN);
    script_samples(script, 1051, 1055, APP, STACK_ALPHA);
    script_exit(script, 1055, APP, APP);
    run_through(script, 1010, 1055);
    script_finish(script, 1060);
    EXPECT_ROWS(script, METRIC_WALL, "category",
                "user outer;alpha 25\n"
                "wait:cpu outer;alpha 30\n"
                "wait:cpu outer;beta 7\n"
                "wait:sleep outer;beta 993\n");
    script_destroy(script);
}

TEST(a_checkpoint_has_the_wait_that_goes_on)
{
    struct script *script = start_app(&seeing_all, (struct record_options){ .with_wall = true });
    script_switch(script, 0, APP, APP, SWITCH_OUT_BLOCKED);
    block(script, STACK_BETA, WAIT_LOCK);
    run_through(script, 0, 2000);
    script_checkpoint(script, 2000);
    // Its last 100 ms may yet turn out to be run-queue delay.
    EXPECT_ROWS(script, METRIC_WALL, "category", "wait:lock outer;beta 1900\n");
    script_destroy(script);
}

TEST(a_wait_that_a_stalled_recorder_missed_has_no_stack)
{
    struct script *script = start_app(&seeing_all, (struct record_options){ .with_wall = true });
    script_switch(script, 0, APP, APP, SWITCH_OUT_BLOCKED);
    script_switch(script, 700, APP, APP, SWITCH_IN);
    script_exit(script, 700, APP, APP);
    script_finish(script, 710);
    EXPECT_ROWS(script, METRIC_WALL, "category", "wait:other [unsampled] 700\n");
    script_destroy(script);
}

TEST(without_switches_the_schedulers_accounts_time_a_wait)
{
    struct script *script =
        start_app(&seeing_samples, (struct record_options){ .with_wall = true });
    block(script, STACK_BETA, WAIT_TRANSFER);
    run_through(script, 0, 500);
    script_finish(script, 500);
    EXPECT_ROWS(script, METRIC_WALL, "category", "wait:io outer;beta 500\n");
    script_destroy(script);
}

TEST(without_exit_reports_a_process_clock_gives_the_end_and_the_rest)
{
    struct script *script = start_app(&seeing_samples, (struct record_options){ 0 });
    script_samples(script, 1, 30, APP, STACK_ALPHA);
    script_thread(script, APP)->cpu_ns = MS(38);
    script_run(script, 40);
    script_thread(script, APP)->is_reaped = true;
    run_through(script, 45, 100);
    script_finish(script, 100);
    EXPECT_ROWS(script, METRIC_CPU, "", "[unsampled] 8\nouter;alpha 30\n");
    assert_string_equal(script_processes(script), "1 app app - 0-60\n");
    script_destroy(script);
}

TEST(a_clock_that_is_read_after_the_duration_counts_up_to_it)
{
    struct script *script =
        start_app(&seeing_samples, (struct record_options){ .duration_ns = MS(1000) });
    script_thread(script, APP)->cpu_ns = MS(100);
    script_run(script, 200);
    script_thread(script, APP)->cpu_ns = MS(900);
    script_run(script, 1800);
    script_thread(script, APP)->cpu_ns = MS(1000);
    script_finish(script, 2000);
    EXPECT_ROWS(script, METRIC_CPU, "", "[unsampled] 500\n");
    script_destroy(script);
}

TEST(a_program_that_never_loads_the_agent_is_named_and_keeps_its_time)
{
    struct script *script = script_begin(&seeing_samples, (struct record_options){ 0 });
    script_thread(script, APP)->cpu_ns = MS(250);
    run_through(script, 0, 300);
    script_checkpoint(script, 300);
    assert_string_equal(script_findings(script), "program-unsampled 0\n");
    script_finish(script, 300);
    EXPECT_ROWS(script, METRIC_CPU, "process", "app [unsampled] 250\n");
    assert_string_equal(script_findings(script), "program-unsampled 0\n");
    script_destroy(script);
}

static int64_t total(const struct profile *profile, const char *metric)
{
    int64_t sum = 0;
    for (uint32_t id = 0; id < profile->samples.len; id++)
        sum += profile_values(profile, id)[profile_find_metric(profile, metric)];
    return sum;
}

// Whatever the schedule and the drains, CPU time is the time on a CPU, and wall time the lifetime.
TEST(any_schedule_adds_up)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        uint64_t draws = seed;
        struct script *script =
            start_app(&seeing_all, (struct record_options){ .with_wall = true });
        int now = 0, on_cpu = 0;
        for (int turn = 0; turn < 200; turn++) {
            for (uint32_t ticks = 1 + random_below(&draws, 12); ticks--; on_cpu++)
                if (now++, random_below(&draws, 4))
                    script_sample(script, now, APP, APP,
                                  random_below(&draws, 2) ? STACK_ALPHA : STACK_BETA);
            bool blocks = random_below(&draws, 2);
            script_switch(script, now, APP, APP,
                          blocks ? SWITCH_OUT_BLOCKED : SWITCH_OUT_PREEMPTED);
            if (blocks)
                block(script, STACK_BETA, WAIT_LOCK);
            for (uint32_t steps = 1 + random_below(&draws, 30); steps--; now++)
                if (!random_below(&draws, 5))
                    script_run(script, now);
            script_thread(script, APP)->is_blocked = false;
            script_switch(script, now, APP, APP, SWITCH_IN);
            if (!random_below(&draws, 50))
                script_checkpoint(script, now);
        }
        script_exit(script, now, APP, APP);
        script_finish(script, now);
        assert_int_equal(total(script->file, METRIC_CPU), MS(on_cpu));
        assert_int_equal(total(script->file, METRIC_WALL), MS(now));
        script_destroy(script);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    stacks_capture(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_keep_their_stacks_and_labels),
        cmocka_unit_test(time_on_a_cpu_without_samples_is_the_kernels),
        cmocka_unit_test(only_brief_kernel_time_between_two_spinning_samples_is_spinning),
        cmocka_unit_test(lost_samples_are_counted_once_and_never_called_kernel_time),
        cmocka_unit_test(samples_at_a_lowered_rate_keep_the_totals_and_are_told_of),
        cmocka_unit_test(a_lowered_rate_is_told_of_when_a_thread_ends_before_its_next_tick),
        cmocka_unit_test(a_gap_in_the_switches_invents_no_time),
        cmocka_unit_test(steal_time_is_wall_time_but_not_cpu_time),
        cmocka_unit_test(what_the_tree_used_after_its_last_event_is_booked_to_exits),
        cmocka_unit_test(a_late_recorder_still_stops_at_the_duration),
        cmocka_unit_test(nothing_counts_during_a_pause),
        cmocka_unit_test(a_short_recording_that_ends_paused_is_not_called_empty),
        cmocka_unit_test(switches_time_each_wait_and_each_stay_in_the_run_queue),
        cmocka_unit_test(a_checkpoint_has_the_wait_that_goes_on),
        cmocka_unit_test(a_wait_that_a_stalled_recorder_missed_has_no_stack),
        cmocka_unit_test(without_switches_the_schedulers_accounts_time_a_wait),
        cmocka_unit_test(without_exit_reports_a_process_clock_gives_the_end_and_the_rest),
        cmocka_unit_test(a_clock_that_is_read_after_the_duration_counts_up_to_it),
        cmocka_unit_test(a_program_that_never_loads_the_agent_is_named_and_keeps_its_time),
        cmocka_unit_test(any_schedule_adds_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
