#include "formats/gzip.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_write.h"
#include "formats/protobuf.h"
#include "formats/read.h"
#include "os/file.h"
#include "profile/sample_order.h"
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

TEST(a_tightly_packed_file_has_the_same_stacks_and_its_locations_by_address)
{
    uint64_t seed = 6;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 9);
    while (profile->samples.len < 2000)
        random_growth(profile, &seed, 200);
    AUTO_VEC buffer file = { 0 };
    pprof_write(profile, &file);
    assert_file_holds(&file, profile);
    AUTO_PROFILE struct profile *read = read_back(buffer_bytes(&file));
    const struct location *locations = read->locations.items;
    for (size_t id = 2; id < read->locations.len; id++)
        assert_true(locations[id - 1].mapping < locations[id].mapping ||
                    locations[id - 1].address <= locations[id].address);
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

enum id_style {
    IDS_MIXED,   // some are small and some as long as a hash; the last two stand for one location
    IDS_COUNTED, // from 1, as the reader guesses when there are many
    IDS_REVERSED
};

struct shuffle {
    int samples;
    uint32_t locations;
    enum id_style style;
};

static uint64_t shuffled_id(struct shuffle shuffle, uint32_t number)
{
    if (shuffle.style == IDS_REVERSED)
        return shuffle.locations - number;
    return shuffle.style == IDS_COUNTED || number % 7 ? number + 1 : hash_u64(number);
}

static uint64_t shuffled_address(struct shuffle shuffle, uint32_t number)
{
    return 1 + MIN(number, shuffle.locations - (shuffle.style == IDS_MIXED ? 2 : 1));
}

// Adds a random sample to the file, in one of the ways that protobuf allows, and to `plain`.
static void add_shuffled_sample(struct shuffle shuffle, uint64_t *seed, buffer *file,
                                struct profile *plain)
{
    uint32_t numbers[9], depth = random_below(seed, 10), way = random_below(seed, 8), stack = 0;
    for (uint32_t i = depth; i--;) {
        numbers[i] =
            shuffle.locations - 1 - random_below(seed, i + 4 < depth ? shuffle.locations : 5);
        if (depth - i == 2 || depth - i == 3) // these have only one callee
            numbers[i] = (numbers[i + 1] * 128 + 1) % shuffle.locations;
        struct location location = { .address = shuffled_address(shuffle, numbers[i]) };
        stack = profile_stack(plain, stack, profile_location(plain, location, NULL));
    }
    size_t sample = pb_begin(file, PPROF_SAMPLE);
    uint32_t packed = way == 0 ? 0 : way == 1 ? depth / 2 : depth;
    size_t ids = pb_begin(file, 1);
    for (uint32_t i = 0; i < packed; i++)
        pb_add_varint(file, shuffled_id(shuffle, numbers[i]));
    pb_end(file, ids);
    for (uint32_t i = packed; i < depth; i++)
        pb_add_number(file, 1, shuffled_id(shuffle, numbers[i]));
    uint32_t value = 1 + random_below(seed, 99), size = random_below(seed, 3);
    pb_add_number(file, 2, value);
    struct label label = { .key = profile_string(plain, "n"), .number = size };
    if (size)
        pb_add_record(file, 3, 1, 0, size);
    pb_end(file, sample);
    uint32_t id = profile_sample(plain, stack, profile_label_set(plain, &label, size > 0));
    *profile_values(plain, id) += value;
}

static buffer shuffled_file(struct profile *plain, struct shuffle shuffle)
{
    buffer file = { 0 };
    profile_add_metric(plain, "n", "n");
    pb_add_record(&file, PPROF_SAMPLE_TYPE, 1, 1);
    pb_add_bytes(&file, PPROF_STRING, (struct bytes){ 0 });
    pb_add_bytes(&file, PPROF_STRING, (struct bytes){ (const uint8_t *)"n", 1 });
    for (uint32_t i = 0; i < shuffle.locations; i++) {
        pb_add_record(&file, PPROF_LOCATION, shuffled_id(shuffle, i), 0,
                      shuffled_address(shuffle, i));
        profile_location(plain, (struct location){ .address = shuffled_address(shuffle, i) }, NULL);
    }
    uint64_t seed = 5;
    for (int i = 0; i < shuffle.samples; i++)
        add_shuffled_sample(shuffle, &seed, &file, plain);
    return file;
}

#define assert_items_equal(a, b)                                                \
    do {                                                                        \
        assert_int_equal((a).len, (b).len);                                     \
        assert_memory_equal((a).items, (b).items, (a).len * sizeof *(a).items); \
    } while (0)

static void assert_read_as_if_one_by_one(struct shuffle shuffle)
{
    AUTO_PROFILE struct profile *plain = profile_create();
    AUTO_VEC buffer file = shuffled_file(plain, shuffle);
    AUTO_PROFILE struct profile *read = read_back(buffer_bytes(&file));
    profile_prepare_for_queries(plain);
    // The file's stacks are depth-first unprepared, so they did take the quick way.
    assert_items_equal(read->stacks, plain->stacks);
    assert_items_equal(read->samples, plain->samples);
    assert_items_equal(read->values, plain->values);
    assert_items_equal(read->sample_order, plain->sample_order);
    struct stack last = vec_last(&plain->stacks);
    assert_int_equal(profile_stack(read, last.parent, last.location), plain->stacks.len - 1);
    assert_int_equal(
        profile_sample(read, plain->samples.items[9].stack, plain->samples.items[9].label_set), 9);
}

TEST(samples_in_no_order_give_the_tables_that_adding_one_by_one_does)
{
    assert_read_as_if_one_by_one((struct shuffle){ 6000, 300, IDS_MIXED });
    assert_read_as_if_one_by_one((struct shuffle){ 60000, 300, IDS_MIXED }); // on two threads
    for (enum id_style style = IDS_MIXED; style <= IDS_REVERSED; style++)
        assert_read_as_if_one_by_one((struct shuffle){ 6000, 4000, style }); // beside the tables
}

static buffer streamed_content(const buffer *file)
{
    struct error failure = { "" };
    struct stream packed = stream_over(buffer_bytes(file), &failure);
    AUTO_STREAM struct stream unpacked = gzip_stream(&packed);
    struct bytes all = stream_peek(&unpacked, SIZE_MAX);
    assert_string_equal(failure.message, "");
    buffer content = { 0 };
    buffer_add(&content, all.data, all.size);
    return content;
}

// A checkpoint is written by one thread, and differs only by the texts of warnings.
TEST(a_long_file_written_side_by_side_has_the_bytes_of_a_checkpoint)
{
    uint64_t seed = 6;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 400);
    profile->attached.findings.len = 0;
    for (int64_t i = 0; profile->samples.len < 101000; i++) {
        struct label label = { .key = profile_string(profile, LABEL_RANK), .number = i / 100 };
        uint32_t sample =
            profile_sample(profile, (uint32_t)i % 100, profile_label_set(profile, &label, 1));
        profile_add_timed(profile, sample, (uint32_t)i % 2, 1 + i, i * NS_PER_MS, 0);
    }
    AUTO_VEC buffer whole = { 0 };
    AUTO_VEC buffer checkpoint = { 0 };
    pprof_write(profile, &whole);
    struct pprof_appender *appender = pprof_appender_create();
    pprof_append(appender, profile, &checkpoint);
    pprof_appender_destroy(appender);
    AUTO_VEC buffer actual = streamed_content(&whole);
    AUTO_VEC buffer expected = streamed_content(&checkpoint);
    assert_items_equal(actual, expected);
    // It is one member, so that a cut in its ending is an error.
    struct error error;
    assert_null(format_read((struct bytes){ whole.items, whole.len - 9 }, "file", &error));
    assert_non_null(strstr(error.message, "cut off"));
}

static void assert_damage_is_found(struct shuffle shuffle)
{
    static const struct {
        const char *ids, *problem;
    } cases[] = {
        { "\xff\x7f\x02", "a location that is not in the file" },
        { "\x02\x82", "a message is malformed" },
        { "\x82\x80\x80\x80\x80\x80\x80\x80\x80\x80\x02", "a message is malformed" },
    };
    AUTO_PROFILE struct profile *plain = profile_create();
    AUTO_VEC buffer file = shuffled_file(plain, shuffle);
    for (size_t i = 0, sound = file.len; i < ARRAY_LEN(cases); i++, file.len = sound) {
        size_t sample = pb_begin(&file, PPROF_SAMPLE);
        pb_add_bytes(&file, 1,
                     (struct bytes){ (const uint8_t *)cases[i].ids, strlen(cases[i].ids) });
        pb_add_number(&file, 2, 1);
        pb_end(&file, sample);
        struct error error;
        assert_null(format_read(buffer_bytes(&file), "file", &error));
        assert_non_null(strstr(error.message, cases[i].problem));
    }
}

TEST(damage_among_samples_in_no_order_is_found)
{
    assert_damage_is_found((struct shuffle){ 6000, 300, IDS_MIXED });
    assert_damage_is_found((struct shuffle){ 6000, 4000, IDS_COUNTED });
}

// Once the large member is not the last, its size is unknown, and libdeflate leaves it to zlib.
TEST(members_unpack_the_same_whichever_library_takes_them)
{
    static const size_t sizes[] = { 1000, 3 << 20, 0, 70 };
    AUTO_VEC buffer packed = { 0 };
    AUTO_VEC buffer expected = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        vec_resize(&expected, expected.len + sizes[i]);
        uint8_t *added = memset(expected.items + expected.len - sizes[i], 'a' + (int)i, sizes[i]);
        struct gzip_writer *writer = gzip_begin(&packed, GZIP_FAST);
        gzip_add(writer, (struct bytes){ added, sizes[i] });
        gzip_end(writer);
        AUTO_VEC buffer plain = { 0 };
        size_t unread;
        struct error error;
        assert_true(gzip_inflate(buffer_bytes(&packed), FORMAT_MAX_SIZE, &plain, &unread, &error));
        assert_int_equal(unread, 0);
        assert_items_equal(plain, expected);
    }
}

TEST(a_file_that_is_packed_in_many_pieces_is_whole)
{
    uint64_t seed = 2;
    AUTO_PROFILE struct profile *profile = random_profile(&seed, 8000);
    AUTO_VEC buffer plain = unpacked_file(profile);
    assert_true(plain.len > 512 << 10);
    assert_file_holds(&plain, profile);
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
        cmocka_unit_test(a_tightly_packed_file_has_the_same_stacks_and_its_locations_by_address),
        cmocka_unit_test(a_growing_file_equals_its_profile_at_every_checkpoint),
        cmocka_unit_test(a_change_that_is_no_addition_is_refused),
        cmocka_unit_test(a_cut_off_file_gives_its_whole_checkpoints),
        cmocka_unit_test(unknown_fields_are_skipped_and_a_newer_version_is_refused),
        cmocka_unit_test(a_damaged_file_is_refused_or_is_a_sound_profile),
        cmocka_unit_test(samples_in_no_order_give_the_tables_that_adding_one_by_one_does),
        cmocka_unit_test(a_long_file_written_side_by_side_has_the_bytes_of_a_checkpoint),
        cmocka_unit_test(damage_among_samples_in_no_order_is_found),
        cmocka_unit_test(members_unpack_the_same_whichever_library_takes_them),
        cmocka_unit_test(a_file_that_is_packed_in_many_pieces_is_whole),
        cmocka_unit_test(unpacking_stops_at_the_limit),
        cmocka_unit_test(a_long_timeline_costs_under_four_bytes_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
