// Scripted recordings with --event: scaling, what no sample stands for, precise samples, and
// ratios.
#include "base/text.h"
#include "capture/counters.h"
#include "formats/read.h"
#include "profile/merge.h"
#include "query/events.h"
#include "query/noise.h"
#include "report/views.h"
#include "scripted/script.h"
#include "unit.h"

enum {
    APP = ID(1),
    CYCLES = 0,
    INSTRUCTIONS,
    MISSES,
};

static struct counter_total totals[3];

static void read_totals(struct counters *counters, struct counter_total *out)
{
    memcpy(out, totals, counters->count * sizeof *out);
}

static struct script *begin(void)
{
    static struct counters counters = {
        .items = { { .name = "cycles", .period = 1000, .is_hardware = true },
                   { .name = "instructions", .period = 1000, .is_hardware = true },
                   { .name = "cache-misses", .period = 200, .is_hardware = true } },
        .count = 3,
        .with_kernel = true,
        .read = read_totals
    };
    memset(totals, 0, sizeof totals);
    struct engine engine = seeing_all;
    engine.counters = &counters;
    struct script *script = script_begin(&engine, (struct record_options){ 0 });
    script_exec(script, 0, APP, "app");
    return script;
}

static struct counter_event *add_sample(struct script *script, double ms, uint32_t counter,
                                        int64_t amount, enum captured_stack stack)
{
    const struct snapshot *snapshot = stacks_get(stack);
    struct counter_event *sample = script_event(script, ms, APP, APP, EVENT_COUNTER_SAMPLE,
                                                sizeof *sample + snapshot->stack_size);
    sample->counter = counter;
    sample->amount = amount;
    memcpy(&sample->snapshot, snapshot, sizeof *snapshot + snapshot->stack_size);
    totals[counter].count += amount;
    return sample;
}

static void add_samples(struct script *script, double ms, int count, uint32_t counter,
                        int64_t amount, enum captured_stack stack)
{
    for (int i = 0; i < count; i++)
        add_sample(script, ms + i * 0.01, counter, amount, stack);
}

static void run_counter(uint32_t counter, double running_ms, double wanted_ms)
{
    totals[counter].running_ns += MS(running_ms);
    totals[counter].wanted_ns += MS(wanted_ms);
}

static void finish(struct script *script, double ms)
{
    script_exit(script, ms - 1, APP, APP);
    script_finish(script, ms);
}

static const struct finding_record *finding(const struct script *script, const char *code)
{
    return profile_find_finding(script->file, code);
}

TEST(each_stretch_is_scaled_by_its_own_share_of_the_counter)
{
    struct script *script = begin();
    add_samples(script, 1, 10, CYCLES, 1000, STACK_ALPHA);
    add_samples(script, 1, 10, INSTRUCTIONS, 1000, STACK_ALPHA);
    run_counter(CYCLES, 150, 300);
    run_counter(INSTRUCTIONS, 299, 300);
    run_counter(MISSES, 0, 300);
    script_checkpoint(script, 300);
    EXPECT_ROWS(script, METRIC_CYCLES, "category", "user outer;alpha 20000\n");
    assert_true(event_is_scaled(script->file, METRIC_CYCLES));

    add_samples(script, 400, 10, CYCLES, 1000, STACK_BETA);
    totals[CYCLES].count += 300;
    totals[INSTRUCTIONS].count += 700;
    run_counter(CYCLES, 75, 300);
    finish(script, 600);
    EXPECT_ROWS(script, METRIC_CYCLES, "category",
                "unknown [unsampled] 800\nuser outer;alpha 20000\nuser outer;beta 40000\n");
    EXPECT_ROWS(script, METRIC_INSTRUCTIONS, "category",
                "unknown [unsampled] 700\nuser outer;alpha 10000\n");
    assert_false(event_is_scaled(script->file, METRIC_INSTRUCTIONS));
    assert_int_equal(event_sample_weight(script->file, METRIC_CYCLES), 3000);
    AUTO_FREE char *sentence =
        finding_sentence(script->file, finding(script, FINDING_EVENT_SCALED));
    assert_string_equal(sentence, "cycles was counted for 38% of the time.");
    assert_int_equal(finding(script, "events-took-turns")->severity, SEVERITY_WARNING);
    assert_string_equal(profile_text(script->file, finding(script, "event-not-counted")->subject),
                        "cache-misses");
    assert_null(finding(script, "event-throttled"));
    script_destroy(script);
}

TEST(a_count_that_may_be_wrong_is_not_booked)
{
    for (int is_paused = 0; is_paused < 2; is_paused++) {
        struct script *script = begin();
        add_samples(script, 1, 2, CYCLES, 1000, STACK_ALPHA);
        script_run(script, 5);
        if (is_paused)
            tracker_set_paused(&script->pipeline.tracker, true, script->target.now_ns);
        add_samples(script, 6, is_paused, CYCLES, 1000, STACK_BETA);
        totals[CYCLES].count += 500;
        totals[CYCLES].may_repeat = !is_paused;
        totals[CYCLES].throttles = 3;
        finish(script, 10);
        EXPECT_ROWS(script, METRIC_CYCLES, "category", "user outer;alpha 2000\n");
        assert_string_equal(profile_text(script->file, finding(script, "event-throttled")->detail),
                            "cycles:period=10000");
        script_destroy(script);
    }
}

TEST(a_precise_address_is_kept_unless_the_stack_has_moved_on)
{
    struct script *script = begin();
    uint64_t alpha = stacks_get(STACK_ALPHA)->registers.value[REGISTER_PC];
    uint64_t beta = stacks_get(STACK_BETA)->registers.value[REGISTER_PC];
    add_sample(script, 1, CYCLES, 1, STACK_ALPHA)->interrupted_pc = beta;
    // The event was in code that has returned, whose rule fits the stack no more.
    struct counter_event *late = add_sample(script, 2, CYCLES, 10, STACK_BETA);
    late->snapshot.registers.value[REGISTER_PC] = 0x1000;
    late->interrupted_pc = beta;
    struct counter_event *in_kernel = add_sample(script, 3, CYCLES, 100, STACK_ALPHA);
    in_kernel->in_kernel = true;
    in_kernel->interrupted_pc = alpha;
    finish(script, 10);
    EXPECT_ROWS(script, METRIC_CYCLES, "category",
                "kernel outer;alpha;[kernel] 100\nuser outer;alpha 1\nuser outer;beta 10\n");
    assert_int_equal(finding(script, "event-skidded")->amounts[0], 1);
    script_destroy(script);
}

static char *show(const struct profile *profile, enum output_format format, const char *option,
                  const char *value)
{
    char *text;
    size_t size;
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    struct error error;
    assert_true(query_set(&query, "metric", METRIC_CYCLES, &error));
    assert_true(query_set(&query, "no-inlines", NULL, &error));
    struct view_request request = { .profile = profile,
                                    .query = &query,
                                    .format = format,
                                    .terminal.out = open_memstream(&text, &size) };
    if (text_equal(option, "list")) {
        struct pattern *pattern = pattern_create(value, &error);
        assert_true(
            report_listing(&request, (struct listing_request){ .pattern = pattern }, &error));
        pattern_destroy(pattern);
    } else {
        assert_true(query_set(&query, option, value, &error) && report_top(&request, &error));
    }
    fclose(request.terminal.out);
    return text;
}

static void expect_match(const struct profile *profile, enum output_format format,
                         const char *option, const char *value, const char *regex)
{
    AUTO_FREE char *text = show(profile, format, option, value);
    struct error error;
    struct pattern *pattern = pattern_create(regex, &error);
    if (!pattern_matches(pattern, text))
        fail_msg("no %s in\n%s", regex, text);
    pattern_destroy(pattern);
}

TEST(ratios_are_given_only_where_there_are_enough_samples)
{
    struct script *script = begin();
    add_samples(script, 1, 200, CYCLES, 100000, STACK_ALPHA);
    add_samples(script, 1, 50, INSTRUCTIONS, 100000, STACK_ALPHA);
    add_samples(script, 1, 500, MISSES, 200, STACK_ALPHA);
    add_samples(script, 7, 100, CYCLES, 100000, STACK_BETA);
    add_samples(script, 7, 300, INSTRUCTIONS, 100000, STACK_BETA);
    add_samples(script, 7, 3, MISSES, 200, STACK_BETA);
    add_samples(script, 11, 49, CYCLES, 100000, STACK_SPINNING);
    add_samples(script, 11, 150, INSTRUCTIONS, 100000, STACK_SPINNING);
    add_samples(script, 11, 49, MISSES, 200, STACK_SPINNING);
    totals[CYCLES].count += 9000000;
    totals[INSTRUCTIONS].count += 9000000;
    finish(script, 20);
    const struct profile *profile = script->file;
    expect_match(profile, OUTPUT_CSV, "limit", "4",
                 ",unknown,ipc,cache_misses_per_ki\nat_alpha,.*,0.25,20\nat_beta,.*,3,0.02\n"
                 "\\[unsampled\\].*,,\ngomp_barrier_wait_end,.*,,\n$");
    expect_match(profile, OUTPUT_JSON, "cum", NULL,
                 "\"at_outer\".*\"ipc\": 1.433, \"cache_misses_per_ki\": 2.208}");
    expect_match(profile, OUTPUT_JSON, "limit", "0", "\"at_outer\".*\"ipc\": null");
    expect_match(profile, OUTPUT_CSV, "by", "process", "\napp,.*,1.433,2.208\n");
    expect_match(profile, OUTPUT_TEXT, "by", "process", "1.43 +2.21 +app");
    expect_match(profile, OUTPUT_TEXT, "focus", "at_beta",
                 "IPC +cache-misses/ki +function.*\n.* 3.00 +0.02 +at_beta");
    expect_match(profile, OUTPUT_TEXT, "list", "at_outer",
                 "%\\): IPC 1.43, cache-misses/ki 2.21\n(.*\n)+.* 0.25 +20.0 +\\d+");
    expect_match(profile, OUTPUT_CSV, "list", "at_outer",
                 "_per_ki\n.*,0.25,20\n.*,3,0.02\n.*,,\n$");

    // Twice the samples are enough for the third, and a comparison knows what one of them weighs.
    AUTO_PROFILE struct profile *twice = script->file;
    struct error error;
    script->file = format_read_file(script->path, &error);
    assert_true(profile_merge(twice, script->file, &error));
    expect_match(twice, OUTPUT_CSV, "limit", "0", "gomp_barrier_wait_end,.*,3.061,0.6533\n");
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    query_set(&query, "metric", "cache-misses", &error);
    AUTO_SELECTION struct selection *misses = selection_create(twice, &query, &error);
    assert_int_equal(sampling_of(misses).quantum, 200);
    script_destroy(script);
}

TEST(a_ratio_of_a_throttled_event_is_marked)
{
    struct script *script = begin();
    for (uint32_t counter = CYCLES; counter <= MISSES; counter++)
        add_samples(script, 1, 50, counter, 1000, STACK_ALPHA);
    totals[MISSES].throttles = 1;
    finish(script, 10);
    expect_match(script->file, OUTPUT_TEXT, "limit", "1", " 1.00 +~1000 +at_alpha");
    script_destroy(script);
}

int main(int argc, char **argv)
{
    (void)argc;
    stacks_capture(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stretch_is_scaled_by_its_own_share_of_the_counter),
        cmocka_unit_test(a_count_that_may_be_wrong_is_not_booked),
        cmocka_unit_test(a_precise_address_is_kept_unless_the_stack_has_moved_on),
        cmocka_unit_test(ratios_are_given_only_where_there_are_enough_samples),
        cmocka_unit_test(a_ratio_of_a_throttled_event_is_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
