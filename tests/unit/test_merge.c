#include "formats/gzip.h"
#include "formats/pprof_read.h"
#include "formats/pprof_write.h"
#include "formats/read.h"
#include "profile/merge.h"
#include "profile_dump.h"
#include "random_profile.h"
#include "valid_profile.h"

static void merge(struct profile *into, const struct profile *from)
{
    struct error error;
    if (!profile_merge(into, from, &error))
        fail_msg("%s", error.message);
    assert_valid(into);
}

static int64_t total_before(const struct profile *profile, uint32_t metric, int64_t time_ns)
{
    int64_t total = 0;
    vec_for_each (tick, &profile->timeline.ticks)
        total +=
            tick->metric == metric ? timeline_value_before(&profile->timeline, tick, time_ns) : 0;
    return total;
}

static struct profile *profile_of(const char *metric, const char *other_metric)
{
    struct profile *profile = profile_create();
    profile_add_metric(profile, metric, UNIT_COUNT);
    if (other_metric)
        profile_add_metric(profile, other_metric, UNIT_COUNT);
    return profile;
}

// One sample in a function `f` whose code starts at `address`.
static struct profile *loaded_at(uint64_t mapping_start, uint64_t address, const char *code)
{
    struct profile *profile = profile_of("a", NULL);
    uint32_t mapping =
        profile_mapping(profile, (struct mapping){ mapping_start, mapping_start + 0x9000,
                                                   .file = profile_string(profile, "app") });
    struct line line = { .function = profile_function(
                             profile, (struct function){ .name = profile_string(profile, "f") }) };
    uint32_t location = profile_location(
        profile, (struct location){ address + 2, mapping, .line_count = 1 }, &line);
    profile_values(profile, profile_sample(profile, profile_stack(profile, 0, location), 0))[0] = 1;
    profile_add_code(profile, &(struct code){ mapping, line.function, address,
                                              .bytes = { (const uint8_t *)code, strlen(code) } });
    return profile;
}

TEST(the_order_of_merging_changes_only_which_facts_win)
{
    for (uint64_t round = 0; round < 20; round++) {
        char *dumps[2];
        for (int order = 0; order < 2; order++) {
            uint64_t seed = round;
            struct profile *pair[2];
            for (int i = 0; i < 2; i++) {
                pair[i] = random_profile(&seed, 30);
                pair[i]->start_unix_ns += random_below(&seed, NS_PER_S);
                pair[i]->attached.facts.len = 0;
            }
            merge(pair[order], pair[!order]);
            dumps[order] = profile_dump(pair[order]);
            profile_destroy(pair[0]);
            profile_destroy(pair[1]);
        }
        assert_string_equal(dumps[0], dumps[1]);
        free(dumps[0]);
        free(dumps[1]);
    }
}

TEST(timelines_and_attachments_line_up_by_wall_clock)
{
    uint64_t seed = 1, same_seed = 1;
    AUTO_PROFILE struct profile *late = random_profile(&seed, 50);
    AUTO_PROFILE struct profile *early = random_profile(&same_seed, 50);
    late->start_unix_ns += 5 * NS_PER_S;
    timeline_coarsen(&early->timeline, 8 * NS_PER_MS);
    profile_release_indices(late);
    merge(late, early);
    assert_int_equal(late->start_unix_ns, early->start_unix_ns);
    assert_int_equal(late->duration_ns, 6 * NS_PER_S);
    assert_int_equal(late->samples.len, early->samples.len);
    assert_int_equal(total_before(late, 0, 2 * NS_PER_S), 50 * NS_PER_MS);
    assert_int_equal(total_before(late, 0, 4990 * NS_PER_MS), 50 * NS_PER_MS);
    assert_int_equal(total_before(late, 0, 6100 * NS_PER_MS), 100 * NS_PER_MS);
    const struct attachments *all = &late->attached;
    assert_int_equal(all->markers.items[0].start_ns - all->markers.items[1].start_ns, 5 * NS_PER_S);
    assert_int_equal(all->counters.items[0].time_ns - all->counters.items[1].time_ns, 5 * NS_PER_S);
    assert_int_equal(all->processes.items[0].end_ns - all->processes.items[1].end_ns, 5 * NS_PER_S);
    assert_int_equal(all->tallies.items[0].count, 2 * early->attached.tallies.items[0].count);
    assert_int_equal(all->regions.items[0].count, 4);
    assert_int_equal(all->findings.len + all->code.len + all->sources.len + late->comments.len, 4);
}

TEST(profiles_years_apart_keep_their_sums_and_can_be_saved)
{
    uint64_t seed = 2;
    AUTO_PROFILE struct profile *now = random_profile(&seed, 50);
    AUTO_PROFILE struct profile *long_ago = random_profile(&seed, 50);
    long_ago->start_unix_ns -= NS_PER_S * 86400 * 3650;
    merge(now, long_ago);
    AUTO_VEC buffer file = { 0 };
    pprof_write(now, &file);
    struct error error;
    AUTO_PROFILE struct profile *read = format_read(buffer_bytes(&file), "file", &error);
    assert_non_null(read);
    assert_valid(read);
    assert_int_equal(total_before(read, 0, NS_PER_S * 86400 * 3649), 50 * NS_PER_MS);
    assert_int_equal(total_before(read, 0, NS_PER_S * 86400 * 3651), 100 * NS_PER_MS);
}

TEST(equal_code_merges_wherever_it_was_loaded)
{
    AUTO_PROFILE struct profile *sum = loaded_at(0x10000, 0x10100, "same code, pointer 1");
    AUTO_PROFILE struct profile *mapped_elsewhere =
        loaded_at(0x70000, 0x70100, "same code, pointer 1");
    AUTO_PROFILE struct profile *compiled_again =
        loaded_at(0x10000, 0x10800, "same code, pointer 2");
    AUTO_PROFILE struct profile *specialised = loaded_at(0x10000, 0x10900, "another instruction!");
    merge(sum, mapped_elsewhere);
    merge(sum, compiled_again);
    assert_int_equal(sum->samples.len, 1);
    assert_int_equal(profile_values(sum, 0)[0], 3);
    assert_int_equal(sum->attached.code.len, 1);
    merge(sum, specialised);
    assert_int_equal(sum->samples.len, 2);
    assert_int_equal(sum->attached.code.len, 2);
}

TEST(only_common_metrics_remain)
{
    AUTO_PROFILE struct profile *first = profile_of("a", "b");
    AUTO_PROFILE struct profile *second = profile_of("b", "c");
    AUTO_PROFILE struct profile *alien = profile_of("z", NULL);
    for (uint32_t metric = 0; metric < 2; metric++) {
        profile_add_timed(first, profile_sample(first, 0, 0), metric, 1 + metric, 0, 0);
        profile_add_timed(second, profile_sample(second, 0, 0), metric, 10 + metric, 0, 0);
    }
    merge(first, second);
    assert_int_equal(first->metrics.len, 1);
    assert_int_equal(profile_values(first, 0)[0], 12);
    assert_int_equal(total_before(first, 0, NS_PER_S), 12);
    assert_int_equal(first->attached.findings.len, 2);
    struct error error;
    assert_false(profile_merge(first, alien, &error));
    assert_string_equal(error.message, "they have no metric in common (b against z)");
    profile_scale(first, 0, -0.5);
    assert_int_equal(profile_values(first, 0)[0], -6);
    assert_int_equal(total_before(first, 0, NS_PER_S), -6);
}

TEST(scaled_ticks_still_add_up_to_their_sample)
{
    AUTO_PROFILE struct profile *profile = profile_of("a", NULL);
    for (int64_t i = 0; i < 10; i++)
        profile_add_timed(profile, profile_sample(profile, 0, 0), 0, 1, i * NS_PER_MS, 0);
    profile_scale(profile, 0, 0.3);
    assert_valid(profile);
    assert_int_equal(total_before(profile, 0, NS_PER_S), 3);
}

TEST(a_timeline_that_covers_only_some_files_says_so)
{
    AUTO_PROFILE struct profile *timed = profile_of("a", NULL);
    AUTO_PROFILE struct profile *empty = profile_of("a", NULL);
    AUTO_PROFILE struct profile *untimed = loaded_at(0x10000, 0x10100, "code");
    profile_add_timed(timed, profile_sample(timed, 0, 0), 0, 1, 0, 0);
    merge(timed, empty);
    assert_null(profile_find_finding(timed, FINDING_PARTIAL_TIMELINE));
    merge(timed, untimed);
    assert_non_null(profile_find_finding(timed, FINDING_PARTIAL_TIMELINE));
}

TEST(unlike_architectures_merge_as_mixed)
{
    AUTO_PROFILE struct profile *old = profile_of("a", NULL);
    AUTO_PROFILE struct profile *arm = profile_of("a", NULL);
    AUTO_PROFILE struct profile *foreign = profile_of("a", NULL);
    profile_set_fact(old, FACT_ENGINE, "perf");
    profile_set_fact(arm, FACT_ARCHITECTURE, "aarch64");
    assert_null(profile_architecture(foreign));
    assert_string_equal(profile_architecture(old), "x86_64");
    merge(foreign, arm);
    merge(foreign, arm);
    assert_string_equal(profile_architecture(foreign), "aarch64");
    merge(old, arm);
    assert_string_equal(profile_architecture(old), "mixed");
}

// A rank's file in which each location comes twice, with a function and a name of its own, and each
// sample has a twin that ends in the second.
static buffer file_with_repeats(uint64_t *seed, int64_t rank)
{
    AUTO_PROFILE struct profile *profile = random_profile(seed, 40);
    struct label label = { .key = profile_string(profile, LABEL_RANK), .number = rank };
    vec_for_each (sample, &profile->samples)
        sample->label_set = profile_label_set_with(profile, sample->label_set, label);
    profile_release_indices(profile);
    for (size_t id = profile->samples.len; id--;) {
        struct sample sample = profile->samples.items[id];
        struct stack leaf = profile->stacks.items[sample.stack];
        struct location location = profile->locations.items[leaf.location];
        if (location.line_count != 1)
            continue;
        struct line line = *profile_lines(profile, leaf.location);
        struct function function = profile->functions.items[line.function];
        const char *name = profile_text(profile, function.name);
        function.name = strtab_append(&profile->strings, name, strlen(name));
        line.function = profile_new_function(profile, function);
        uint32_t twin =
            profile_stack(profile, leaf.parent, profile_new_location(profile, &location, &line));
        profile_add_timed(profile, profile_sample(profile, twin, sample.label_set), 0, 7, 0, 0);
    }
    AUTO_VEC buffer packed = { 0 };
    pprof_write(profile, &packed);
    buffer file = { 0 };
    size_t unread;
    struct error error;
    assert_true(gzip_inflate(buffer_bytes(&packed), FORMAT_MAX_SIZE, &file, &unread, &error));
    return file;
}

static char *dump_of_merged_ranks(bool is_only_merged, size_t *locations_read)
{
    uint64_t seed = 4;
    AUTO_PROFILE struct profile *sum = random_profile(&seed, 40);
    // A rank that comes again has samples that are not new.
    for (int64_t file_number = 0; file_number < 9; file_number++) {
        uint64_t own_seed = (uint64_t)file_number % 6;
        AUTO_VEC buffer file = file_with_repeats(&own_seed, file_number % 6);
        AUTO_PROFILE struct profile *rank = profile_create();
        rank->is_only_merged = is_only_merged;
        struct error error;
        assert_true(pprof_read(buffer_bytes(&file), rank, &error));
        *locations_read += rank->locations.len;
        merge(sum, rank);
    }
    struct u64_map samples = { 0 };
    vec_for_each (sample, &sum->samples)
        u64_map_slot(&samples, (uint64_t)sample->stack << 32 | sample->label_set);
    assert_int_equal(samples.count, sum->samples.len);
    u64_map_deinit(&samples);
    return profile_dump(sum);
}

TEST(a_file_that_is_read_only_to_be_merged_adds_the_same)
{
    size_t distinct = 0, repeated = 0;
    AUTO_FREE char *plain = dump_of_merged_ranks(false, &distinct);
    AUTO_FREE char *quick = dump_of_merged_ranks(true, &repeated);
    assert_true(repeated > distinct);
    assert_string_equal(quick, plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_merging_changes_only_which_facts_win),
        cmocka_unit_test(timelines_and_attachments_line_up_by_wall_clock),
        cmocka_unit_test(profiles_years_apart_keep_their_sums_and_can_be_saved),
        cmocka_unit_test(equal_code_merges_wherever_it_was_loaded),
        cmocka_unit_test(a_file_that_is_read_only_to_be_merged_adds_the_same),
        cmocka_unit_test(only_common_metrics_remain),
        cmocka_unit_test(scaled_ticks_still_add_up_to_their_sample),
        cmocka_unit_test(a_timeline_that_covers_only_some_files_says_so),
        cmocka_unit_test(unlike_architectures_merge_as_mixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
