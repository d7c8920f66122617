// perf.data, from a file or a pipe. Its addresses stay bare, for loading to name.
//
//     file:  header, ids, attributes of the events | records | features: build ids, events' names
//     pipe:  header | records, some of which hold the attributes and features
//
// perf copies each CPU's records in turn, so they are sorted by time before they are used. What
// comes after two "finished round" records is no older than all that came before them.
#include "base/text.h"
#include "formats/perf_data.h"
#include "formats/readers.h"

#define COMPRESSED "perf compressed it (-z)" BY_PERF_SCRIPT
#define HARDWARE_TRACE \
    "it holds a hardware trace; use `perf script -i FILE --itrace=i100usg | auger top -`"

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_HARDWARE_TRACE = 18,
    FEATURE_STAT = 19,
    FEATURE_FOLDER = 24,
    FEATURE_COMPRESSED = 27,
};

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    RECORD_HEADER_SIZE = 8,
    SMALLEST_ATTRIBUTES = 64,
    LARGEST_TABLE = 64 << 20,
    MOST_HELD = 256 << 20 // of records that wait for their turn
};

bool perf_data_detect(struct bytes start)
{
    return bytes_start_with(start, "PERFILE2");
}

// The next `size` bytes, which stay unconsumed; a bad cursor if the file ends first.
static struct cursor peek(struct data_reader *reader, uint64_t size)
{
    struct cursor view = cursor_over(stream_peek(reader->input, (size_t)MIN(size, LARGEST_TABLE)));
    return cursor_take(&view, size);
}

static bool skip(struct data_reader *reader, uint64_t size)
{
    reader->position += size;
    return stream_skip(reader->input, size);
}

// Takes a record off the cursor.
static struct record take_record(struct cursor *from)
{
    struct record record = { .type = cursor_u32(from) };
    record.misc = cursor_u16(from);
    record.body = cursor_take(from, (uint64_t)cursor_u16(from) - RECORD_HEADER_SIZE);
    return record;
}

static int compare_held(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

static bool use_records_until(struct data_reader *reader, uint64_t time, struct error *error)
{
    vec_sort(&reader->held, compare_held);
    AUTO_VEC buffer bytes = reader->held_bytes;
    reader->held_bytes = (buffer){ 0 };
    size_t kept = 0;
    vec_for_each (held, &reader->held) {
        struct cursor at = { bytes.items + held->offset, bytes.len - held->offset, false };
        struct record record = take_record(&at);
        if (held->time <= time) {
            if (!perf_data_use_record(reader, record, error))
                return false;
            continue;
        }
        const uint8_t *start = bytes.items + held->offset;
        reader->held.items[kept++] = (struct held_record){ held->time, reader->held_bytes.len };
        buffer_add(&reader->held_bytes, start, (size_t)(at.at - start));
    }
    reader->held.len = kept;
    return true;
}

static bool finish_round(struct data_reader *reader, struct error *error)
{
    uint64_t settled = reader->settled_time;
    reader->settled_time = reader->newest_time;
    return use_records_until(reader, settled, error);
}

static bool hold_record(struct data_reader *reader, struct record record, struct error *error)
{
    if (!reader->events.len)
        return damaged(reader, "a record comes before any event is described", error);
    uint64_t time = perf_data_time_of(reader, record);
    if (!time || time == UINT64_MAX)
        return perf_data_use_record(reader, record, error);
    reader->newest_time = MAX(reader->newest_time, time);
    vec_push(&reader->held, (struct held_record){ time, reader->held_bytes.len });
    buffer_add(&reader->held_bytes, record.body.at - RECORD_HEADER_SIZE,
               record.body.left + RECORD_HEADER_SIZE);
    return reader->held_bytes.len < MOST_HELD || finish_round(reader, error);
}

static const char *take_text(struct cursor *from)
{
    struct cursor text = cursor_take(from, cursor_u32(from));
    return cursor_string(&text);
}

static void read_feature(struct data_reader *reader, uint64_t feature, struct cursor body)
{
    struct profile *profile = reader->profile;
    while (feature == FEATURE_BUILD_IDS && body.left)
        perf_data_add_build_id(reader, take_record(&body));
    if (feature == FEATURE_HOST)
        profile_set_fact(profile, FACT_HOST, take_text(&body));
    if (feature == FEATURE_ARCHITECTURE)
        profile_set_fact(profile, FACT_ARCHITECTURE, take_text(&body));
    if (feature == FEATURE_COMMAND) {
        AUTO_VEC buffer command = { 0 };
        for (uint32_t left = cursor_u32(&body); left && body.left; left--)
            buffer_printf(&command, "%s%s", command.len ? " " : "", take_text(&body));
        profile_set_fact(profile, FACT_COMMAND, buffer_text(&command));
    }
    if (feature == FEATURE_EVENT_NAMES) {
        uint32_t count = cursor_u32(&body), attributes_size = cursor_u32(&body);
        for (size_t i = 0; i < MIN(count, reader->events.len); i++) {
            cursor_skip(&body, attributes_size);
            uint64_t ids = cursor_u32(&body);
            reader->events.items[i].name = profile_string(profile, take_text(&body));
            cursor_skip(&body, 8 * ids);
        }
    }
}

static void add_lost(int64_t *sum, struct cursor body, size_t word)
{
    cursor_skip(&body, 8 * word);
    uint64_t lost = cursor_u64(&body);
    *sum += (int64_t)MIN(lost, UINT32_MAX);
}

// Sets `*extra` to the size of what follows the record and belongs to it.
static bool read_record(struct data_reader *reader, struct record record, uint64_t *extra,
                        struct error *error)
{
    struct cursor body = record.body;
    switch (record.type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
    case RECORD_COMM:
    case RECORD_FORK:
    case RECORD_SAMPLE:
        return hold_record(reader, record, error);
    case RECORD_FINISHED_ROUND:
        return finish_round(reader, error);
    case RECORD_ATTRIBUTES: {
        struct cursor attributes = cursor_take(&record.body, cursor_u64(&body) >> 32);
        return perf_data_add_event(reader, attributes, record.body, error);
    }
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        read_feature(reader, feature, body);
        return true;
    }
    case RECORD_BUILD_ID:
        perf_data_add_build_id(reader, record);
        return true;
    case RECORD_LOST:
        add_lost(&reader->lost_records, body, 1);
        return true;
    case RECORD_LOST_SAMPLES:
        add_lost(&reader->lost_samples, body, 0);
        return true;
    case RECORD_TRACING_DATA:
        *extra = cursor_u32(&body);
        return true;
    case RECORD_DEFERRED_CHAIN:
        return error_set(error, "its call chains are deferred" BY_PERF_SCRIPT);
    case RECORD_HARDWARE_TRACE:
        return error_set(error, HARDWARE_TRACE);
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        return error_set(error, COMPRESSED);
    default:
        return true;
    }
}

// `end` is UINT64_MAX when they go on to the file's end.
static bool read_records(struct data_reader *reader, uint64_t end, struct error *error)
{
    while (reader->position < end && !reader->is_cut_off) {
        if (!stream_peek(reader->input, 1).size) {
            reader->is_cut_off = end != UINT64_MAX;
            break;
        }
        struct cursor header = peek(reader, RECORD_HEADER_SIZE);
        uint64_t size = cursor_u64(&header) >> 48, extra = 0;
        if (!header.bad && size < RECORD_HEADER_SIZE)
            return damaged(reader, "a record has no size", error);
        struct cursor whole = peek(reader, size);
        reader->is_cut_off = header.bad || whole.bad;
        if (!reader->is_cut_off && !read_record(reader, take_record(&whole), &extra, error))
            return false;
        skip(reader, size + extra);
    }
    return use_records_until(reader, UINT64_MAX, error);
}

// A table of places follows the records, with an entry for each bit of `features`.
static void read_features(struct data_reader *reader, uint64_t features)
{
    uint64_t places[64][2];
    struct cursor table = peek(reader, 16 * (uint64_t)__builtin_popcountll(features));
    for (size_t i = 0; i < 64; i++) {
        places[i][0] = word_if(&table, features >> i & 1);
        places[i][1] = word_if(&table, features >> i & 1);
    }
    reader->is_cut_off |= table.bad;
    for (size_t i = 0; i <= FEATURE_EVENT_NAMES && !reader->is_cut_off; i++) {
        if (places[i][0] < reader->position || places[i][1] > LARGEST_TABLE)
            continue;
        skip(reader, places[i][0] - reader->position);
        struct cursor body = peek(reader, places[i][1]);
        reader->is_cut_off = body.bad;
        read_feature(reader, i, body);
    }
}

static struct cursor take_section(struct cursor *place, struct cursor file)
{
    cursor_skip(&file, cursor_u64(place));
    return cursor_take(&file, cursor_u64(place));
}

static bool check_features(uint64_t features, struct error *error)
{
    if (features >> FEATURE_COMPRESSED & 1)
        return error_set(error, COMPRESSED);
    if (features >> FEATURE_HARDWARE_TRACE & 1)
        return error_set(error, HARDWARE_TRACE);
    if (features >> FEATURE_FOLDER & 1)
        return error_set(error, "it is part of a folder of perf's (--threads); use `perf script -i "
                                "FOLDER | auger top -`");
    if (features >> FEATURE_STAT & 1)
        return error_set(error, "`perf stat` wrote it, so it has no stacks; use `perf record -g`");
    return true;
}

static bool read_file(struct data_reader *reader, struct error *error)
{
    struct cursor header = peek(reader, FILE_HEADER_SIZE);
    cursor_skip(&header, PIPE_HEADER_SIZE);
    uint64_t entry_size = cursor_u64(&header), entries_at = cursor_u64(&header);
    uint64_t entries_size = cursor_u64(&header), data_at = cursor_u64(&header);
    uint64_t data_size = cursor_u64(&header);
    cursor_skip(&header, 16);
    uint64_t features = cursor_u64(&header);
    if (header.bad || entry_size < SMALLEST_ATTRIBUTES + 16 || data_size > INT64_MAX)
        return damaged(reader, "its header is cut off or malformed", error);
    if (entries_at > data_at)
        return error_set(error, "its events are described after its samples" BY_PERF_SCRIPT);
    if (!check_features(features, error))
        return false;
    struct cursor start = peek(reader, data_at), rest = start;
    cursor_skip(&rest, entries_at);
    struct cursor entries = cursor_take(&rest, entries_size);
    do {
        struct cursor attributes = cursor_take(&entries, entry_size - 16);
        if (!perf_data_add_event(reader, attributes, take_section(&entries, start), error))
            return false;
    } while (entries.left && reader->events.len <= 2 * PROFILE_MAX_METRICS);
    skip(reader, data_at);
    // A perf that was killed has not written the size, nor the features.
    if (!read_records(reader, data_size ? data_at + data_size : UINT64_MAX, error))
        return false;
    reader->is_cut_off |= !data_size;
    if (!reader->is_cut_off)
        read_features(reader, features);
    return true;
}

// The first clock is the CPU time. A second one must not be added to it.
static void name_metrics(struct data_reader *reader)
{
    struct profile *profile = reader->profile;
    vec_for_each (event, &reader->events) {
        bool is_cpu = event->is_clock && profile_find_metric(profile, METRIC_CPU) < 0;
        const char *name = is_cpu ? METRIC_CPU : profile_text(profile, event->name);
        if (event->metric && *name && profile_find_metric(profile, name) < 0)
            profile->metrics.items[event->metric].name = profile_string(profile, name);
    }
}

static const struct finding_kind CUT_OFF = {
    "cut-off-perf-data", SEVERITY_WARNING,
    "{subject} is cut off, or perf did not finish it. Its {0} {0|sample was|samples were} read, "
    "but binaries cannot be checked by their build ids."
};

static const struct finding_kind STACKS_TRUNCATED = {
    "truncated-perf-stacks", SEVERITY_WARNING,
    "{subject}: {0/1%} of the stacks are truncated. perf copies 8 KB of each, and `--call-graph "
    "dwarf,65528` the most that it can; `auger record` has no such limit."
};

static void finish(struct data_reader *reader, const char *name)
{
    struct profile *profile = reader->profile;
    name_metrics(reader);
    vec_for_each (mapping, &profile->mappings)
        if (!mapping->build_id && mapping->file)
            mapping->build_id = (str_id)*u64_map_slot(&reader->build_id_of_file, mapping->file);
    int64_t count = 0;
    for (uint32_t sample = 0; sample < profile->samples.len; sample++)
        count += profile_values(profile, sample)[0];
    if (reader->is_cut_off)
        profile_add_finding(profile, (struct finding){ &CUT_OFF, name, .amounts = { count } });
    if (reader->truncated > count / 100)
        profile_add_finding(profile, (struct finding){ &STACKS_TRUNCATED, name,
                                                       .amounts = { reader->truncated, count } });
    if (reader->unwinder_state)
        reader->unwinder->release(reader->unwinder_state);
    // A newer perf reports the same losses in both ways.
    perf_samples_finish(&reader->samples, name, MAX(reader->lost_records, reader->lost_samples));
    perf_processes_deinit(&reader->processes);
    u64_map_deinit(&reader->event_of_id);
    u64_map_deinit(&reader->counter_of_id);
    u64_map_deinit(&reader->build_id_of_file);
    vec_free(&reader->events);
    vec_free(&reader->held_bytes);
    vec_free(&reader->held);
    vec_free(&reader->locations);
    vec_free(&reader->unwound);
}

bool perf_data_read(struct stream *input, const struct stack_unwinder *unwinder, const char *name,
                    struct profile *profile, struct error *error)
{
    struct data_reader reader = {
        .profile = profile, .input = input, .unwinder = unwinder, .processes.profile = profile
    };
    perf_samples_init(&reader.samples, profile, FORMAT_PERF_DATA);
    struct cursor header = peek(&reader, PIPE_HEADER_SIZE);
    cursor_u64(&header);
    bool is_pipe = cursor_u64(&header) == PIPE_HEADER_SIZE;
    bool ok = is_pipe ? skip(&reader, PIPE_HEADER_SIZE) && read_records(&reader, UINT64_MAX, error)
                      : read_file(&reader, error);
    finish(&reader, name);
    return ok;
}
