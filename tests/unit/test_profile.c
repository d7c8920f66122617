#include "valid_profile.h"

#include "os/clock.h"
#include "profile/profile.h"

TEST(equal_stacks_and_labels_make_one_sample)
{
    VALID_PROFILE struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    uint32_t frames[] = { profile_named_location(profile, "leaf", ORIGIN_NATIVE),
                          profile_named_location(profile, "main", ORIGIN_NATIVE) };
    struct label pid = { .key = profile_string(profile, LABEL_PID), .number = 7 };
    struct label host = { .key = profile_string(profile, LABEL_HOST),
                          .text = profile_string(profile, "a") };
    uint32_t labels = profile_label_set(profile, (struct label[]){ pid, host }, 2);
    assert_int_equal(profile_label_set(profile, (struct label[]){ host, pid }, 2), labels);
    assert_int_equal(profile_label_set_with(profile, profile_label_set(profile, &host, 1), pid),
                     labels);
    uint32_t sample = profile_sample(profile, profile_stack_from_leaf(profile, frames, 2), labels);
    assert_int_equal(profile_sample(profile, profile_stack_from_leaf(profile, frames, 2), labels),
                     sample);
    assert_int_not_equal(
        profile_sample(profile, profile_stack_from_leaf(profile, frames, 1), labels), sample);
}

TEST(a_new_metric_keeps_the_old_values)
{
    VALID_PROFILE struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    for (uint32_t i = 0; i < 5; i++)
        profile_values(profile, profile_sample(profile, profile_stack(profile, i, 0), 0))[0] =
            i + 1;
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    for (uint32_t i = 0; i < 5; i++) {
        assert_int_equal(profile_values(profile, i)[0], i + 1);
        assert_int_equal(profile_values(profile, i)[1], 0);
    }
}

TEST(a_long_timeline_stays_in_budget_and_keeps_its_sums)
{
    enum {
        ADDED = 200000
    };
    struct timeline timeline;
    timeline_init(&timeline);
    timeline.budget = 20000;
    uint64_t seed = 2;
    for (int64_t i = 0; i < ADDED; i++)
        timeline_add(&timeline, random_below(&seed, 10), 0, 3, i * NS_PER_MS, 0);
    assert_true(timeline.ticks.len <= 20000);
    int64_t first_half = 0, all = 0;
    vec_for_each (tick, &timeline.ticks) {
        first_half += timeline_value_before(&timeline, tick, ADDED / 2 * NS_PER_MS);
        all += timeline_value_before(&timeline, tick, INT64_MAX);
    }
    assert_int_equal(all, 3 * ADDED);
    assert_in_range(first_half, all * 499 / 1000, all * 501 / 1000);
    timeline_deinit(&timeline);
}

// Far more samples and slots than ticks: the first half of the samples run in the first half.
TEST(many_light_samples_stay_in_budget_and_in_their_phase)
{
    enum {
        ADDED = 1000000,
        SAMPLES = 2000,
        HEAVY = SAMPLES
    };
    struct timeline timeline;
    timeline_init(&timeline);
    timeline.budget = 20000;
    uint64_t seed = 3;
    for (int64_t i = 0; i < ADDED; i++) {
        bool in_burst = i >= ADDED / 10 && i < ADDED / 5;
        uint32_t light = random_below(&seed, SAMPLES / 2) + (i < ADDED / 2 ? 0 : SAMPLES / 2);
        timeline_add(&timeline, in_burst ? HEAVY : light, 0, 1, i * NS_PER_MS, 0);
    }
    assert_int_equal(timeline.budget, 20000);
    int64_t all = 0, misplaced = 0, heavy = 0;
    vec_for_each (tick, &timeline.ticks) {
        int64_t early = timeline_value_before(&timeline, tick, ADDED / 2 * NS_PER_MS);
        all += tick->value;
        if (tick->sample == HEAVY)
            heavy += timeline_value_before(&timeline, tick, ADDED * 3 / 20 * NS_PER_MS);
        else
            misplaced += tick->sample < SAMPLES / 2 ? tick->value - early : early;
    }
    assert_int_equal(all, ADDED);
    assert_in_range(misplaced, 0, ADDED / 500);
    assert_in_range(heavy, ADDED / 20 - 1100, ADDED / 20 + 1100);
    timeline_deinit(&timeline);
}

// The same series in the order of their samples, or in the reverse order.
static struct timeline thinned_series(bool is_reversed)
{
    enum {
        SAMPLES = 300
    };
    struct timeline timeline;
    timeline_init(&timeline);
    for (uint32_t i = 0; i < 2 * SAMPLES; i++) {
        uint32_t series = is_reversed ? 2 * SAMPLES - 1 - i : i;
        uint64_t seed = series;
        int64_t time_ms = 0;
        for (uint32_t left = 1 + random_below(&seed, series % 9 ? 4 : 90); left--;)
            timeline_add(&timeline, series / 2, series % 2, (int64_t)random_below(&seed, 99) - 20,
                         (time_ms += random_below(&seed, 200)) * NS_PER_MS,
                         random_below(&seed, 5) * NS_PER_MS);
    }
    size_t added = timeline.ticks.len;
    timeline.budget = added / 2;
    assert_true(timeline_make_room_early(&timeline));
    assert_true(timeline.slot_ns > NS_PER_MS && timeline.ticks.len < added / 2);
    return timeline;
}

TEST(series_in_order_are_thinned_as_scattered_ones_are)
{
    CLEANUP(timeline_deinit) struct timeline sorted = thinned_series(false);
    CLEANUP(timeline_deinit) struct timeline reversed = thinned_series(true);
    assert_int_equal(sorted.ticks.len, reversed.ticks.len);
    const struct tick *ticks = sorted.ticks.items, *other = &vec_last(&reversed.ticks) + 1;
    for (size_t first = 0, end = 0; first < sorted.ticks.len; first = end) {
        while (end < sorted.ticks.len && tick_series(&ticks[end]) == tick_series(&ticks[first]))
            end++;
        assert_memory_equal(ticks + first, other - end, (end - first) * sizeof *ticks);
    }
}

TEST(a_span_is_split_by_time)
{
    struct timeline timeline;
    timeline_init(&timeline);
    timeline_add(&timeline, 0, 0, 2000, NS_PER_S, 2 * NS_PER_S);
    assert_int_equal(timeline_value_before(&timeline, timeline.ticks.items, NS_PER_S), 0);
    assert_int_equal(timeline_value_before(&timeline, timeline.ticks.items, 1500 * NS_PER_MS), 500);
    timeline_deinit(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_and_labels_make_one_sample),
        cmocka_unit_test(a_new_metric_keeps_the_old_values),
        cmocka_unit_test(a_long_timeline_stays_in_budget_and_keeps_its_sums),
        cmocka_unit_test(many_light_samples_stay_in_budget_and_in_their_phase),
        cmocka_unit_test(series_in_order_are_thinned_as_scattered_ones_are),
        cmocka_unit_test(a_span_is_split_by_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
