// gperftools' CPU profile: machine words, then the memory map as text.
//
//     0 3 0 MICROSECONDS 0    COUNT DEPTH ADDRESS...    COUNT DEPTH ADDRESS...    0 1 0
#include "base/cursor.h"
#include "formats/memory_map.h"
#include "formats/readers.h"
#include "os/clock.h"

struct words {
    struct cursor cursor;
    size_t size;
    bool big_endian;
};

struct record {
    uint64_t count;
    struct words addresses;
    size_t depth;
    size_t hidden; // frames of the signal handler, which follow the leaf
};

typedef VEC(struct record) record_vec;

static uint64_t next_word(struct words *words)
{
    uint64_t word = cursor_unsigned(&words->cursor, words->size);
    return words->big_endian ? __builtin_bswap64(word) >> (64 - 8 * words->size) : word;
}

static bool read_header(struct bytes data, struct words *words, uint64_t *period_us)
{
    for (int layout = 0; layout < 4; layout++) {
        *words = (struct words){ cursor_over(data), layout / 2 ? 4 : 8, layout % 2 };
        uint64_t header[5];
        for (size_t i = 0; i < ARRAY_LEN(header); i++)
            header[i] = next_word(words);
        *period_us = header[3];
        if (!words->cursor.bad && !header[0] && header[1] == 3 && !header[2] && header[3] &&
            !header[4])
            return true;
    }
    return false;
}

bool gperftools_cpu_detect(struct bytes data)
{
    struct words words;
    uint64_t period_us;
    return read_header(data, &words, &period_us);
}

static uint64_t address_at(const struct record *record, size_t level)
{
    struct words words = record->addresses;
    cursor_skip(&words.cursor, level * words.size);
    return next_word(&words);
}

// Whether the list has its end mark.
static bool read_records(struct words *words, record_vec *records)
{
    for (;;) {
        struct record record = { .count = next_word(words) };
        record.depth = next_word(words);
        record.addresses = *words;
        if (record.depth > words->cursor.left / words->size || words->cursor.bad)
            return false;
        cursor_skip(&words->cursor, record.depth * words->size);
        if (!record.count && record.depth == 1 && !address_at(&record, 0))
            return true;
        vec_push(records, record);
    }
}

// The leaf's caller, or 0.
static uint64_t second_frame(const struct record *record)
{
    return record->depth > record->hidden + 1 ? address_at(record, record->hidden + 1) : 0;
}

// pprof takes a second frame that nearly all records share for the signal handler's. So must we,
// to give its numbers.
static void hide_shared_second_frame(record_vec *records)
{
    uint64_t leader = 0;
    size_t lead = 0, count = 0;
    vec_for_each (record, records) {
        leader = lead ? leader : second_frame(record);
        lead = second_frame(record) == leader ? lead + 1 : lead - 1;
    }
    vec_for_each (record, records)
        count += second_frame(record) == leader;
    if (!leader || count < records->len - records->len / 32)
        return;
    vec_for_each (record, records)
        record->hidden += second_frame(record) == leader;
}

static void add_record(struct memory_map *map, const struct record *record, u64_vec *addresses)
{
    addresses->len = 0;
    if (record->depth)
        vec_push(addresses, address_at(record, 0));
    size_t level = record->hidden + 1;
    level += second_frame(record) == address_at(record, 0); // the unwinder repeated the leaf
    for (; level < record->depth; level++)
        vec_push(addresses, address_at(record, level) - 1);
    int64_t *values = profile_values(
        map->profile, profile_sample(map->profile, memory_map_stack(map, addresses), 0));
    values[0] = value_sum(values[0], (int64_t)record->count);
    values[1] = value_sum(values[1], (int64_t)(record->count * (uint64_t)map->profile->period));
}

static const struct finding_kind CUT_OFF = {
    "cut-off-gperftools", SEVERITY_WARNING,
    "{subject} is cut off after {0} stacks, before its list of mapped files. gperftools finishes "
    "a profile only when the program exits normally or calls ProfilerStop."
};

bool gperftools_cpu_read(struct bytes data, const char *name, struct profile *profile,
                         struct error *error)
{
    struct words words;
    uint64_t period_us;
    read_header(data, &words, &period_us);
    profile_add_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
    profile_add_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
    profile->period_type = vec_last(&profile->metrics);
    profile->period = (int64_t)(period_us * NS_PER_US);

    AUTO_VEC record_vec records = { 0 };
    bool whole = read_records(&words, &records);
    if (!whole)
        profile_add_finding(
            profile, (struct finding){ &CUT_OFF, name, .amounts = { (int64_t)records.len } });
    hide_shared_second_frame(&records);
    hide_shared_second_frame(&records);

    CLEANUP(memory_map_deinit) struct memory_map map;
    memory_map_init(&map, profile,
                    (struct bytes){ words.cursor.at, whole ? words.cursor.left : 0 });
    AUTO_VEC u64_vec addresses = { 0 };
    vec_for_each (record, &records) {
        if (record->depth > PROFILE_MAX_DEPTH)
            return error_set(error, "byte %td: a stack is deeper than the limit of %d frames",
                             record->addresses.cursor.at - data.data, PROFILE_MAX_DEPTH);
        add_record(&map, record, &addresses);
    }
    return true;
}
