// Scripted recordings: whose a sample is, through late events, execs and ids that are used again.
#include "scripted/script.h"
#include "unit.h"

#include <stdio.h>

enum {
    PARENT = ID(1),
    CHILD = ID(2)
};

// With no switches, only the scripted samples count.
static struct script *start_parent(void)
{
    struct engine engine = { .period_ns = NS_PER_MS, .sees_every_process = true };
    struct script *script = script_begin(&engine, (struct record_options){ 0 });
    script_exec(script, 0, PARENT, "sh");
    return script;
}

TEST(events_are_handled_in_order_of_time_and_not_of_arrival)
{
    struct script *script = start_parent();
    script_samples(script, 12, 14, CHILD, STACK_BETA); // from one CPU's ring, ahead of the others
    script_samples(script, 6, 7, CHILD, STACK_ALPHA);
    script_fork(script, 5, PARENT, CHILD, CHILD);
    script_run(script, 10);
    script_exec(script, 11, CHILD, "tool");
    script_finish(script, 20);
    EXPECT_ROWS(script, METRIC_SAMPLES, "pid,process", "2 sh outer;alpha 2\n2 tool outer;beta 3\n");
    script_destroy(script);
}

TEST(a_sample_from_before_the_last_drain_still_counts)
{
    struct script *script = start_parent();
    script_samples(script, 1, 3, PARENT, STACK_ALPHA);
    script_checkpoint(script, 100);
    script_samples(script, 4, 5, PARENT, STACK_BETA);
    script_finish(script, 200);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "outer;alpha 3\nouter;beta 2\n");
    script_destroy(script);
}

TEST(the_kernels_last_words_about_a_thread_do_not_revive_it)
{
    struct script *script = start_parent();
    script_fork(script, 1, PARENT, CHILD, CHILD);
    script_exit(script, 5, CHILD, CHILD);
    script_sample(script, 6, CHILD, CHILD, STACK_ALPHA)->in_kernel = true;
    script_switch(script, 7, CHILD, CHILD, SWITCH_OUT_BLOCKED);
    script_finish(script, 10);
    assert_string_equal(script_processes(script), "1 sh sh - 0-10\n2 sh sh - 1-5\n");
    script_destroy(script);
}

TEST(a_process_that_exits_while_it_is_attached_to_does_not_end_before_its_start)
{
    struct script *script = start_parent();
    struct event listed = { .time_ns = script->target.now_ns + MS(5), .pid = CHILD, .tid = CHILD };
    tracker_adopt(&script->pipeline.tracker, &listed, PARENT);
    script_exit(script, 3, CHILD, CHILD);
    script_finish(script, 10);
    assert_string_equal(script_processes(script), "2 ? ? - 5-5\n1 sh sh - 0-10\n");
    script_destroy(script);
}

TEST(an_exec_ends_the_old_threads_and_forgets_the_old_code)
{
    struct script *script = start_parent();
    script_fork(script, 1, PARENT, PARENT, ID(3));
    script_sample(script, 2, PARENT, ID(3), STACK_ALPHA);
    script_run(script, 5);
    script_thread(script, PARENT)->command = "tool --fast";
    script_bare_exec(script, 10, PARENT, "tool");
    script_sample(script, 11, PARENT, PARENT, STACK_BETA);
    script_maps(script, 12, PARENT);
    script_sample(script, 13, PARENT, PARENT, STACK_BETA);
    script_exit(script, 15, PARENT, PARENT);
    script_finish(script, 20);
    EXPECT_ROWS(script, METRIC_SAMPLES, "process,tid",
                "sh 3 outer;alpha 1\ntool 1 [truncated] 1\ntool 1 outer;beta 1\n");
    assert_string_equal(script_processes(script), "1 sh sh - 0-10\n1 tool tool --fast - 10-15\n");
    script_destroy(script);
}

TEST(lost_maps_are_read_again)
{
    struct script *script = start_parent();
    script_bare_exec(script, 1, PARENT, "tool");
    script_loss(script, 2, (struct lost_event){ .count = 4 });
    script_sample(script, 3, PARENT, PARENT, STACK_ALPHA);
    script_finish(script, 10);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "outer;alpha 1\n");
    script_destroy(script);
}

TEST(a_pid_that_is_used_again_is_a_new_process_even_if_the_exit_was_lost)
{
    struct script *script = start_parent();
    script_fork(script, 1, PARENT, CHILD, CHILD);
    script_exec(script, 2, CHILD, "first");
    script_samples(script, 3, 5, CHILD, STACK_ALPHA);
    script_fork(script, 10, PARENT, CHILD, CHILD);
    script_samples(script, 11, 12, CHILD, STACK_BETA);
    script_finish(script, 20);
    EXPECT_ROWS(script, METRIC_SAMPLES, "pid,process",
                "2 first outer;alpha 3\n2 sh outer;beta 2\n");
    assert_string_equal(script_processes(script),
                        "1 sh sh - 0-20\n2 sh sh - 1-2\n2 first first - 2-10\n2 sh sh - 10-20\n");
    script_destroy(script);
}

TEST(a_thread_does_not_inherit_the_activity_of_an_earlier_one_with_its_id)
{
    struct script *script = script_begin(&seeing_all, (struct record_options){ 0 });
    script_exec(script, 0, PARENT, "app");
    script_switch(script, 0, PARENT, PARENT, SWITCH_OUT_BLOCKED);
    for (int start = 0; start <= 100; start += 100) {
        script_fork(script, start, PARENT, PARENT, CHILD);
        script_switch(script, start, PARENT, CHILD, SWITCH_IN);
        for (int ms = 1; !start && ms <= 2; ms++)
            script_sample(script, ms, PARENT, CHILD, STACK_SPINNING);
        script_exit(script, start + 10, PARENT, CHILD);
    }
    script_finish(script, 120);
    EXPECT_ROWS(script, METRIC_CPU, "category",
                "kernel [kernel] 9\nspin [kernel] 7\nspin outer 2\nunknown [unsampled] 2\n");
    script_destroy(script);
}

static void start_late(struct script *script, uint32_t pid, const char *command)
{
    script_thread(script, pid)->command = command;
    script_fork(script, 10, PARENT, pid, pid);
    struct late_start_event *late =
        script_event(script, 15, pid, pid, EVENT_LATE_START, sizeof *late);
    memcpy(late->name, "sh", sizeof "sh");
    late->is_followed = true;
}

TEST(a_child_that_was_followed_late_may_have_run_a_program_of_its_parents_name)
{
    struct script *script = start_parent();
    script_thread(script, PARENT)->command = "sh outer.sh";
    start_late(script, CHILD, "sh inner.sh");
    start_late(script, ID(3), "sh outer.sh");
    script_finish(script, 20);
    assert_string_equal(script_processes(script), "1 sh sh outer.sh - 0-20\n"
                                                  "2 sh sh inner.sh - 10-20\n"
                                                  "3 sh sh outer.sh - 10-20\n");
    script_destroy(script);
}

TEST(a_checkpoint_gives_a_late_rank_to_what_earlier_ones_saved)
{
    struct script *script = start_parent();
    script_fork(script, 1, PARENT, CHILD, CHILD);
    script_samples(script, 2, 4, CHILD, STACK_ALPHA);
    script_checkpoint(script, 500);
    EXPECT_ROWS(script, METRIC_SAMPLES, "rank", "- outer;alpha 3\n");
    script_thread(script, CHILD)->environment = "PMI_RANK=7";
    script_exec(script, 600, CHILD, "solver");
    script_samples(script, 601, 602, CHILD, STACK_BETA);
    script_checkpoint(script, 1500);
    EXPECT_ROWS(script, METRIC_SAMPLES, "rank", "7 outer;alpha 3\n7 outer;beta 2\n");
    assert_string_equal(script_processes(script),
                        "1 sh sh - 0-1500\n2 sh sh 7 1-600\n2 solver solver 7 600-1500\n");
    assert_null(profile_fact(script->file, FACT_FINISHED));
    script_destroy(script);
}

TEST(checkpoints_go_on_when_the_file_cannot_be_written_anew)
{
    struct script *script = start_parent();
    script_samples(script, 1, 3, PARENT, STACK_ALPHA);
    script_checkpoint(script, 500);
    // The open file moves with its folder, and no new one can be made at the old path.
    char *moved = xasprintf("%s-moved", script->folder);
    assert_int_equal(rename(script->folder, moved), 0);
    free(script->folder);
    free(script->path);
    script->folder = moved;
    script->path = xasprintf("%s/profile.pb.gz", moved);
    script_thread(script, PARENT)->environment = "PMI_RANK=7";
    for (int second = 1; second <= 2; second++) {
        script_exec(script, 1000 * second, PARENT, "solver");
        script_sample(script, 1000 * second + 1, PARENT, PARENT, STACK_BETA);
        script_checkpoint(script, 1000 * second + 500);
    }
    EXPECT_ROWS(script, METRIC_SAMPLES, "rank", "- outer;alpha 3\n7 outer;beta 2\n");
    script_destroy(script);
}

TEST(a_rank_stays_with_its_process_and_not_with_its_pid)
{
    static const char *const names[] = { "before", "ranked", "after" };
    struct script *script = start_parent();
    for (int i = 0; i < 3; i++) {
        script_thread(script, CHILD)->environment = i == 1 ? "PMI_RANK=7" : "HOME=/";
        script_fork(script, 100 * i + 1, PARENT, CHILD, CHILD);
        script_exec(script, 100 * i + 2, CHILD, names[i]);
        script_sample(script, 100 * i + 3, CHILD, CHILD, STACK_ALPHA);
        script_exit(script, 100 * i + 4, CHILD, CHILD);
        script_run(script, 100 * i + 50);
    }
    script_finish(script, 300);
    EXPECT_ROWS(script, METRIC_SAMPLES, "process,rank",
                "after - outer;alpha 1\nbefore - outer;alpha 1\nranked 7 outer;alpha 1\n");
    assert_string_equal(script_processes(script), "1 sh sh - 0-300\n"
                                                  "2 sh sh - 1-2\n2 before before - 2-4\n"
                                                  "2 sh sh 7 101-102\n2 ranked ranked 7 102-104\n"
                                                  "2 sh sh - 201-202\n2 after after - 202-204\n");
    script_destroy(script);
}

TEST(each_checkpoint_holds_all_that_came_before_it)
{
    struct script *script = start_parent();
    for (int second = 0; second < 5; second++) {
        script_samples(script, 1000 * second + 1, 1000 * second + 10, PARENT, STACK_ALPHA);
        script_checkpoint(script, 1000 * second + 500);
        AUTO_FREE char *rows = xasprintf("outer;alpha %d\n", 10 * second + 10);
        EXPECT_ROWS(script, METRIC_SAMPLES, "", rows);
        assert_int_equal(script->file->duration_ns, MS(1000 * second + 500));
        assert_null(profile_fact(script->file, FACT_FINISHED));
    }
    script_finish(script, 5000);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "outer;alpha 50\n");
    assert_non_null(profile_fact(script->file, FACT_FINISHED));
    script_destroy(script);
}

int main(int argc, char **argv)
{
    (void)argc;
    stacks_capture(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_handled_in_order_of_time_and_not_of_arrival),
        cmocka_unit_test(a_sample_from_before_the_last_drain_still_counts),
        cmocka_unit_test(the_kernels_last_words_about_a_thread_do_not_revive_it),
        cmocka_unit_test(
            a_process_that_exits_while_it_is_attached_to_does_not_end_before_its_start),
        cmocka_unit_test(an_exec_ends_the_old_threads_and_forgets_the_old_code),
        cmocka_unit_test(lost_maps_are_read_again),
        cmocka_unit_test(a_pid_that_is_used_again_is_a_new_process_even_if_the_exit_was_lost),
        cmocka_unit_test(a_thread_does_not_inherit_the_activity_of_an_earlier_one_with_its_id),
        cmocka_unit_test(a_child_that_was_followed_late_may_have_run_a_program_of_its_parents_name),
        cmocka_unit_test(a_checkpoint_gives_a_late_rank_to_what_earlier_ones_saved),
        cmocka_unit_test(checkpoints_go_on_when_the_file_cannot_be_written_anew),
        cmocka_unit_test(a_rank_stays_with_its_process_and_not_with_its_pid),
        cmocka_unit_test(each_checkpoint_holds_all_that_came_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
