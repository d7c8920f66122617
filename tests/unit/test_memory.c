// What is live, what grows, and the parts of resident memory.
#include "unit.h"

#include "capture/linux/areas.h"
#include "features/memory/split.h"
#include "query/growth.h"
#include "query/keepers.h"

#include <math.h>

enum {
    PID = 1,
    MB = 1 << 20
};

struct books {
    struct profile *profile;
    struct heap_ledger *ledger;
    uint64_t last_id;
};

static struct books open_books(void)
{
    struct profile *profile = profile_create();
    return (struct books){ profile, heap_ledger_create(profile), 0 };
}

static void close_books(struct books *books)
{
    heap_ledger_destroy(books->ledger);
    profile_destroy(books->profile);
}

static uint64_t new_object(struct books *books, const char *function)
{
    uint32_t location = profile_named_location(books->profile, function, ORIGIN_MANAGED);
    struct heap_entry entry = { .pid = PID,
                                .id = ++books->last_id,
                                .stack = profile_stack(books->profile, 0, location),
                                .amount = { 1, 100 },
                                .is_held = true,
                                .awaits_type = true,
                                .is_collected = true };
    heap_ledger_allocate(books->ledger, &entry, 0);
    heap_ledger_set_type(books->ledger, PID, entry.id, "T", 0);
    return entry.id;
}

// "NAME PEAK END" for each keeper.
static void expect_keepers(struct books *books, enum keeper_kind kind, const char *expected)
{
    heap_ledger_settle(books->ledger);
    struct query query = QUERY_DEFAULTS;
    struct error error;
    AUTO_KEEPERS struct keepers keepers = { 0 };
    assert_true(keepers_compute(&keepers, books->profile, &query, &error));
    AUTO_VEC buffer text = { 0 };
    vec_for_each (keeper, &keepers.of_kind[kind])
        buffer_printf(&text, "%s %d %d\n", keeper->name, (int)keeper->at_peak, (int)keeper->at_end);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(only_what_a_collection_keeps_is_in_use)
{
    CLEANUP(close_books) struct books books = open_books();
    for (int i = 0; i < 50; i++)
        new_object(&books, "scratch");
    for (int i = 0; i < 3; i++)
        new_object(&books, "keep");
    expect_keepers(&books, KEEPER_LINE, "keep 0 100\nscratch 100 0\n");
    for (uint64_t id = 1; id <= 50; id++)
        heap_ledger_free(books.ledger, PID, id, 0);
    heap_ledger_end_collection(books.ledger, PID, books.last_id, 0);
    expect_keepers(&books, KEEPER_LINE, "keep 300 300\n");
}

TEST(a_holder_covers_the_peak_and_a_dropped_object_is_no_leak)
{
    CLEANUP(close_books) struct books books = open_books();
    uint64_t held = new_object(&books, "keep"), dropped = new_object(&books, "keep");
    heap_ledger_end_collection(books.ledger, PID, books.last_id, 0);
    heap_ledger_set_holder(books.ledger, PID, held, "main task", 0);
    heap_ledger_set_holder(books.ledger, PID, held, "Main.A", 0);
    heap_ledger_drop(books.ledger, PID, dropped, 0);
    expect_keepers(&books, KEEPER_HOLDER, "Main.A 100 100\n[unknown] 100 0\n");
}

TEST(a_killed_process_has_the_rest_inferred_and_counted)
{
    CLEANUP(close_books) struct books books = open_books();
    for (int i = 0; i < 5; i++) {
        heap_ledger_set_holder(books.ledger, PID, new_object(&books, "keep"), "Main.A", 0);
        heap_ledger_free(books.ledger, PID, new_object(&books, "scratch"), 0);
    }
    for (int i = 0; i < 2; i++) {
        new_object(&books, "keep");
        new_object(&books, "scratch");
    }
    heap_ledger_end_process(books.ledger, PID, 0);
    heap_ledger_settle(books.ledger);
    assert_int_equal(profile_metric_total(books.profile, METRIC_INUSE_SPACE), 700);
    assert_int_equal(profile_tally(books.profile, TALLY_LIVE_ESTIMATED), 200);
    assert_int_equal(profile_tally(books.profile, TALLY_HOLDER_ESTIMATED), 200);
    assert_int_equal(profile_tally(books.profile, TALLY_HOLDER_UNKNOWN), 0);
}

// With up to 10 of noise on each level.
static double growth_of(double (*level)(int step), uint64_t *seed)
{
    double changes[GROWTH_STEPS], before = 0;
    for (int step = 0; step < GROWTH_STEPS; step++) {
        double now = level(step) + random_below(seed, 11);
        changes[step] = now - before;
        before = now;
    }
    return growth_per_step(changes, 50);
}

#define LEVEL(name, formula)     \
    static double name(int step) \
    {                            \
        return (formula);        \
    }
LEVEL(ramp, 10 * step)
LEVEL(ramp_after_fill, 300 + 10 * MAX(step - 30, 0))
LEVEL(ramp_then_release, step < 60 ? 10 * step : 0)
LEVEL(late_fill, step < 45 ? 0 : 600)
LEVEL(early_ramp, 30 * MIN(step, 20))
LEVEL(sawtooth, 40 * (step % 16) + step)
LEVEL(plateau, step ? 600 : 0)

TEST(only_a_steady_rise_is_growth)
{
    for (uint64_t seed = 1, run = 0; run < 200; run++) {
        assert_true(fabs(growth_of(ramp, &seed) - 10) < 1);
        assert_true(fabs(growth_of(ramp_after_fill, &seed) - 10) < 1);
        assert_true(fabs(growth_of(ramp_then_release, &seed) - 10) < 1);
        assert_true(growth_of(late_fill, &seed) == 0);
        assert_true(growth_of(early_ramp, &seed) == 0);
        assert_true(growth_of(sawtooth, &seed) == 0);
        assert_true(growth_of(plateau, &seed) == 0);
    }
}

#define MAPPING(head, kib, flags) \
    head "\nRss: " #kib " kB\nPss: 4 kB\nPss_Dirty: 1 kB\nVmFlags: " flags "\n"

TEST(mappings_get_their_kinds)
{
    char text[] = MAPPING("1000-3000 r-xp 00000000 08:01 7 /bin/a b", 8, "rd ex")
        MAPPING("a000-c000 rw-p 00000000 00:00 0 [heap]", 8, "rd wr")
            MAPPING("10000-11000 ---p 00000000 00:00 0", 0, "mr")
                MAPPING("11000-20000 rw-p 00000000 00:00 0", 12, "rd wr")
                    MAPPING("20000-30000 rw-p 00000000 00:00 0", 16, "rd wr nr")
                        MAPPING("30000-40000 r-xp 00000000 00:00 0", 20, "rd ex")
                            MAPPING("40000-50000 rw-s 00000000 00:01 9 /dev/zero (deleted)", 24,
                                    "rd wr sh");
    const enum area_kind kinds[] = { AREA_FILE,       AREA_BREAK, AREA_STACK,
                                     AREA_UNRESERVED, AREA_CODE,  AREA_ANONYMOUS };
    AUTO_VEC memory_area_vec areas = { 0 };
    linux_parse_areas(text, &areas);
    assert_int_equal(areas.len, ARRAY_LEN(kinds));
    for (size_t i = 0; i < areas.len; i++) {
        assert_int_equal(areas.items[i].kind, kinds[i]);
        assert_int_equal(areas.items[i].proportional, 4096);
    }
    assert_int_equal(vec_last(&areas).resident, 24 * 1024);
}

TEST(a_mapping_that_grows_while_it_is_listed_counts_once)
{
    char text[] = "10000-20000 rw-p 00000000 00:00 0\nRss: 64 kB\nPss: 64 kB\nVmFlags: rd\n"
                  "10000-30000 rw-p 00000000 00:00 0\nRss: 128 kB\nPss: 128 kB\nVmFlags: rd\n"
                  "20000-40000 r--p 00000000 00:00 0\nRss: 100 kB\nPss: 100 kB\nVmFlags: rd\n";
    AUTO_VEC memory_area_vec areas = { 0 };
    linux_parse_areas(text, &areas);
    assert_int_equal(areas.len, 2);
    assert_int_equal(areas.items[0].limit, 0x20000);
    assert_int_equal(areas.items[0].resident + areas.items[1].resident, 164 * 1024);
}

TEST(the_parts_add_up_whatever_the_samples_say)
{
    for (uint64_t seed = 1, run = 0; run < 100; run++) {
        CLEANUP(close_books) struct books books = open_books();
        struct territory territory = { 0 };
        struct memory_area areas[8];
        for (size_t i = 0; i < ARRAY_LEN(areas); i++) {
            int64_t resident = 1 + random_below(&seed, 4 * MB);
            areas[i] = (struct memory_area){ i * 8 * MB, (i * 8 + 4) * MB, resident, resident / 3,
                                             random_below(&seed, AREA_AGENT + 1) };
        }
        for (uint64_t id = 1; id < 60; id++) {
            struct heap_entry entry = { .pid = PID,
                                        .id = id,
                                        .amount = { 1, random_below(&seed, 2 * MB) },
                                        .is_held = true,
                                        .is_collected = id % 2,
                                        .is_pooled = id % 4 == 1,
                                        .address = random_below(&seed, 64 * MB) };
            heap_ledger_allocate(books.ledger, &entry, 0);
            territory_add(&territory, &entry);
        }
        struct split_request request = { .areas = areas,
                                         .area_count = ARRAY_LEN(areas),
                                         .ledger = books.ledger,
                                         .pid = PID,
                                         .territory = &territory,
                                         .is_covered = true };
        struct split whole, shared;
        split_memory(&request, &whole, &shared);
        assert_int_equal(memory_explained(whole.parts), whole.resident);
        assert_int_equal(memory_explained(shared.parts), shared.resident);
        for (int part = 0; part < MEMORY_PART_COUNT; part++)
            assert_true(whole.parts[part] >= 0 && shared.parts[part] >= 0);
        u64_map_deinit(&territory.addresses);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_a_collection_keeps_is_in_use),
        cmocka_unit_test(a_holder_covers_the_peak_and_a_dropped_object_is_no_leak),
        cmocka_unit_test(a_killed_process_has_the_rest_inferred_and_counted),
        cmocka_unit_test(only_a_steady_rise_is_growth),
        cmocka_unit_test(mappings_get_their_kinds),
        cmocka_unit_test(a_mapping_that_grows_while_it_is_listed_counts_once),
        cmocka_unit_test(the_parts_add_up_whatever_the_samples_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
