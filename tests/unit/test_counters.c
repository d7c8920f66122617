// The events of --event on machines that are stood in for, and their records in a made-up ring.
#include "base/text.h"
#include "capture/perf/counter_choice.h"
#include "capture/perf/counter_ring.h"
#include "capture/perf/own_counters.h"
#include "capture/perf/period.h"
#include "capture/queue.h"
#include "os/path.h"
#include "unit.h"

#include <errno.h>
#include <stdio.h>

// Its PMUs open an event as the kernel's drivers do.
static struct made_machine {
    struct made_pmu {
        const char *name, *cpus;
        uint32_t type;
        int first_cpu, most_precision, cycles_precision;
        bool lacks_stalls;
    } pmus[2];
    bool takes_pmu_in_config, shows_kernel;
    const char *model; // if it has one, every event opens as precise
} machine;

static const struct made_machine virtual = { 0 };
static const struct made_machine intel = { .pmus = {
                                               { "cpu", NULL, PERF_TYPE_RAW, 0, 3, 2, true } } };
static const struct made_machine hybrid = {
    .pmus = { { "cpu_core", "0-3\n", PERF_TYPE_RAW, 0, 3, 3, false },
              { "cpu_atom", "4-5,7\n", 10, 4, 3, 1, true } },
    .takes_pmu_in_config = true,
    .shows_kernel = true
};
static const struct made_machine big_little = {
    .pmus = { { "armv8_cortex_a55", "0-3\n", 8, 0, 0, 0, false },
              { "armv8_cortex_a76", "4-7\n", 9, 4, 0, 0, false } }
};

static int try_event(const struct perf_event_attr *attributes, int cpu)
{
    if (!attributes->exclude_kernel && !machine.shows_kernel)
        return EACCES;
    if (attributes->type == PERF_TYPE_SOFTWARE)
        return 0;
    const struct made_pmu *pmu =
        &machine.pmus[machine.pmus[1].name && cpu >= machine.pmus[1].first_cpu];
    bool is_generic =
        attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE;
    uint64_t named = is_generic ? attributes->config >> 32 : attributes->type;
    uint32_t event =
        attributes->type == PERF_TYPE_HARDWARE ? (uint32_t)attributes->config : UINT32_MAX;
    if (!pmu->name || (named && named != pmu->type) ||
        (is_generic && (named != 0) != machine.takes_pmu_in_config) ||
        (pmu->lacks_stalls && event == PERF_COUNT_HW_STALLED_CYCLES_BACKEND))
        return ENOENT;
    if (machine.model)
        return 0;
    int most = event == PERF_COUNT_HW_CPU_CYCLES ? pmu->cycles_precision : 0;
    return (int)attributes->precise_ip > most ? EOPNOTSUPP : 0;
}

static void write_file(const char *folder, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);
static void write_file(const char *folder, const char *name, const char *format, ...)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

// Returns the error, or "".
static const char *choose(struct counter_choice *choice, struct made_machine made, const char *list,
                          int64_t rate_hz)
{
    static struct error error;
    machine = made;
    AUTO_FREE char *root = path_make_temporary_folder("auger-pmus");
    for (const struct made_pmu *pmu = made.pmus; pmu < made.pmus + 2 && pmu->name; pmu++) {
        AUTO_FREE char *folder = xasprintf("%s/%s", root, pmu->name),
                       *caps = xasprintf("%s/caps", folder);
        assert_true(path_make_folder(folder) && path_make_folder(caps));
        write_file(folder, "type", "%u\n", pmu->type);
        if (pmu->cpus)
            write_file(folder, "cpus", "%s", pmu->cpus);
        if (pmu->most_precision)
            write_file(caps, "max_precise", "%d\n", pmu->most_precision);
        if (made.model)
            write_file(caps, "pmu_name", "%s\n", made.model);
    }
    CLEANUP(string_vec_free) string_vec names = { 0 };
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        vec_push(&names, xstrdup(name));
    bool is_made = counter_choice_make(choice, &(struct counter_system){ root, try_event }, &names,
                                       rate_hz, &error);
    path_remove_tree(root);
    return is_made ? "" : error.message;
}

#define CHOICE(name, ...)                                      \
    CLEANUP(counter_choice_deinit) struct counter_choice name; \
    assert_string_equal(choose(&(name), __VA_ARGS__), "")

static void expect_refusal(struct made_machine made, const char *list, const char *part)
{
    CLEANUP(counter_choice_deinit) struct counter_choice choice;
    const char *message = choose(&choice, made, list, 1000);
    if (!strstr(message, part))
        fail_msg("'%s' lacks '%s'", message, part);
}

TEST(generic_names_have_the_kernels_numbers_and_the_least_skid_that_opens)
{
    CHOICE(choice, intel, "cpu-cycles,llc-load-misses,dTLB-stores,faults:period=7", 500);
    const struct counter *items = choice.counters.items;
    assert_string_equal(items[0].name, "cycles");
    assert_string_equal(items[1].name, "LLC-load-misses");
    assert_int_equal(items[0].period, 6000000);
    assert_int_equal(items[3].period, 7);
    assert_int_equal(items[0].precision, 2);
    assert_int_equal(items[1].precision, 0);
    assert_int_equal(counter_choice_on(&choice, 1, 5)->code.config, 0x10002);
    assert_int_equal(counter_choice_on(&choice, 2, -1)->code.config, 0x103);

    struct perf_event_attr ticks = perf_sampling_attributes(1000000, 8192, false);
    struct perf_event_attr faults = counter_attributes(&ticks, counter_choice_on(&choice, 3, 0), 7);
    assert_true(faults.exclude_kernel && !faults.freq && faults.sample_type == ticks.sample_type);
    struct perf_event_attr cycles = counter_attributes(&ticks, counter_choice_on(&choice, 0, 0), 7);
    assert_int_equal(cycles.precise_ip, 2);
    assert_true(cycles.exclude_guest);
    assert_int_equal(cycles.sample_type, ticks.sample_type | PERF_SAMPLE_CALLCHAIN);
}

static void expect_precisions(const char *model, const char *list, const char *expected)
{
    struct made_machine made = intel;
    made.model = model;
    CHOICE(choice, made, list, 1000);
    AUTO_VEC buffer found = { 0 };
    for (size_t i = 0; i < choice.counters.count; i++)
        buffer_printf(&found, "%d", counter_choice_on(&choice, i, 0)->precision);
    assert_string_equal(buffer_text(&found), expected);
}

TEST(no_precision_is_asked_for_that_would_cost_counts)
{
    expect_precisions("skylake", "cycles", "3");
    expect_precisions("skylake", "r20d1", "3");
    expect_precisions("skylake", "cache-misses,LLC-loads,r412e,rc5", "0000");
    expect_precisions("icelake", "cache-misses", "3");
    expect_precisions("sapphire_rapids", "faults:period=9,cycles", "03");
    expect_precisions("sapphire_rapids", "cycles,instructions,cache-misses", "222");
}

TEST(each_kind_of_intel_core_gets_its_own_event)
{
    CHOICE(choice, hybrid, "cycles,stalled-cycles-backend,r1c2,cs", 1000);
    for (int cpu = 0; cpu < 8; cpu += 1 + (cpu == 5)) {
        uint32_t type = cpu < 4 ? PERF_TYPE_RAW : 10;
        const struct chosen_code *cycles = counter_choice_on(&choice, 0, cpu);
        assert_int_equal(cycles->code.config, (uint64_t)type << 32 | PERF_COUNT_HW_CPU_CYCLES);
        assert_int_equal(cycles->precision, cpu < 4 ? 2 : 1);
        assert_false(cycles->code.exclude_kernel);
        assert_int_equal(counter_choice_on(&choice, 1, cpu) != NULL, cpu < 4);
        assert_int_equal(counter_choice_on(&choice, 2, cpu)->code.type, type);
        assert_int_equal(counter_choice_on(&choice, 2, cpu)->code.config, 0x1c2);
        assert_int_equal(counter_choice_on(&choice, 3, cpu)->code.config,
                         PERF_COUNT_SW_CONTEXT_SWITCHES);
    }
    assert_null(choice.counters.items[0].lacked_by);
    assert_string_equal(choice.counters.items[1].lacked_by, "cpu_atom");
}

TEST(big_and_little_cores_are_counted_by_old_and_new_kernels)
{
    for (int is_new = 0; is_new < 2; is_new++) {
        struct made_machine made = big_little;
        made.takes_pmu_in_config = is_new;
        struct counter_choice choice;
        assert_string_equal(choose(&choice, made, "instructions", 1000), "");
        assert_int_equal(counter_choice_on(&choice, 0, 3)->code.config >> 32, 8 * is_new);
        assert_int_equal(counter_choice_on(&choice, 0, 4)->code.config >> 32, 9 * is_new);
        struct counters *counters = perf_counters_create(&choice);
        assert_true(perf_counters_need_cpu_rings(counters));
        counters_destroy(counters);
    }
}

TEST(a_refusal_has_the_cause_and_what_the_machine_counts)
{
    expect_refusal(virtual, "cycles",
                   "no hardware counters, like most virtual ones. --event takes page-faults,");
    expect_refusal(intel, "stalled-cycles-backend",
                   "no such counter for you. --event takes cycles, instructions,");
    expect_refusal(intel, "nonsense", "stalled-cycles-frontend, ref-cycles");
    expect_refusal(intel, "nonsense", "task-clock, and those of 'auger doctor --events'");
    expect_refusal(intel, "context-switches", "perf_event_paranoid at 1 or less");
    expect_refusal(intel, "cycles:pp", "take only :period=N");
    expect_refusal(intel, "cycles:period=10", "at least 200");
    expect_refusal(intel, "cycles:period=1e3", "not '1e3'");
    expect_refusal(intel, "cycles,CPU-cycles", "names 'cycles' twice");
    expect_refusal(intel, "r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re,rf,r10,r11", "at most 16");
}

// libpfm4 is the real one, told which CPU this is. The numbers are those of the makers' manuals.
static const struct {
    const char *cpu, *event;
    uint64_t number;
} own =
#ifdef __x86_64__
    { "skl", "MEM_LOAD_RETIRED:L3_MISS", 0x20d1 };
#else
    { "arm_n1", "L1D_CACHE_REFILL", 0x03 };
#endif

TEST(a_cpus_own_events_come_from_libpfm4)
{
    CHOICE(choice, intel, own.event, 1000);
    const struct counter_code *code = &counter_choice_on(&choice, 0, 0)->code;
    assert_int_equal(code->type, PERF_TYPE_RAW);
    assert_int_equal(code->config & 0xffff, own.number);
    assert_true(code->exclude_kernel && !code->exclude_user);
    assert_int_equal(choice.counters.items[0].period, 100000);

    // Intel's little cores have other numbers, while Arm's first ones are common to all.
    CHOICE(mixed, own.number < 0xc0 ? big_little : hybrid, own.event, 1000);
    assert_non_null(counter_choice_on(&mixed, 0, 0));
    assert_int_equal(counter_choice_on(&mixed, 0, 4) != NULL, own.number < 0xc0);

    AUTO_FREE char *misspelt = xasprintf("%s:nonsense", own.event);
    expect_refusal(intel, misspelt, "libpfm4 says");
    CLEANUP(string_vec_free) string_vec names = { 0 };
    struct error error;
    assert_true(own_counters_list(&names, &error));
    bool is_listed = false;
    vec_for_each (name, &names)
        is_listed |= text_equal(*name, own.event);
    assert_true(is_listed);
}

TEST(periods_split_a_loop_of_any_round_length_fairly)
{
    static const int64_t periods[] = { 20000, 100000, 1000000, 3000000 };
    for (uint64_t seed = 0; seed < 40; seed++) {
        int64_t asked = periods[seed % ARRAY_LEN(periods)], period = perf_vary_count(asked, seed);
        assert_in_range(period, asked * 93 / 100, asked * 107 / 100);
        const int64_t loops[] = { 4, 64, 100, asked / 10, asked / 2, asked, 2 * asked, 10 * asked };
        for (size_t i = 0; i < ARRAY_LEN(loops); i++) {
            int first_part = 0;
            for (int64_t sample = 1; sample <= 1000; sample++)
                first_part += sample * period % loops[i] < loops[i] / 4 * 3;
            assert_in_range(first_part, 700, 800);
        }
    }
    assert_int_equal(perf_vary_count(1, 5), 1);
}

static void add_words(buffer *records, uint32_t type, const u64_vec *words)
{
    struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
                                        (uint16_t)(8 + 8 * words->len) };
    vec_append(records, (const uint8_t *)&header, sizeof header);
    vec_append(records, (const uint8_t *)words->items, 8 * words->len);
}

// Every register and both words of its stack hold `mark`.
static void add_sample(buffer *records, uint64_t id, uint64_t mark, uint64_t interrupted_pc)
{
    AUTO_VEC u64_vec words = { 0 };
    const uint64_t stamp[] = { UINT64_C(8) << 32 | 7, mark, id };
    const uint64_t chain[] = { 2, (uint64_t)PERF_CONTEXT_USER, interrupted_pc };
    const uint64_t stack[] = { 32, mark, mark, 0, 0, 16 };
    vec_append(&words, stamp, ARRAY_LEN(stamp));
    vec_append(&words, chain, interrupted_pc ? ARRAY_LEN(chain) : 0);
    vec_push(&words, PERF_SAMPLE_REGS_ABI_64);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        vec_push(&words, mark);
    vec_append(&words, stack, ARRAY_LEN(stack));
    add_words(records, PERF_RECORD_SAMPLE, &words);
}

// A line for each event: its counter or "tick", its mark, its amount and the interrupt's address.
static char *drain(const buffer *records, struct counter_ring *counted, uint32_t stride)
{
    enum {
        SIZE = 1 << 14,
        START = SIZE - 40 // the first record wraps around
    };
    static uint8_t data[SIZE];
    for (size_t i = 0; i < records->len; i++)
        data[(START + i) % SIZE] = records->items[i];
    struct perf_event_mmap_page page = { .data_tail = START, .data_head = START + records->len };
    struct event_queue *queue = event_queue_create();
    CLEANUP(tick_weights_deinit) struct tick_weights weights = { .stride = stride };
    perf_records_drain(&(struct perf_ring){ &page, data, SIZE }, 1000, 0,
                       &(struct duplicate_filter){ 0 }, &weights, counted, NULL, queue);
    event_queue_publish(queue, 1000);
    struct event_batch batch;
    assert_true(event_queue_next(queue, &batch));
    AUTO_VEC buffer text = { 0 };
    for (size_t i = 0; i < batch.count; i++) {
        const struct counter_event *sample = (const struct counter_event *)batch.events[i];
        if (batch.events[i]->kind != EVENT_COUNTER_SAMPLE) {
            buffer_add_text(&text, batch.events[i]->kind == EVENT_SAMPLE ? "tick\n" : "other\n");
            continue;
        }
        uint64_t mark = sample->snapshot.registers.value[REGISTER_SP];
        assert_int_equal(sample->event.tid, 8);
        assert_int_equal(sample->snapshot.stack_size, 16);
        assert_memory_equal(snapshot_stack(&sample->snapshot) + 8, &mark, 8);
        buffer_printf(&text, "%u %d %d %d\n", sample->counter, (int)mark, (int)sample->amount,
                      (int)sample->interrupted_pc);
    }
    event_queue_destroy(queue);
    return xstrdup(buffer_text(&text));
}

TEST(a_ring_holds_ticks_and_precise_and_plain_samples)
{
    struct counter_choice choice;
    assert_string_equal(choose(&choice, intel, "cycles,cache-misses", 1000), "");
    struct counters *counters = perf_counters_create(&choice);
    struct counter_ring *counted = counter_ring_create(counters, 0);
    counter_ring_expect(counted, 51, 0, 3001);
    counter_ring_expect(counted, 52, 1, 401);
    AUTO_VEC buffer records = { 0 };
    add_sample(&records, 51, 1, 77);
    add_sample(&records, 50, 2, 0);
    add_sample(&records, 52, 3, 0);
    add_words(&records, PERF_RECORD_THROTTLE,
              &(u64_vec){ (uint64_t[]){ 4, 52, 52, 7, 4, 52 }, 6, 6 });
    add_sample(&records, 52, 5, 0);
    AUTO_FREE char *all = drain(&records, counted, 1);
    assert_string_equal(all, "0 1 3001 77\ntick\n1 3 401 0\n1 5 401 0\n");
    // When the recorder falls behind, one sample stands for two.
    AUTO_FREE char *thinned = drain(&records, counted, 2);
    assert_string_equal(thinned, "1 5 802 0\n");
    struct counter_total totals[2];
    counters->read(counters, totals);
    assert_int_equal(totals[0].throttles, 0);
    assert_int_equal(totals[1].throttles, 2);
    counter_ring_destroy(counted);
    counters_destroy(counters);
}

int main(void)
{
    setenv("LIBPFM_FORCE_PMU", own.cpu, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generic_names_have_the_kernels_numbers_and_the_least_skid_that_opens),
        cmocka_unit_test(no_precision_is_asked_for_that_would_cost_counts),
        cmocka_unit_test(each_kind_of_intel_core_gets_its_own_event),
        cmocka_unit_test(big_and_little_cores_are_counted_by_old_and_new_kernels),
        cmocka_unit_test(a_refusal_has_the_cause_and_what_the_machine_counts),
        cmocka_unit_test(a_cpus_own_events_come_from_libpfm4),
        cmocka_unit_test(periods_split_a_loop_of_any_round_length_fairly),
        cmocka_unit_test(a_ring_holds_ticks_and_precise_and_plain_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
