// The validator accepts sound profiles, and names each invariant that is broken.
#include "random_profile.h"
#include "valid_profile.h"

enum {
    FAR = 1 << 30 // an id beyond every table
};

// Breaks a fresh profile `p`, whose attachments are `a`, by the statements given.
#define assert_rejected(cause, ...)                                   \
    do {                                                              \
        uint64_t seed = 1;                                            \
        AUTO_PROFILE struct profile *p = random_profile(&seed, 40);   \
        struct attachments *a __attribute__((unused)) = &p->attached; \
        __VA_ARGS__;                                                  \
        assert_invalid(p, cause);                                     \
    } while (0)

#define REPEAT_LAST(table)                              \
    do {                                                \
        typeof(*(table)->items) last = vec_last(table); \
        vec_push(table, last);                          \
    } while (0)

static void assert_invalid(const struct profile *profile, const char *cause)
{
    struct error error = { "it was accepted" };
    if (profile_validate(profile, &error) || !strstr(error.message, cause))
        fail_msg("expected '%s', but %s", cause, error.message);
}

static void add_unsorted_labels(struct profile *profile)
{
    vec_push(&profile->label_sets, (struct label_set){ (uint32_t)profile->labels.len, 2 });
    vec_push(&profile->labels, (struct label){ .key = 2 });
    vec_push(&profile->labels, (struct label){ .key = 1 });
}

TEST(sound_profiles_pass)
{
    AUTO_PROFILE struct profile *empty = profile_create();
    assert_valid(empty);
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        AUTO_PROFILE struct profile *profile = random_profile(&seed, (uint32_t)round * 5);
        random_growth(profile, &seed, 9);
        assert_valid(profile);
    }
}

TEST(a_broken_header_or_code_table_is_rejected)
{
    assert_rejected("too many metrics", vec_resize(&p->metrics, PROFILE_MAX_METRICS + 1));
    assert_rejected("metric's string", p->metrics.items[1].unit = FAR);
    assert_rejected("header", p->doc_url = FAR);
    assert_rejected("comment's string", p->comments.items[0] = FAR);
    assert_rejected("mapping's string", p->mappings.items[1].build_id = FAR);
    assert_rejected("function's string", p->functions.items[1].file = FAR);
    assert_rejected("origin", p->functions.items[1].origin = ORIGIN_COUNT);
    assert_rejected("line's function", p->lines.items[0].function = FAR);
    assert_rejected("location's mapping", p->locations.items[1].mapping = FAR);
    assert_rejected("location's lines", p->locations.items[1].line_count = UINT32_MAX);
}

TEST(broken_stacks_and_labels_are_rejected)
{
    assert_rejected("stack 0", p->stacks.items[0].location = 1);
    assert_rejected("after its parent", p->stacks.items[2].parent = 2);
    assert_rejected("location of stack 1", p->stacks.items[1].location = FAR);
    assert_rejected("stack 2 is stored twice", p->stacks.items[2] = p->stacks.items[1]);
    assert_rejected("labels of set 1", p->label_sets.items[1].first = FAR);
    assert_rejected("label's string", p->labels.items[0].key = FAR);
    assert_rejected("not sorted", add_unsorted_labels(p));
    assert_rejected("set 2 is stored twice", p->label_sets.items[2] = p->label_sets.items[1]);
}

TEST(broken_samples_and_ticks_are_rejected)
{
    assert_rejected("one value for each metric", p->values.len--);
    assert_rejected("labels of sample 0", p->samples.items[0].stack = FAR);
    assert_rejected("labels of sample 0", p->samples.items[0].label_set = FAR);
    assert_rejected("sample 1 is stored twice", p->samples.items[1] = p->samples.items[0]);
    assert_rejected("slot width", p->timeline.slot_ns = 3 * NS_PER_MS);
    assert_rejected("tick's sample", p->timeline.ticks.items[0].sample = FAR);
    assert_rejected("tick's sample", p->timeline.ticks.items[0].metric = 2);
    assert_rejected("tick's slots", p->timeline.ticks.items[0].slots = 0);
    assert_rejected("on the timeline", p->values.items[0]++);
    assert_rejected("on the timeline", p->timeline.ticks.items[0].value--);
}

TEST(broken_facts_and_tallies_are_rejected)
{
    assert_rejected("fact's string", a->facts.items[0].text = FAR);
    assert_rejected("twice", REPEAT_LAST(&a->facts));
    assert_rejected("tally's string", a->tallies.items[0].key = FAR);
    assert_rejected("twice", REPEAT_LAST(&a->tallies));
    assert_rejected("negative", a->tallies.items[0].count = -1);
    assert_rejected("are truncated", profile_add_tally(p, TALLY_TRUNCATED, 1));
    assert_rejected("are spliced", profile_add_tally(p, TALLY_SPLICED, 1));
    assert_rejected("are unnamed", profile_add_tally(p, TALLY_UNNAMED, 1));
}

TEST(broken_findings_are_rejected)
{
    assert_rejected("finding's string", a->findings.items[0].detail = FAR);
    assert_rejected("code 'A b'", a->findings.items[0].code = profile_string(p, "A b"));
    assert_rejected("severity", a->findings.items[0].severity = SEVERITY_WARNING + 1);
    assert_rejected("sentence", a->findings.items[0].sentence = 0);
    assert_rejected("sentence", a->findings.items[0].sentence = profile_string(p, "{subjcet}"));
    assert_rejected("twice", REPEAT_LAST(&a->findings));
}

TEST(broken_events_are_rejected)
{
    assert_rejected("process's command", a->processes.items[0].label_set = FAR);
    assert_rejected("process ends before", a->processes.items[0].end_ns = 1);
    assert_rejected("marker's name", a->markers.items[0].name = FAR);
    assert_rejected("marker's kind", a->markers.items[0].kind = MARKER_PAUSE + 1);
    assert_rejected("marker ends before", a->markers.items[0].duration_ns = -1);
    assert_rejected("counter's strings", a->counters.items[0].label_set = FAR);
    assert_rejected("region's name", a->regions.items[0].name = FAR);
    assert_rejected("twice", REPEAT_LAST(&a->regions));
    assert_rejected("negative", a->regions.items[0].total_ns = -1);
}

TEST(broken_code_and_sources_are_rejected)
{
    static const struct code_line nowhere[] = { { 0, 0, 1 }, { 2, FAR, 1 } },
                                  backwards[] = { { 2, 0, 1 }, { 0, 0, 1 } };
    static const struct code_target nameless = { .name = FAR };
    assert_rejected("machine code is out of range", a->code.items[0].function = FAR);
    assert_rejected("line's file", a->code.items[0].lines = nowhere);
    assert_rejected("out of order", a->code.items[0].lines = backwards);
    assert_rejected("target's name", a->code.items[0].targets = &nameless);
    assert_rejected("excerpt's file", a->sources.items[0].file = FAR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_profiles_pass),
        cmocka_unit_test(a_broken_header_or_code_table_is_rejected),
        cmocka_unit_test(broken_stacks_and_labels_are_rejected),
        cmocka_unit_test(broken_samples_and_ticks_are_rejected),
        cmocka_unit_test(broken_facts_and_tallies_are_rejected),
        cmocka_unit_test(broken_findings_are_rejected),
        cmocka_unit_test(broken_events_are_rejected),
        cmocka_unit_test(broken_code_and_sources_are_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
