// Scripted recordings: the labels that a feature puts on one sample reach that sample alone.
#include "record/post.h"
#include "scripted/script.h"
#include "unit.h"

enum {
    APP = ID(1)
};

// Labels the samples of STACK_BETA.
static void label_beta(struct feature *feature, struct tracker *tracker, struct thread *thread,
                       int64_t time_ns)
{
    (void)feature, (void)thread, (void)time_ns;
    if (tracker->snapshot->registers.value[REGISTER_SP] !=
            stacks_get(STACK_BETA)->registers.value[REGISTER_SP] ||
        memcmp(snapshot_stack(tracker->snapshot), snapshot_stack(stacks_get(STACK_BETA)),
               tracker->snapshot->stack_size) != 0)
        return;
    tracker->trace.labels = (struct sample_labels){ .detail = "llvm",
                                                    .compiling = tracker_intern(tracker, "f(::T)"),
                                                    .callee = "g",
                                                    .package = "P" };
}

TEST(a_samples_labels_go_with_its_cpu_time_and_its_wait)
{
    static struct feature labeller = { .unwound = label_beta };
    struct script *script = script_begin(&seeing_all, (struct record_options){ .with_wall = true });
    pipeline_add_feature(&script->pipeline, &labeller);
    script_exec(script, 0, APP, "app");
    script_samples(script, 1, 4, APP, STACK_BETA);
    script_samples(script, 5, 10, APP, STACK_ALPHA);
    script_switch(script, 10, APP, APP, SWITCH_OUT_BLOCKED);
    *script_thread(script, APP) = (struct scripted_thread){ .stack = stacks_get(STACK_BETA),
                                                            .is_blocked = true,
                                                            .wait = WAIT_SLEEP,
                                                            .times.timeslices = 1 };
    for (int ms = 10; ms < 510; ms += 5)
        script_run(script, ms);
    script_switch(script, 510, APP, APP, SWITCH_IN);
    script_thread(script, APP)->is_blocked = false;
    script_samples(script, 511, 512, APP, STACK_ALPHA);
    script_exit(script, 512, APP, APP);
    script_finish(script, 520);
    // Only a stack that is in dispatch keeps its callee.
    EXPECT_ROWS(script, METRIC_WALL, "category,detail,compiling,callee,package",
                "user - - - - outer;alpha 8\n"
                "user llvm f(::T) - P outer;beta 4\n"
                "wait:sleep llvm f(::T) - P outer;beta 500\n");
    script_destroy(script);
}

static void name_worker(struct script *script)
{
    struct tracker *tracker = &script->pipeline.tracker;
    const char *app = tracker_intern(tracker, "app");
    post_late_label(tracker, APP, APP + 1, LABEL_THREAD, app, "app worker");
    post_late_label(tracker, APP, 0, LABEL_PACKAGE, NULL, "P");
}

TEST(a_late_label_reaches_saved_samples_and_ends_with_its_process)
{
    struct script *script = script_begin(&seeing_samples, (struct record_options){ 0 });
    script_exec(script, 0, APP, "app");
    script_fork(script, 0.5, APP, APP, APP + 1);
    script_sample(script, 1, APP, APP, STACK_ALPHA);
    script_sample(script, 2, APP, APP + 1, STACK_ALPHA);
    script_checkpoint(script, 100);
    name_worker(script);
    script_sample(script, 101, APP, APP + 1, STACK_ALPHA);
    script_checkpoint(script, 200);
    EXPECT_ROWS(script, METRIC_SAMPLES, "thread,package",
                "app P outer;alpha 1\napp worker P outer;alpha 2\n");
    script_exec(script, 201, APP, "app");
    script_sample(script, 202, APP, APP, STACK_BETA);
    script_finish(script, 300);
    EXPECT_ROWS(script, METRIC_SAMPLES, "thread,package",
                "app - outer;beta 1\napp P outer;alpha 1\napp worker P outer;alpha 2\n");
    script_destroy(script);
}

int main(int argc, char **argv)
{
    (void)argc;
    stacks_capture(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_samples_labels_go_with_its_cpu_time_and_its_wait),
        cmocka_unit_test(a_late_label_reaches_saved_samples_and_ends_with_its_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
