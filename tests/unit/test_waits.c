// What a stack says of its wait, and which machine code spins.
#include "unit.h"

#include "base/text.h"
#include "runtimes/runtimes.h"

// "name@file;name;...", the root first. A name without a file is of Julia's runtime.
static uint32_t stack_of(struct profile *profile, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    uint32_t stack = 0;
    for (char *rest = copy, *file; (file = strsep(&rest, ";"));) {
        const char *name = strsep(&file, "@");
        struct function function = { .name = profile_string(profile, name),
                                     .file = profile_string(profile, file),
                                     .origin = file ? ORIGIN_MANAGED : ORIGIN_RUNTIME };
        struct mapping mapping = { .file = profile_string(profile, "code.so") };
        struct location location = { .mapping = profile_mapping(profile, mapping),
                                     .line_count = 1 };
        struct line line = { .function = profile_function(profile, function) };
        stack = profile_stack(profile, stack, profile_location(profile, location, &line));
    }
    return stack;
}

#define MINE "start_task;work@/home/a.jl;"
#define PARKED "wait@condition.jl;wait@task.jl;poptask@task.jl;ijl_task_get_next;uv_cond_wait"
#define TAKE "take!@channels.jl;take_buffered@channels.jl;"

TEST(a_blocked_thread_has_the_wait_of_the_task_that_it_last_ran)
{
    static const struct {
        const char *stack, *on_main_thread, *on_other_threads, *detail;
    } cases[] = {
        { MINE "lock@lock.jl;slowlock@lock.jl;" PARKED, "wait:lock", "wait:lock", "" },
        { MINE "put!@channels.jl;slowlock@lock.jl;" PARKED, "wait:lock", "wait:lock", "" },
        { MINE TAKE PARKED, "wait:channel", "idle", "take" },
        { MINE "put_buffered@channels.jl;" PARKED, "wait:channel", "idle", "put" },
        { MINE "wait@task.jl;_wait@task.jl;" PARKED, "wait:task", "idle", "" },
        { MINE "sleep@asyncevent.jl;_trywait@asyncevent.jl;" PARKED, "wait:sleep", "idle", "" },
        { MINE "remotecall_fetch@remotecall.jl;" TAKE PARKED, "wait:child", "idle", "worker" },
        { MINE "take!@remotecall.jl;remotecall_fetch@remotecall.jl;" TAKE PARKED, "wait:channel",
          "idle", "take" },
        { MINE "remotecall_fetch@remotecall.jl;uv_write@stream.jl;" PARKED, "wait:io", "idle", "" },
        // What lies beyond the user's frame, or beyond the task, is not what it waits for.
        { "start_task;put!@channels.jl;work@/home/a.jl;" PARKED, "wait:lock", "idle", "" },
        { "pmap@pmap.jl;[spawned];start_task;" TAKE PARKED, "wait:channel", "idle", "take" },
        { MINE "ijl_gc_collect;jl_safepoint_wait_gc;uv_cond_wait", "wait:gc", "wait:gc", "" },
        { MINE "stream@stream.jl;uv_fs_write", "wait:other", "wait:other", "" },
    };
    AUTO_PROFILE struct profile *profile = profile_create();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint32_t stack = stack_of(profile, cases[i].stack);
        struct wait_cause cause = runtimes_wait_cause(profile, stack, "wait:other", false);
        assert_string_equal(cause.category, cases[i].on_main_thread);
        assert_string_equal(cause.detail ?: "", cases[i].detail);
        assert_string_equal(runtimes_wait_cause(profile, stack, "wait:other", true).category,
                            cases[i].on_other_threads);
    }
}

TEST(a_parked_task_reads_the_same_on_a_thread_and_off_it)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    const char *stacks[] = { MINE TAKE PARKED,
                             MINE TAKE "wait@condition.jl;wait@task.jl;try_yieldto@task.jl;"
                                       "ijl_switch;jl_swap_fiber" };
    for (size_t i = 0; i < ARRAY_LEN(stacks); i++) {
        struct task_reading task = runtimes_read_task(profile, stack_of(profile, stacks[i]));
        assert_true(task.is_task && task.is_parked && task.joins_queue && !task.is_runtimes);
        assert_string_equal(task.cause.category, "wait:channel");
        assert_int_equal(task.stack, stack_of(profile, MINE TAKE "wait@condition.jl;wait@task.jl"));
        assert_int_equal(task.wait_site, stack_of(profile, MINE TAKE "wait@condition.jl"));
    }
}

TEST(ended_tasks_and_the_runtimes_own_are_told_apart)
{
    AUTO_PROFILE struct profile *profile = profile_create();
#define READ(text) runtimes_read_task(profile, stack_of(profile, text))
    assert_false(READ("start_task;task_done_hook@task.jl;" PARKED).is_task);
    assert_false(READ("jl_parallel_gc_threadfun;uv_cond_wait").is_task);
    assert_true(READ("start_task;listener@Base.jl;_trywait@asyncevent.jl;" PARKED).is_runtimes);
    assert_false(READ("start_task;remotecall_fetch@remotecall.jl;" TAKE PARKED).is_runtimes);
    assert_true(READ(MINE "jl_box_int64").is_task);
    assert_false(READ(MINE "jl_box_int64").is_parked);
}

TEST(a_wait_is_at_the_users_line_even_in_a_librarys_task)
{
    static const char *const cases[][2] = {
        { MINE TAKE PARKED, "a.jl:0 in work" },
        { "main@/home/b.jl;[spawned];" MINE TAKE PARKED, "a.jl:0 in work" },
        { MINE "[spawned];start_task;call_on_owner@remotecall.jl;" TAKE PARKED,
          "a.jl:0 under work" },
    };
    AUTO_PROFILE struct profile *profile = profile_create();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_VEC buffer text = { 0 };
        wait_place_add_text(&text, runtimes_wait_place(profile, stack_of(profile, cases[i][0])));
        assert_string_equal(buffer_text(&text), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blocked_thread_has_the_wait_of_the_task_that_it_last_ran),
        cmocka_unit_test(a_parked_task_reads_the_same_on_a_thread_and_off_it),
        cmocka_unit_test(ended_tasks_and_the_runtimes_own_are_told_apart),
        cmocka_unit_test(a_wait_is_at_the_users_line_even_in_a_librarys_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
