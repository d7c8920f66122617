// Scripted recordings: stacks that are deeper than their copy, and JIT code that comes and goes.
#include "os/file.h"
#include "protocol/regions.h"
#include "record/quality.h"
#include "scripted/script.h"
#include "unit.h"

#include <fcntl.h>

enum {
    APP = ID(1),
    SHORT_COPY = 1024, // bytes: a small part of a deep stack
    JIT_START = 0x10000,
    JIT_SIZE = 0x100,
};

static struct script *start_app(void)
{
    struct engine engine = { .period_ns = NS_PER_MS, .sees_every_process = true };
    struct script *script = script_begin(&engine, (struct record_options){ 0 });
    script_exec(script, 0, APP, "app");
    return script;
}

// The recorder gets to the sample a millisecond later, when the thread's stack holds `by_then`.
static void sample_deep(struct script *script, int ms, enum captured_stack stack,
                        const struct snapshot *by_then)
{
    script_sample(script, ms, APP, APP, stack)->snapshot.stack_size = SHORT_COPY;
    script_thread(script, APP)->stack = by_then;
    script_run(script, ms + 1);
}

TEST(a_deep_stack_is_completed_from_memory_and_counted_as_spliced)
{
    struct script *script = start_app();
    script_sample(script, 1, APP, APP, STACK_DEEP_LEFT);
    for (int ms = 2; ms < 22; ms += 2)
        sample_deep(script, ms, STACK_DEEP_LEFT, stacks_get(STACK_DEEP_LEFT));
    script_finish(script, 30);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "left;alpha 11\n");
    assert_int_equal(profile_tally(script->file, TALLY_SPLICED), 10);
    assert_int_equal(profile_tally(script->file, TALLY_TRUNCATED), 0);
    script_destroy(script);
}

TEST(a_deep_stack_whose_root_changed_meanwhile_stays_truncated)
{
    struct script *script = start_app();
    script_sample(script, 1, APP, APP, STACK_DEEP_LEFT);
    sample_deep(script, 2, STACK_DEEP_LEFT, stacks_get(STACK_DEEP_RIGHT));
    script_finish(script, 10);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "[truncated];alpha 1\nleft;alpha 1\n");
    assert_int_equal(profile_tally(script->file, TALLY_SPLICED), 0);
    script_destroy(script);
}

// Two disputes of a new thread, then ten deep samples over a stack that holds still.
static uint64_t spliced_after_disputes(enum captured_stack first, enum captured_stack second)
{
    struct script *script = start_app();
    script_sample(script, 1, APP, APP, STACK_DEEP_LEFT);
    sample_deep(script, 2, STACK_DEEP_LEFT, stacks_get(first));
    script_sample(script, 5, APP, APP, STACK_DEEP_LEFT);
    sample_deep(script, 6, STACK_DEEP_LEFT, stacks_get(second));
    script_sample(script, 9, APP, APP, STACK_DEEP_LEFT);
    for (int ms = 10; ms < 30; ms += 2)
        sample_deep(script, ms, STACK_DEEP_LEFT, stacks_get(STACK_DEEP_LEFT));
    script_finish(script, 40);
    uint64_t spliced = profile_tally(script->file, TALLY_SPLICED);
    assert_int_equal(spliced + profile_tally(script->file, TALLY_TRUNCATED), 12);
    script_destroy(script);
    return spliced;
}

TEST(callers_that_take_turns_stop_the_splicing_until_eight_readings_agree)
{
    assert_int_equal(spliced_after_disputes(STACK_DEEP_RIGHT, STACK_DEEP_RIGHT), 3);
}

TEST(a_recursion_that_moves_on_loses_only_the_disputed_samples)
{
    assert_int_equal(spliced_after_disputes(STACK_DEEP_RIGHT, STACK_DEEP_DETOUR), 10);
}

TEST(a_checkpoint_warns_of_truncated_stacks_only_while_they_matter)
{
    struct script *script = start_app();
    for (int ms = 2; ms < 14; ms += 2)
        sample_deep(script, ms, STACK_DEEP_LEFT, NULL);
    script_checkpoint(script, 20);
    assert_string_equal(script_findings(script), "truncated-stacks 6\n");
    script_samples(script, 21, 620, APP, STACK_ALPHA);
    script_checkpoint(script, 1000);
    assert_string_equal(script_findings(script), "");
    script_destroy(script);
}

static struct script *start_jit(void)
{
    struct script *script = start_app();
    struct map_event *map = script_event(script, 0, APP, APP, EVENT_MAP, sizeof *map + 1);
    map->start = JIT_START;
    map->limit = JIT_START + JIT_SIZE;
    return script;
}

// With no stack, so only the innermost frame is known.
static void sample_jit_code(struct script *script, int first_ms, int last_ms)
{
    for (int ms = first_ms; ms <= last_ms; ms++) {
        struct snapshot *snapshot = &script_sample(script, ms, APP, APP, STACK_ALPHA)->snapshot;
        snapshot->registers.value[REGISTER_PC] = JIT_START + 8;
        snapshot->stack_size = 0;
    }
}

static void announce(struct script *script, int ms, enum jit_action action, uint32_t id,
                     const char *name)
{
    size_t size = sizeof(struct event) + sizeof(struct jit_notice) + strlen(name) + 2;
    struct event *event = script_event(script, ms, APP, APP, EVENT_JIT, size);
    struct jit_notice *notice = (struct jit_notice *)(event + 1);
    *notice =
        (struct jit_notice){ .action = action, .id = id, .start = JIT_START, .size = JIT_SIZE };
    memcpy(notice + 1, name, strlen(name) + 1);
}

TEST(a_sample_gets_the_name_of_the_code_that_was_there_at_its_time)
{
    struct script *script = start_jit();
    announce(script, 1, JIT_LOAD, 1, "at_first");
    sample_jit_code(script, 2, 4);
    announce(script, 10, JIT_UNLOAD, 1, "");
    sample_jit_code(script, 11, 11);
    announce(script, 20, JIT_LOAD, 2, "at_second");
    sample_jit_code(script, 21, 22);
    script_finish(script, 30);
    EXPECT_ROWS(script, METRIC_SAMPLES, "",
                "[truncated];[unknown] 1\n[truncated];first 3\n[truncated];second 2\n");
    assert_int_equal(profile_tally(script->file, TALLY_UNNAMED), 1);
    script_destroy(script);
}

TEST(the_next_checkpoint_warns_of_code_without_names_however_late_it_comes)
{
    struct script *script = start_jit();
    script_samples(script, 1, 10, APP, STACK_ALPHA);
    script_checkpoint(script, 60000);
    sample_jit_code(script, 60001, 60010);
    script_checkpoint(script, 61000);
    assert_non_null(profile_find_finding(script->file, "unknown-code"));
    script_destroy(script);
}

TEST(a_checkpoint_gives_a_late_name_to_what_earlier_ones_saved)
{
    struct script *script = start_jit();
    AUTO_FREE char *path = xasprintf("%s/perf.map", script->folder);
    AUTO_CLOSE int map = open(path, O_WRONLY | O_CREAT, 0600);
    script->target.perf_map = path;
    sample_jit_code(script, 1, 8);
    script_checkpoint(script, 500);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "[truncated];[unknown] 8\n");
    assert_non_null(profile_find_finding(script->file, "unknown-code"));

    static const char line[] = "10000 100 at_flushed\n";
    assert_true(file_write_fd(map, line, strlen(line)));
    sample_jit_code(script, 600, 601);
    script_checkpoint(script, 1500);
    EXPECT_ROWS(script, METRIC_SAMPLES, "", "[truncated];flushed 10\n");
    assert_int_equal(profile_tally(script->file, TALLY_UNNAMED), 0);
    assert_null(profile_find_finding(script->file, "unknown-code"));
    script_destroy(script);
}

// A Julia process with two stacks, of which one is in code that was never published.
static bool warns_of_unpublished(int64_t samples)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    uint32_t runtime = profile_mapping(
        profile,
        (struct mapping){ .file = profile_string(profile, "/lib/libjulia-internal.so.1") });
    for (uint32_t mapping = 0; mapping <= runtime; mapping++) {
        struct location place = { .mapping = mapping, .address = JIT_START };
        uint32_t stack = profile_stack(profile, 0, profile_location(profile, place, NULL));
        uint32_t sample = profile_sample(profile, stack, 0);
        profile_values(profile, sample)[0] = mapping ? 50 : samples;
    }
    quality_review_names(profile);
    return profile_find_finding(profile, "unpublished-code");
}

TEST(a_few_samples_in_unpublished_code_get_no_warning_but_a_wait_does)
{
    assert_false(warns_of_unpublished(5));
    assert_true(warns_of_unpublished(6));
    assert_true(warns_of_unpublished(0));
}

int main(int argc, char **argv)
{
    (void)argc;
    stacks_capture(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deep_stack_is_completed_from_memory_and_counted_as_spliced),
        cmocka_unit_test(a_deep_stack_whose_root_changed_meanwhile_stays_truncated),
        cmocka_unit_test(callers_that_take_turns_stop_the_splicing_until_eight_readings_agree),
        cmocka_unit_test(a_recursion_that_moves_on_loses_only_the_disputed_samples),
        cmocka_unit_test(a_checkpoint_warns_of_truncated_stacks_only_while_they_matter),
        cmocka_unit_test(a_sample_gets_the_name_of_the_code_that_was_there_at_its_time),
        cmocka_unit_test(the_next_checkpoint_warns_of_code_without_names_however_late_it_comes),
        cmocka_unit_test(a_checkpoint_gives_a_late_name_to_what_earlier_ones_saved),
        cmocka_unit_test(a_few_samples_in_unpublished_code_get_no_warning_but_a_wait_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
