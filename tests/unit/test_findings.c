// Findings: their sentences, how they merge, and how a file keeps them.
#include "formats/pprof_fields.h"
#include "formats/pprof_write.h"
#include "formats/protobuf.h"
#include "formats/read.h"
#include "profile/merge.h"
#include "profile/sentence.h"
#include "valid_profile.h"

static const struct finding_kind LOST = { "lost", SEVERITY_WARNING, "{0} {0|was|were} lost." };
static const struct finding_kind BLIND = { "blind", SEVERITY_WARNING,
                                           "{subject} is {0/1%} blind: {detail}." };
static const struct finding_kind HINT = { "hint", SEVERITY_NOTE, "A hint." };

static struct profile *new_profile(void)
{
    struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    return profile;
}

// `expected` has each sentence, followed by a bar.
static void assert_sentences(const struct profile *profile, const char *expected)
{
    assert_valid(profile);
    AUTO_VEC buffer all = { 0 };
    vec_for_each (finding, &profile->attached.findings) {
        AUTO_FREE char *sentence = finding_sentence(profile, finding);
        buffer_printf(&all, "%s|", sentence);
    }
    assert_string_equal(buffer_text(&all), expected);
}

static struct profile *read_back(const buffer *file)
{
    struct error error;
    struct profile *profile = format_read(buffer_bytes(file), "file", &error);
    if (!profile)
        fail_msg("%s", error.message);
    return profile;
}

static void merge(struct profile *into, const struct profile *from)
{
    struct error error;
    assert_true(profile_merge(into, from, &error));
}

// An unpacked file with one metric, whose strings from index 2 on are `texts`.
static buffer file_with_strings(const char *const *texts)
{
    buffer file = { 0 };
    pb_add_number(&file, PPROF_VERSION, 1);
    pb_add_record(&file, PPROF_SAMPLE_TYPE, 1, 1);
    pb_add_bytes(&file, PPROF_STRING, (struct bytes){ (const uint8_t *)"", 0 });
    pb_add_bytes(&file, PPROF_STRING, (struct bytes){ (const uint8_t *)"n", 1 });
    for (; *texts; texts++)
        pb_add_bytes(&file, PPROF_STRING,
                     (struct bytes){ (const uint8_t *)*texts, strlen(*texts) });
    return file;
}

static struct profile *with_old_warning(const char *text)
{
    AUTO_VEC buffer file = file_with_strings((const char *[]){ text, NULL });
    pb_add_record(&file, 1005, 2);
    return read_back(&file);
}

TEST(a_template_is_filled_and_anything_else_is_copied)
{
    static const struct {
        const char *template, *sentence;
        bool is_well_formed;
    } cases[] = {
        { "{subject}: {detail}", "%s{0}: why", true },
        { "{0} {1} {2}", "1 8 0", true },
        { "{0/1%} {1/0%%} {0/2%}", "12.5% 800% 0.0%", true },
        { "end{0||s}, end{1||s} {2|is|are}", "end, ends are", true },
        { "100% } %n", "100% } %n", true },
        { "{3} {/} {0/3%} {0/1} {0/1%%%} {x}", "{3} {/} {0/3%} {0/1} {0/1%%%} {x}", false },
        { "{{0}}", "{1}", false },
        { "{0|a} {0|a|b|c} {0|a|b", "{0|a} {0|a|b|c} {0|a|b", false },
        { "{0/1%", "{0/1%", false },
        { "{0/", "{0/", false },
        { "{", "{", false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_VEC buffer out = { 0 };
        sentence_fill(cases[i].template, "%s{0}", "why", (int64_t[]){ 1, 8, 0 }, &out);
        assert_string_equal(buffer_text(&out), cases[i].sentence);
        assert_int_equal(sentence_is_well_formed(cases[i].template), cases[i].is_well_formed);
    }
}

TEST(a_template_cannot_multiply_a_long_subject)
{
    AUTO_VEC buffer template = { 0 };
    AUTO_VEC buffer subject = { 0 };
    AUTO_VEC buffer out = { 0 };
    for (int i = 0; i < 100000; i++) {
        buffer_add_text(&template, "{subject}");
        buffer_add_text(&subject, "€");
    }
    sentence_fill(buffer_text(&template), buffer_text(&subject), "", (int64_t[3]){ 0 }, &out);
    assert_int_equal(out.len, 8192 / 3 * 3);
}

TEST(findings_are_revised_found_and_removed_by_code)
{
    AUTO_PROFILE struct profile *profile = new_profile();
    assert_null(profile_find_finding(profile, "blind"));
    profile_add_finding(profile, (struct finding){ .kind = &HINT });
    assert_null(profile_first_warning(profile));
    profile_add_finding(profile, (struct finding){ &BLIND, "a", "fog", { 1, 2 } });
    profile_add_finding(profile, (struct finding){ &LOST, .amounts = { 1 } });
    profile_add_finding(profile, (struct finding){ &BLIND, "a", "night", { 1, 4 } });
    profile_add_finding(profile, (struct finding){ &BLIND, "a", "fog", { 1, 5 } });
    assert_sentences(profile,
                     "A hint.|a is 20.0% blind: fog.|1 was lost.|a is 25.0% blind: night.|");
    assert_int_equal(profile_find_finding(profile, "blind")->amounts[1], 5);
    assert_ptr_equal(profile_first_warning(profile), profile_find_finding(profile, "blind"));
    CLEANUP(string_vec_free) string_vec warnings = profile_warnings(profile);
    assert_int_equal(warnings.len, 3);
    profile_remove_findings(profile, &BLIND);
    profile_add_finding(profile, (struct finding){ &LOST, .amounts = { 2 } });
    assert_sentences(profile, "A hint.|2 were lost.|");
    profile_remove_finding_at(profile, 0);
    profile_add_finding(profile, (struct finding){ &LOST, .amounts = { 3 } });
    assert_sentences(profile, "3 were lost.|");
}

TEST(merging_keeps_the_worst_of_like_findings)
{
    AUTO_PROFILE struct profile *sum = new_profile();
    for (int64_t rank = 0; rank < 3; rank++) {
        AUTO_PROFILE struct profile *part = new_profile();
        profile_add_finding(part, (struct finding){ &LOST, .amounts = { rank == 1 ? 10 : 9 } });
        profile_add_finding(part,
                            (struct finding){ &BLIND, "a", "fog", { 1 + rank, 2 << 2 * rank } });
        profile_add_finding(part, (struct finding){ &BLIND, rank ? "b" : "c", "fog", { 1, 1 } });
        merge(sum, part);
    }
    const char *expected = "In several of the files, up to 10 were lost.|"
                           "In several of the files, as in this one: a is 50.0% blind: fog.|"
                           "c is 100.0% blind: fog.|b is 100.0% blind: fog.|";
    assert_sentences(sum, expected);
    AUTO_VEC buffer file = { 0 };
    pprof_write(sum, &file);
    AUTO_PROFILE struct profile *read = read_back(&file);
    assert_sentences(read, expected);
    assert_int_equal(profile_find_finding(read, "lost")->amounts[0], 10);
}

static void assert_checkpoint(struct pprof_appender *appender, const struct profile *profile,
                              buffer *file, const char *expected)
{
    assert_true(pprof_append(appender, profile, file));
    AUTO_PROFILE struct profile *read = read_back(file);
    assert_sentences(read, expected);
}

TEST(a_growing_file_has_the_latest_findings)
{
    AUTO_PROFILE struct profile *profile = new_profile();
    struct pprof_appender *appender = pprof_appender_create();
    AUTO_VEC buffer file = { 0 };
    assert_checkpoint(appender, profile, &file, "");
    profile_add_finding(profile, (struct finding){ &LOST, .amounts = { 1 } });
    profile_add_finding(profile, (struct finding){ .kind = &HINT });
    assert_checkpoint(appender, profile, &file, "1 was lost.|A hint.|");
    size_t strings = profile->strings.texts.len;
    profile_add_finding(profile, (struct finding){ &LOST, .amounts = { 7 } });
    assert_checkpoint(appender, profile, &file, "7 were lost.|A hint.|");
    assert_checkpoint(appender, profile, &file, "7 were lost.|A hint.|");
    profile_remove_findings(profile, &LOST);
    assert_checkpoint(appender, profile, &file, "A hint.|");
    profile_clear_findings(profile);
    assert_checkpoint(appender, profile, &file, "");
    assert_int_equal(profile->strings.texts.len, strings); // no sentence was stored
    pprof_appender_destroy(appender);
}

// The numbers are those of docs/file-format.md, which files already written rely on.
TEST(the_fields_of_a_finding_keep_their_numbers)
{
    for (uint64_t code = 2; code <= 3; code++) {
        AUTO_VEC buffer file = file_with_strings(
            (const char *[]){ "a-code", "{0} {1} {2} {subject} {detail}", "it", "why", NULL });
        pb_add_record(&file, 1005, 4);
        size_t begun = pb_begin(&file, 1012);
        pb_add_record(&file, 1, code, 1, 3, 4, 5, 1, 7, 8, (uint64_t)-9);
        pb_end(&file, begun);
        struct error error;
        AUTO_PROFILE struct profile *read = format_read(buffer_bytes(&file), "file", &error);
        if (code == 2) {
            assert_sentences(read, "In several of the files, up to 7 8 -9 it why|");
            assert_int_equal(profile_find_finding(read, "a-code")->severity, SEVERITY_WARNING);
        } else {
            assert_null(read);
            assert_non_null(strstr(error.message, "code is malformed"));
        }
    }
}

TEST(old_warnings_keep_their_words)
{
    static const char *const texts[] = { "Mind {0} and {detail}.",
                                         "12 were lost.",
                                         "0.3% of it.",
                                         "30% of it.",
                                         "1.25% of it.",
                                         "007 is here.",
                                         "1.2.3 is old.",
                                         "99999999999999999999999 of it.",
                                         ". x",
                                         "5" };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        AUTO_PROFILE struct profile *profile = with_old_warning(texts[i]);
        AUTO_FREE char *expected = xasprintf("%s|", texts[i]);
        assert_sentences(profile, expected);
        assert_non_null(profile_find_finding(profile, "unclassified"));
    }
}

TEST(an_old_warning_gives_way_to_the_same_finding)
{
    static const struct finding_kind missing = { "missing", SEVERITY_WARNING,
                                                 "{subject} is gone." };
    AUTO_PROFILE struct profile *profile = with_old_warning("app is gone.");
    profile_add_finding(profile, (struct finding){ &missing, .subject = "lib" });
    profile_add_finding(profile, (struct finding){ &missing, .subject = "app" });
    profile_drop_repeated_findings(profile);
    assert_sentences(profile, "app is gone.|lib is gone.|");
    assert_null(profile_find_finding(profile, FINDING_UNCLASSIFIED));
}

TEST(old_warnings_of_ranks_are_joined)
{
    AUTO_PROFILE struct profile *sum = with_old_warning("9.5% of stacks are cut.");
    AUTO_PROFILE struct profile *worse = with_old_warning("10.0% of stacks are cut.");
    AUTO_PROFILE struct profile *other = with_old_warning("3 were lost.");
    merge(sum, worse);
    merge(sum, other);
    assert_sentences(sum, "In several of the files, up to 10.0% of stacks are cut.|3 were lost.|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_template_is_filled_and_anything_else_is_copied),
        cmocka_unit_test(a_template_cannot_multiply_a_long_subject),
        cmocka_unit_test(findings_are_revised_found_and_removed_by_code),
        cmocka_unit_test(merging_keeps_the_worst_of_like_findings),
        cmocka_unit_test(a_growing_file_has_the_latest_findings),
        cmocka_unit_test(the_fields_of_a_finding_keep_their_numbers),
        cmocka_unit_test(old_warnings_keep_their_words),
        cmocka_unit_test(an_old_warning_gives_way_to_the_same_finding),
        cmocka_unit_test(old_warnings_of_ranks_are_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
