#include "formats/gzip.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_write.h"
#include "formats/protobuf.h"
#include "formats/read.h"
#include "os/file.h"
#include "profile_dump.h"
#include "random_profile.h"
#include "valid_profile.h"

static struct profile *read_back(struct bytes file)
{
    struct error error;
    struct profile *profile = format_read(file, "file", &error);
    if (!profile)
        fail_msg("%s", error.message);
    assert_valid(profile);
    return profile;
}

static void assert_file_holds(const buffer *file, const struct profile *profile)
{
    AUTO_PROFILE struct profile *read = read_back(buffer_bytes(file));
    AUTO_FREE char *expected = profile_dump(profile);
    AUTO_FREE char *actual = profile_dump(read);
    assert_string_equal(actual, expected);
}

static buffer unpacked_file(const struct profile *profile)
{
    AUTO_VEC buffer packed = { 0 };
    buffer plain = { 0 };
    size_t unread;
    struct error error;
    pprof_write(profile, &packed);
    assert_true(gzip_inflate(buffer_bytes(&packed), FORMAT_MAX_SIZE, &plain, &unread, &error));
    return plain;
}

TEST(a_file_holds_the_whole_model)
{
    for (uint64_t round = 0; round < 30; round++) {
        uint64_t seed = round;
        AUTO_PROFILE struct profile *profile = random_profile(&seed, (uint32_t)round * 5);
        timeline_coarsen(&profile->timeline, (int64_t)round * NS_PER_MS);
        AUTO_VEC buffer file = { 0 };
        pprof_write(profile, &file);
        assert_file_holds(&file, profile);
    }
}

TEST(a_growing_file_equals_its_profile_at_every_checkpoint)
{
    uint64_t seed = 1;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 0);
    struct pprof_appender *appender = pprof_appender_create();
    AUTO_VEC buffer file = { 0 };
    for (int second = 0; second < 12; second++) {
        assert_true(pprof_append(appender, profile, &file));
        assert_file_holds(&file, profile);
        random_growth(profile, &seed, 40);
    }
    assert_true(pprof_append(appender, profile, &file));
    size_t before = file.len;
    assert_true(pprof_append(appender, profile, &file));
    assert_in_range(file.len - before, 1, 64);
    pprof_appender_destroy(appender);
}

TEST(a_change_that_is_no_addition_is_refused)
{
    for (int change = 0; change < 5; change++) {
        uint64_t seed = 2;
        AUTO_PROFILE struct profile *profile = random_profile(&seed, 9);
        struct pprof_appender *appender = pprof_appender_create();
        AUTO_VEC buffer file = { 0 };
        assert_true(pprof_append(appender, profile, &file));
        if (change == 0)
            timeline_coarsen(&profile->timeline, NS_PER_S);
        if (change == 1)
            profile_add_metric(profile, METRIC_WALL, UNIT_NANOSECONDS);
        profile->attached.markers.len -= change == 2;
        profile->attached.counters.len -= change == 3;
        profile->start_unix_ns += change == 4;
        random_growth(profile, &seed, 9);
        size_t before = file.len;
        assert_false(pprof_append(appender, profile, &file));
        assert_int_equal(file.len, before);
        pprof_appender_destroy(appender);
    }
}

TEST(a_cut_off_file_gives_its_whole_checkpoints)
{
    uint64_t seed = 3;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 9);
    struct pprof_appender *appender = pprof_appender_create();
    AUTO_VEC buffer file = { 0 };
    assert_true(pprof_append(appender, profile, &file));
    size_t first = file.len, warnings = profile->attached.findings.len;
    random_growth(profile, &seed, 9);
    assert_true(pprof_append(appender, profile, &file));
    pprof_appender_destroy(appender);
    for (size_t size = 0; size < file.len; size++) {
        struct error error;
        AUTO_PROFILE struct profile *read =
            format_read((struct bytes){ file.items, size }, "file", &error);
        assert_int_equal(read != NULL, size >= first);
        if (read) {
            assert_int_equal(read->duration_ns, NS_PER_S);
            assert_int_equal(read->timeline.ticks.len, 18);
            assert_int_equal(read->attached.findings.len, warnings + (size > first));
        }
    }
}

TEST(unknown_fields_are_skipped_and_a_newer_version_is_refused)
{
    uint64_t seed = 4;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 9);
    AUTO_VEC buffer file = unpacked_file(profile);
    pb_add_number(&file, 77, 1);
    pb_add_bytes(&file, 1999, (struct bytes){ (const uint8_t *)"\xff\xff", 2 });
    assert_file_holds(&file, profile);
    pb_add_number(&file, PPROF_VERSION, FILE_FORMAT_VERSION + 1);
    struct error error;
    assert_null(format_read(buffer_bytes(&file), "file", &error));
    assert_non_null(strstr(error.message, "format version 2"));
}

TEST(a_damaged_file_is_refused_or_is_a_sound_profile)
{
    uint64_t seed = 5;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 6);
    AUTO_VEC buffer file = unpacked_file(profile);
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_FREE uint8_t *copy = xmemdup(file.items, file.len);
        size_t at = random_below(&seed, (uint32_t)file.len);
        copy[at] = (uint8_t)random_next(&seed);
        struct error error;
        AUTO_PROFILE struct profile *read =
            format_read((struct bytes){ copy, file.len }, "file", &error);
        if (read)
            free(profile_dump(read)); // follows every id
        refused += !read;
    }
    assert_in_range(refused, 1000, 2900);
}

TEST(unpacking_stops_at_the_limit)
{
    static const uint8_t zeros[1 << 20];
    AUTO_VEC buffer packed = { 0 };
    AUTO_VEC buffer plain = { 0 };
    struct gzip_writer *writer = gzip_begin(&packed, GZIP_FAST);
    gzip_add(writer, (struct bytes){ zeros, sizeof zeros });
    gzip_end(writer);
    for (size_t member_size = packed.len; packed.len < 200 * member_size;) {
        vec_reserve(&packed, packed.len + member_size);
        buffer_add(&packed, packed.items, member_size);
    }
    size_t unread;
    struct error error;
    assert_false(gzip_inflate(buffer_bytes(&packed), 150 << 20, &plain, &unread, &error));
    assert_string_equal(error.message, "it unpacks to more than the limit of 150 MiB");
    assert_in_range(plain.len, 1, 70 << 20);
}

TEST(a_long_timeline_costs_under_four_bytes_a_sample)
{
    enum {
        STACKS = 2000,
        SAMPLES = 200000
    };
    uint64_t seed = 6;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, STACKS);
    for (int64_t i = 0; i < SAMPLES; i++) {
        uint32_t sample = random_below(&seed, (uint32_t)profile->samples.len);
        profile_add_timed(profile, sample, 0, NS_PER_MS, i * NS_PER_MS, 0);
        profile_add_timed(profile, sample, 1, 1, i * NS_PER_MS, 0);
    }
    AUTO_VEC buffer file = { 0 };
    pprof_write(profile, &file);
    assert_in_range(file.len, 1, 4 * SAMPLES);
}

// Never regenerate this file: it stands for the profiles that users have kept.
TEST(a_file_of_version_1_keeps_its_meaning)
{
    AUTO_VEC buffer file = { 0 };
    AUTO_VEC buffer expected = { 0 };
    assert_true(file_read("tests/data/version1.pb.gz", FORMAT_MAX_SIZE, &file));
    assert_true(file_read("tests/data/version1.txt", FORMAT_MAX_SIZE, &expected));
    AUTO_PROFILE struct profile *profile = read_back(buffer_bytes(&file));
    AUTO_FREE char *content = profile_dump(profile);
    assert_string_equal(content, buffer_text(&expected));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_of_version_1_keeps_its_meaning),
        cmocka_unit_test(a_file_holds_the_whole_model),
        cmocka_unit_test(a_growing_file_equals_its_profile_at_every_checkpoint),
        cmocka_unit_test(a_change_that_is_no_addition_is_refused),
        cmocka_unit_test(a_cut_off_file_gives_its_whole_checkpoints),
        cmocka_unit_test(unknown_fields_are_skipped_and_a_newer_version_is_refused),
        cmocka_unit_test(a_damaged_file_is_refused_or_is_a_sound_profile),
        cmocka_unit_test(unpacking_stops_at_the_limit),
        cmocka_unit_test(a_long_timeline_costs_under_four_bytes_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
