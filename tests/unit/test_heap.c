#include "unit.h"

#include "features/heap/ledger.h"
#include "protocol/heap.h"

#include <math.h>

enum {
    SITES = 6,
    PROCESSES = 3,
    BLOCKS = 40
};

// The same books, kept the slow way.
struct model {
    struct model_block {
        int64_t bytes;
        uint32_t site;
    } blocks[PROCESSES][BLOCKS];
    int64_t allocated[SITES], left[SITES], at_peak[SITES], peak;
};

static int64_t model_live(const struct model *model, int64_t *by_site)
{
    int64_t total = 0;
    memset(by_site, 0, SITES * sizeof *by_site);
    for (int pid = 0; pid < PROCESSES; pid++) {
        for (int id = 0; id < BLOCKS; id++) {
            by_site[model->blocks[pid][id].site] += model->blocks[pid][id].bytes;
            total += model->blocks[pid][id].bytes;
        }
    }
    return total;
}

static void step(struct model *model, struct heap_ledger *ledger, const uint32_t *stacks,
                 uint64_t *seed, int64_t time_ns)
{
    uint32_t pid = random_below(seed, PROCESSES), id = random_below(seed, BLOCKS);
    struct model_block *block = &model->blocks[pid][id];
    if (random_below(seed, 200) == 0) {
        for (block = model->blocks[pid]; block < model->blocks[pid] + BLOCKS; block++)
            model->left[block->site] += block->bytes;
        memset(model->blocks[pid], 0, sizeof model->blocks[pid]);
        heap_ledger_end_process(ledger, pid, time_ns);
    } else if (block->bytes) {
        block->bytes = 0;
        heap_ledger_free(ledger, pid, id, time_ns);
    } else {
        *block = (struct model_block){ 1 + random_below(seed, 1000), random_below(seed, SITES) };
        model->allocated[block->site] += block->bytes;
        bool typed = random_below(seed, 2);
        struct heap_entry entry = { .pid = pid,
                                    .id = id,
                                    .time_ns = time_ns,
                                    .stack = stacks[block->site],
                                    .amount = { 1, block->bytes },
                                    .is_held = true,
                                    .awaits_type = typed };
        heap_ledger_allocate(ledger, &entry, 0);
        heap_ledger_set_type(ledger, pid, id, "T", 0);
    }
    int64_t by_site[SITES], total = model_live(model, by_site);
    if (total > model->peak)
        memcpy(model->at_peak, by_site, sizeof by_site);
    model->peak = MAX(model->peak, total);
}

static int64_t total_at(const struct profile *profile, uint32_t stack, const char *metric)
{
    int64_t total = 0;
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        int64_t value = profile_values(profile, i)[profile_find_metric(profile, metric)];
        assert_true(value >= 0);
        total += profile->samples.items[i].stack == stack ? value : 0;
    }
    return total;
}

TEST(the_ledger_agrees_with_a_slow_model)
{
    for (uint64_t seed = 1, run = 0; run < 20; run++) {
        AUTO_PROFILE struct profile *profile = profile_create();
        struct heap_ledger *ledger = heap_ledger_create(profile);
        uint32_t stacks[SITES];
        for (int i = 0; i < SITES; i++)
            stacks[i] = profile_stack(
                profile, 0, profile_named_location(profile, (char[]){ 'a' + i, 0 }, ORIGIN_NATIVE));
        struct model model = { 0 };
        for (int i = 1; i <= 1000; i++) {
            step(&model, ledger, stacks, &seed, i);
            if (i % 100)
                continue;
            heap_ledger_settle(ledger);
            int64_t live[SITES];
            model_live(&model, live);
            for (int s = 0; s < SITES; s++) {
                assert_int_equal(total_at(profile, stacks[s], METRIC_ALLOC_SPACE),
                                 model.allocated[s]);
                assert_int_equal(total_at(profile, stacks[s], METRIC_INUSE_SPACE),
                                 live[s] + model.left[s]);
                assert_int_equal(total_at(profile, stacks[s], METRIC_PEAK_SPACE), model.at_peak[s]);
            }
        }
        heap_ledger_destroy(ledger);
    }
}

TEST(a_days_curve_stays_small_and_keeps_its_spike)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct heap_ledger *ledger = heap_ledger_create(profile);
    int64_t time_ns = 0;
    for (int i = 0; i < 86400; i++, time_ns += 1000000000) {
        struct heap_entry entry = { .pid = 1, .id = i, .time_ns = time_ns, .is_held = true };
        entry.amount = (struct heap_amount){ 1, i == 80000 ? 999 : 5 };
        heap_ledger_allocate(ledger, &entry, 0);
        heap_ledger_free(ledger, 1, i, time_ns + 1);
    }
    heap_ledger_end_process(ledger, 1, time_ns);
    double highest = 0;
    vec_for_each (point, &profile->attached.counters)
        highest = fmax(highest, point->value);
    assert_int_equal(highest, 999);
    assert_in_range(profile->attached.counters.len, 200, 4000);
    heap_ledger_destroy(ledger);
}

TEST(a_sample_stands_for_the_inverse_of_its_chance)
{
    assert_int_equal(heap_unbias(0, 0, 1).objects, 1);
    assert_int_equal(heap_unbias(100, 100, 1).bytes, 100);
    assert_int_equal(heap_unbias(32, 32, 524288).bytes, 524304);
    assert_int_equal(heap_unbias(1000, 1000, 1000).bytes, 1582);
    assert_int_equal(heap_unbias(100000000, 100000000, 524288).bytes, 100000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_agrees_with_a_slow_model),
        cmocka_unit_test(a_days_curve_stays_small_and_keeps_its_spike),
        cmocka_unit_test(a_sample_stands_for_the_inverse_of_its_chance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
