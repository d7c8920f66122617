#include "base/text.h"
#include "profile/sample_order.h"
#include "query/imbalance.h"
#include "query/rows.h"
#include "query/tracks.h"
#include "query/tree.h"
#include "valid_profile.h"

#include <stdio.h>

static const int64_t ms = 1000000;

static struct profile *new_profile(void)
{
    struct profile *profile = profile_create();
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    return profile;
}

static uint32_t with_label(struct profile *profile, uint32_t set, const char *key, const char *text)
{
    struct label label = { .key = profile_string(profile, key),
                           .text = profile_string(profile, text) };
    return profile_label_set_with(profile, set, label);
}

// Each letter is a frame, outermost first: managed (J, K), runtime (R), wrapper (W), allocator
// (A), synthetic (S) or native (any other).
static void add_stack(struct profile *profile, const char *letters, uint32_t set, int64_t value)
{
    uint32_t stack = 0;
    for (; *letters; letters++) {
        const char *kinds = "nJRWSA", *kind = strchr(kinds, *letters == 'K' ? 'J' : *letters);
        char name[] = { *letters, 0 };
        enum origin origin = kind ? (enum origin)(kind - kinds) : ORIGIN_NATIVE;
        stack = profile_stack(profile, stack, profile_named_location(profile, name, origin));
    }
    profile_add_timed(profile, profile_sample(profile, stack, set), 0, value, 0, value);
}

static void assert_view(const char *stack, const char *key, const char *value, const char *expected)
{
    VALID_PROFILE struct profile *profile = new_profile();
    add_stack(profile, stack, 0, 5);
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    struct error error;
    assert_true(!key || query_set(&query, key, value, &error));
    AUTO_SELECTION struct selection *selection = selection_create(profile, &query, &error);
    AUTO_TREE struct tree tree = tree_compute(selection, &(struct tree_options){ 0 });
    AUTO_VEC buffer shown = { 0 };
    for (size_t i = 1; i < tree.nodes.len; i++)
        buffer_add_text(&shown, selection->frames.items[tree.nodes.items[i].frame].name);
    assert_string_equal(buffer_text(&shown), expected);
    assert_int_equal(vec_last(&tree.nodes).flat, 5);
}

TEST(folding_keeps_managed_frames_libraries_and_every_value)
{
    assert_view("nRWJRnKWnn", NULL, NULL, "JKnn");
    assert_view("SnJRnS", NULL, NULL, "SJS");
    assert_view("nRWn", NULL, NULL, "nRWn");
    assert_view("nnAn", NULL, NULL, "nn");
    assert_view("nRWJRn", "native", NULL, "nRWJRn");
    assert_view("nJWnS", "no-native", NULL, "JS");
    assert_view("nRn", "no-native", NULL, "[native]");
    assert_view("nJRn", "focus", "R", "J");
    assert_view("nJRn", "hide", "R", "J");
    assert_view("nJRn", "show-from", "R", "Rn");
}

TEST(methods_of_one_name_stay_distinct)
{
    VALID_PROFILE struct profile *profile = new_profile();
    for (uint32_t i = 0; i < 4; i++) {
        struct function function = { .name = profile_string(profile, "f"),
                                     .start_line = i + 1,
                                     .origin = i < 2 ? ORIGIN_MANAGED : ORIGIN_NATIVE };
        struct line line = { .function = profile_function(profile, function) };
        uint32_t location = profile_location(profile, (struct location){ .line_count = 1 }, &line);
        profile_add_timed(profile, profile_sample(profile, profile_stack(profile, 0, location), 0),
                          0, 1, 0, 0);
    }
    struct error error;
    AUTO_SELECTION struct selection *selection =
        selection_create(profile, &(struct query)QUERY_DEFAULTS, &error);
    AUTO_VEC row_vec rows = rows_compute(selection, false);
    assert_int_equal(rows.len, 3);
    assert_int_equal(rows.items[0].flat, 2);
}

// Rank 2 computes three times as long, while the others wait for it.
static struct profile *uneven_job(void)
{
    struct profile *profile = new_profile();
    for (int rank = 0; rank < 4; rank++) {
        char name[] = { (char)('0' + rank), 0 };
        uint32_t set = with_label(profile, 0, LABEL_RANK, name);
        set = profile_label_set_with(
            profile, set,
            (struct label){ .key = profile_string(profile, LABEL_PID), .number = rank + 1 });
        vec_push(&profile->attached.processes,
                 (struct process_record){ .label_set = set, .end_ns = 40 * ms });
        add_stack(profile, "mw", with_label(profile, set, LABEL_CATEGORY, CATEGORY_USER),
                  (rank == 2 ? 30 : 10) * ms);
        if (rank != 2)
            add_stack(profile, "mb",
                      with_label(profile, set, LABEL_CATEGORY, CATEGORY_COMMUNICATION), 20 * ms);
    }
    return profile;
}

TEST(imbalance_names_the_straggler_and_its_function)
{
    VALID_PROFILE struct profile *profile = uneven_job();
    struct error error;
    AUTO_IMBALANCE struct imbalance *found =
        imbalance_create(profile, &(struct query)QUERY_DEFAULTS, &error);
    assert_int_equal(found->members.items[0].communication, 20 * ms);
    assert_int_equal(found->members.items[0].idle, 10 * ms);
    assert_int_equal(found->spreads.len, 1);
    struct spread worst = found->spreads.items[0];
    assert_string_equal(found->selection->frames.items[worst.frame].name, "w");
    assert_string_equal(found->members.items[worst.slowest].name, "2");
    assert_int_equal(worst.least, 10 * ms);
    assert_int_equal(worst.saving, 15 * ms);
    assert_int_equal(found->matrix.items[2], 30 * ms);
}

static uint32_t with_number(struct profile *profile, uint32_t set, const char *key, int64_t number)
{
    struct label label = { .key = profile_string(profile, key), .number = number };
    return profile_label_set_with(profile, set, label);
}

TEST(a_short_thread_is_idle_only_while_it_lives)
{
    VALID_PROFILE struct profile *profile = new_profile();
    uint32_t process = with_number(profile, 0, LABEL_PID, 1);
    vec_push(&profile->attached.processes,
             (struct process_record){ .label_set = process, .end_ns = 100 * ms });
    for (int tid = 1; tid <= 2; tid++) {
        uint32_t set = with_label(profile, process, LABEL_THREAD, tid == 1 ? "main" : "short");
        uint32_t sample = profile_sample(profile, 0, with_number(profile, set, LABEL_TID, tid));
        profile_add_timed(profile, sample, 0, 4 * ms, 20 * ms, 4 * ms);
        profile_add_timed(profile, sample, 0, 4 * ms, 26 * ms, 4 * ms);
    }
    struct error error;
    AUTO_IMBALANCE struct imbalance *found =
        imbalance_create(profile, &(struct query)QUERY_DEFAULTS, &error);
    assert_int_equal(found->members.items[0].idle, 92 * ms);
    assert_int_equal(found->members.items[1].idle, 2 * ms);
}

TEST(functions_without_source_differ_by_binary_in_a_recording)
{
    for (int recorded = 0; recorded < 2; recorded++) {
        VALID_PROFILE struct profile *profile = new_profile();
        if (recorded)
            profile_set_fact(profile, FACT_ENGINE, "perf");
        struct function start = { .name = profile_string(profile, "_start") };
        struct line line = { .function = profile_function(profile, start) };
        for (uint32_t i = 0; i < 4; i++) {
            struct mapping mapping = { .file = profile_string(profile, i % 2 ? "app" : "ld.so") };
            struct location place = { i, profile_mapping(profile, mapping), .line_count = 1 };
            uint32_t stack = profile_stack(profile, 0, profile_location(profile, place, &line));
            profile_add_timed(profile, profile_sample(profile, stack, 0), 0, 1, 0, 0);
        }
        for (int by_file = 0; by_file < 2; by_file++) {
            struct query query = QUERY_DEFAULTS;
            query.granularity = by_file ? GRANULARITY_FILES : GRANULARITY_FUNCTIONS;
            struct error error;
            AUTO_SELECTION struct selection *selection = selection_create(profile, &query, &error);
            AUTO_VEC row_vec rows = rows_compute(selection, false);
            assert_int_equal(rows.len, recorded || by_file ? 2 : 1);
        }
    }
}

// Folding moves `J` up to the root, between samples that still need the start-up frames.
TEST(start_up_frames_keep_their_own_samples_around_folded_ones)
{
    VALID_PROFILE struct profile *profile = new_profile();
    const char *const stacks[] = { "abc", "abJ", "abd", "abJK", "ab", "aK", "ae", "a" };
    for (size_t i = 0; i < ARRAY_LEN(stacks); i++)
        add_stack(profile, stacks[i], 0, 1 << i);
    struct error error;
    AUTO_SELECTION struct selection *selection =
        selection_create(profile, &(struct query)QUERY_DEFAULTS, &error);
    AUTO_TREE struct tree tree = tree_compute(selection, &(struct tree_options){ 0 });
    AUTO_VEC buffer shown = { 0 };
    for (const struct tree_node *node = tree.nodes.items + 1; node <= &vec_last(&tree.nodes);
         node++)
        buffer_printf(&shown, "%u%s%d ", node->depth, selection->frames.items[node->frame].name,
                      (int)node->cum);
    assert_string_equal(buffer_text(&shown), "1a213 2e64 2b21 3d4 3c1 1K32 1J10 2K8 ");
}

// `top` is compared with pprof elsewhere, so this carries that over to the views of the tree.
TEST(the_tree_gives_the_totals_that_are_counted_without_it)
{
    static const char *const filters[][2] = {
        { "focus", "" },   { "focus", "R" },     { "hide", "a|J" },      { "show", "b" },
        { "ignore", "A" }, { "show-from", "K" }, { "drop-frames", "b" }, { "no-native", "" },
        { "native", "" },  { "by", LABEL_RANK }, { "leaf", LABEL_RANK },
    };
    VALID_PROFILE struct profile *profile = new_profile();
    uint64_t seed = 1;
    // Enough distinct samples for them to be counted on two threads.
    for (int i = 0; i < 30000; i++) {
        char stack[8] = { 0 };
        for (size_t depth = random_below(&seed, sizeof stack); depth--;)
            stack[depth] = "aabbJKRWSA"[random_below(&seed, 10)];
        add_stack(profile, stack, with_label(profile, 0, LABEL_RANK, i % 3 ? "0" : "1"), i + 1);
    }
    for (size_t i = 0; i < 2 * ARRAY_LEN(filters); i++) {
        AUTO_QUERY struct query query = QUERY_DEFAULTS;
        struct error error;
        const char *const *filter = filters[i % ARRAY_LEN(filters)];
        assert_true(query_set(&query, filter[0], filter[1], &error));
        if (i == ARRAY_LEN(filters))
            profile_prepare_for_queries(profile);
        AUTO_SELECTION struct selection *whole = selection_create(profile, &query, &error);
        AUTO_SELECTION struct selection *bare =
            selection_create_without_tree(profile, &query, &error);
        AUTO_VEC row_vec rows = rows_compute(whole, true);
        AUTO_VEC row_vec expected = rows_compute(bare, true);
        assert_true(rows.len && rows.len == expected.len);
        assert_int_equal(selection_cutoff(whole, 0.5), selection_cutoff(bare, 0.5));
        for (size_t row = 0; row < rows.len; row++)
            assert_memory_equal(&rows.items[row], &expected.items[row],
                                offsetof(struct row, inlined) + 1);
        for (size_t limit = 0; limit <= rows.len + 1; limit++) {
            AUTO_VEC row_vec first = rows_unsorted(bare);
            rows_sort_first(&first, bare, true, limit);
            assert_int_equal(first.len, MIN(limit, rows.len));
            for (size_t row = 0; row < first.len; row++)
                assert_int_equal(first.items[row].frame, rows.items[row].frame);
        }
    }
}

// Label frames make more nodes than there are stacks, and so more than the table has room for.
TEST(a_tree_that_outgrows_its_table_is_whole)
{
    enum {
        RANKS = 20000
    };
    VALID_PROFILE struct profile *profile = new_profile();
    for (int i = 0; i < RANKS; i++) {
        AUTO_FREE char *rank = xasprintf("%d", i);
        add_stack(profile, i % 4 ? "ab" : "ac", with_label(profile, 0, LABEL_RANK, rank), 1);
    }
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    struct error error;
    assert_true(query_set(&query, "leaf", LABEL_RANK, &error));
    AUTO_SELECTION struct selection *selection = selection_create(profile, &query, &error);
    AUTO_TREE struct tree tree = tree_compute(selection, &(struct tree_options){ 0 });
    assert_int_equal(tree.nodes.len, 4 + RANKS);
    assert_int_equal(tree.nodes.items[1].cum, RANKS);
    assert_int_equal(tree.nodes.items[2].cum, RANKS / 4 * 3);
    vec_for_each (node, &tree.nodes)
        assert_int_equal(node->flat, node->depth == 3);
}

TEST(a_query_is_right_on_the_tables_of_the_last_one)
{
    VALID_PROFILE struct profile *profile = new_profile();
    add_stack(profile, "ab", 0, 1);
    add_stack(profile, "ac", 0, 2);
    // Stacks without samples, so that the tables are large enough to be kept.
    for (uint32_t stack = 3; stack < 1000000;)
        vec_push(&profile->stacks, (struct stack){ stack++, 1 });
    const struct path_node *first = NULL;
    for (int round = 0; round < 2; round++) {
        AUTO_QUERY struct query query = QUERY_DEFAULTS;
        struct error error;
        assert_true(query_set(&query, "focus", round ? "c" : "a", &error));
        AUTO_SELECTION struct selection *selection = selection_create(profile, &query, &error);
        first = round ? first : selection->nodes.items;
        assert_ptr_equal(selection->nodes.items, first);
        assert_int_equal(node_cum(selection, 0), round ? 2 : 3);
        assert_int_equal(node_cum(selection, 2), round ? 2 : 1);
    }
}

TEST(idle_is_hidden_and_the_rest_splits_by_category_and_time)
{
    VALID_PROFILE struct profile *profile = uneven_job();
    add_stack(profile, "i", with_label(profile, 0, LABEL_CATEGORY, CATEGORY_IDLE), 7 * ms);
    struct error error;
    AUTO_SELECTION struct selection *selection =
        selection_create(profile, &(struct query)QUERY_DEFAULTS, &error);
    assert_int_equal(selection->total, 120 * ms);
    assert_int_equal(selection->hidden_idle, 7 * ms);
    for (int inverted = 0; inverted < 2; inverted++) {
        AUTO_TREE struct tree tree = tree_compute(
            selection, &(struct tree_options){ .inverted = inverted, .min_fraction = 0.6 });
        assert_int_equal(tree.nodes.len, inverted ? 1 : 2);
        assert_int_equal(tree_parts(&tree, tree.nodes.len - 1)[1], 60 * ms);
    }
    AUTO_TRACKS struct tracks tracks = tracks_compute(selection, LABEL_RANK, 0, INT64_MAX, 3);
    assert_int_equal(tracks.tracks.len, 4);
    assert_int_equal(tracks.tracks.items[2].values[2 * tracks.category_count], 10 * ms);
    assert_int_equal(tracks.tracks.items[0].values[2 * tracks.category_count], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folding_keeps_managed_frames_libraries_and_every_value),
        cmocka_unit_test(methods_of_one_name_stay_distinct),
        cmocka_unit_test(imbalance_names_the_straggler_and_its_function),
        cmocka_unit_test(a_short_thread_is_idle_only_while_it_lives),
        cmocka_unit_test(functions_without_source_differ_by_binary_in_a_recording),
        cmocka_unit_test(start_up_frames_keep_their_own_samples_around_folded_ones),
        cmocka_unit_test(the_tree_gives_the_totals_that_are_counted_without_it),
        cmocka_unit_test(a_tree_that_outgrows_its_table_is_whole),
        cmocka_unit_test(a_query_is_right_on_the_tables_of_the_last_one),
        cmocka_unit_test(idle_is_hidden_and_the_rest_splits_by_category_and_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
