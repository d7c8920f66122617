// perf.data, from a file or a pipe. Its addresses stay bare, for loading to name.
//
//     file:  header, ids, attributes of the events | records | features: build ids, events' names
//     pipe:  header | records, some of which hold the attributes and features
//
// perf copies each CPU's records in turn, so they are sorted by time before they are used. What
// comes after two "finished round" records is no older than all that came before them.
#include "base/cursor.h"
#include "base/text.h"
#include "formats/perf_processes.h"
#include "formats/perf_samples.h"
#include "formats/readers.h"
#include "formats/stack_unwinder.h"

#include <inttypes.h>

#define BY_PERF_SCRIPT "; use `perf script -i FILE | auger top -`"
#define COMPRESSED "perf compressed it (-z)" BY_PERF_SCRIPT
#define NEEDS_UNWINDING \
    "its copies of stacks (--call-graph dwarf) cannot be unwound here" BY_PERF_SCRIPT
#define HARDWARE_TRACE \
    "it holds a hardware trace; use `perf script -i FILE --itrace=i100usg | auger top -`"

// The numbers are those of the kernel's ABI, and of perf's own additions to it.
enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_LOST_SAMPLES = 13,
    RECORD_DEFERRED_CHAIN = 22,
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_HARDWARE_TRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

enum record_flag {
    MISC_MODE = 7,
    MISC_USER = 2,
    MISC_DATA_OR_EXEC = 1 << 13, // of a mapping; of a new name; of a fork that perf made up
    MISC_MAPPING_HAS_BUILD_ID = 1 << 14,
    MISC_HAS_BUILD_ID_SIZE = 1 << 15,
};

enum sample_field {
    FIELD_IP = 1,
    FIELD_TID = 1 << 1,
    FIELD_TIME = 1 << 2,
    FIELD_DATA_ADDRESS = 1 << 3,
    FIELD_COUNTERS = 1 << 4,
    FIELD_CHAIN = 1 << 5,
    FIELD_ID = 1 << 6,
    FIELD_CPU = 1 << 7,
    FIELD_PERIOD = 1 << 8,
    FIELD_STREAM_ID = 1 << 9,
    FIELD_RAW = 1 << 10,
    FIELD_BRANCHES = 1 << 11,
    FIELD_USER_REGISTERS = 1 << 12,
    FIELD_USER_STACK = 1 << 13,
    FIELD_FIRST_ID = 1 << 16,
};

enum counter_field {
    COUNTER_TIMES = 1 | 2,
    COUNTER_ID = 4,
    COUNTER_GROUP = 8,
    COUNTER_LOST = 16
};

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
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
    BUILD_ID_SIZE = 20,
    LARGEST_TABLE = 64 << 20,
    MOST_HELD = 256 << 20 // of records that wait for their turn
};

// In a call chain, these say whose addresses follow.
#define FIRST_CONTEXT ((uint64_t)-4095)
#define CONTEXT_USER ((uint64_t)-512)

struct event {
    uint64_t fields, counter_fields, register_mask, period;
    bool tags_all_records, is_clock, copies_stacks;
    uint32_t metric; // or 0
    str_id name;
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

struct held_record {
    uint64_t time;
    size_t offset;
};

struct data_reader {
    struct profile *profile;
    struct stream *input;
    uint64_t position;
    VEC(struct event) events;
    struct u64_map event_of_id, counter_of_id, build_id_of_file;
    struct perf_processes processes;
    struct perf_samples samples;
    buffer held_bytes;
    VEC(struct held_record) held;
    uint64_t newest_time, settled_time;
    u32_vec locations; // of the sample being read, from the leaf
    const struct stack_unwinder *unwinder;
    void *unwinder_state;
    u64_vec unwound;
    int64_t lost_records, lost_samples, truncated;
    bool is_cut_off;
};

bool perf_data_detect(struct bytes start)
{
    return bytes_start_with(start, "PERFILE2");
}

static bool damaged(const struct data_reader *reader, const char *what, struct error *error)
{
    return error_set(error, "damaged perf.data before byte %" PRIu64 ": %s; copy it again",
                     reader->position, what);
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

static void skip_words(struct cursor *cursor, uint64_t present)
{
    cursor_skip(cursor, 8 * (uint64_t)__builtin_popcountll(present));
}

static uint64_t word_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static uint64_t key_of_id(uint64_t id)
{
    return MIN(id, UINT64_MAX - 1);
}

static bool add_event(struct data_reader *reader, struct cursor attributes, struct cursor ids,
                      struct error *error)
{
    enum {
        TYPE_SOFTWARE = 1,
        SOFTWARE_TASK_CLOCK = 1,
        SOFTWARE_DUMMY = 9,
        BY_FREQUENCY = 1 << 10,
        TAGS_ALL_RECORDS = 1 << 18,
        NO_USER_CHAIN = 1 << 22
    };
    struct profile *profile = reader->profile;
    bool is_software = cursor_u32(&attributes) == TYPE_SOFTWARE;
    cursor_u32(&attributes);
    uint64_t kind = cursor_u64(&attributes);
    struct event event = { .is_clock = is_software && kind <= SOFTWARE_TASK_CLOCK };
    event.period = cursor_u64(&attributes);
    event.fields = cursor_u64(&attributes);
    event.counter_fields = cursor_u64(&attributes);
    uint64_t flags = cursor_u64(&attributes);
    if (attributes.bad || ids.bad)
        return damaged(reader, "an event's description is cut off", error);
    cursor_skip(&attributes, 32);
    event.register_mask = cursor_u64(&attributes);
    bool lacks_chains = flags & NO_USER_CHAIN && event.fields & FIELD_CHAIN;
    event.copies_stacks =
        lacks_chains && event.fields & FIELD_USER_REGISTERS && event.fields & FIELD_USER_STACK;
    if (lacks_chains && event.fields & FIELD_BRANCHES)
        return error_set(error, "it has branch records (--call-graph lbr, or -b)" BY_PERF_SCRIPT);
    if (event.copies_stacks && !reader->unwinder)
        return error_set(error, NEEDS_UNWINDING);
    event.period = flags & BY_FREQUENCY ? 1 : event.period;
    event.tags_all_records = flags & TAGS_ALL_RECORDS;
    if (!is_software || kind != SOFTWARE_DUMMY) {
        if (profile->metrics.len == PROFILE_MAX_METRICS)
            return error_set(error, "it has more than the limit of %d events; record fewer",
                             PROFILE_MAX_METRICS - 1);
        AUTO_FREE char *name = xasprintf("event%zu", profile->metrics.len);
        event.metric =
            profile_add_metric(profile, name, event.is_clock ? UNIT_NANOSECONDS : UNIT_COUNT);
    }
    while (ids.left >= 8)
        *u64_map_slot(&reader->event_of_id, key_of_id(cursor_u64(&ids))) = reader->events.len;
    vec_push(&reader->events, event);
    return true;
}

// The records that perf makes up have the id 0, and the first event's layout.
static const struct event *event_with_id(const struct data_reader *reader, uint64_t id)
{
    const uint64_t *index = u64_map_find(&reader->event_of_id, key_of_id(id));
    return &reader->events.items[index ? *index : 0];
}

// perf sees to it that every event has its id in the same place.
static const struct event *event_of_sample(const struct data_reader *reader, struct cursor body)
{
    uint64_t fields = reader->events.items[0].fields;
    if (!(fields & FIELD_FIRST_ID))
        skip_words(&body, fields & (FIELD_IP | FIELD_TID | FIELD_TIME | FIELD_DATA_ADDRESS));
    return event_with_id(reader, word_if(&body, fields & (FIELD_FIRST_ID | FIELD_ID)));
}

static uint64_t word_from_end(struct cursor body, size_t words)
{
    cursor_skip(&body, body.left - 8 * words);
    return cursor_u64(&body);
}

// 0 when it has none.
static uint64_t time_of(const struct data_reader *reader, struct record record)
{
    const struct event *event = reader->events.items;
    if (record.type == RECORD_SAMPLE) {
        event = event_of_sample(reader, record.body);
        skip_words(&record.body, event->fields & (FIELD_FIRST_ID | FIELD_IP | FIELD_TID));
        return word_if(&record.body, event->fields & FIELD_TIME);
    }
    if (event->fields & FIELD_FIRST_ID)
        event = event_with_id(reader, word_from_end(record.body, 1));
    uint64_t last_fields = FIELD_TIME | FIELD_ID | FIELD_STREAM_ID | FIELD_CPU | FIELD_FIRST_ID;
    return event->tags_all_records && event->fields & FIELD_TIME
               ? word_from_end(record.body,
                               (size_t)__builtin_popcountll(event->fields & last_fields))
               : 0;
}

static str_id hexadecimal(struct profile *profile, struct cursor bytes, size_t size)
{
    AUTO_VEC buffer text = { 0 };
    for (size_t i = 0; i < MIN(size, BUILD_ID_SIZE); i++)
        buffer_printf(&text, "%02x", cursor_u8(&bytes));
    return profile_string(profile, buffer_text(&text));
}

static bool is_anonymous(const char *path)
{
    return text_starts_with(path, "//anon") || text_starts_with(path, "/anon_hugepage") ||
           text_starts_with(path, "/dev/zero") || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "[anon") || text_equal(path, "[heap]");
}

static void read_mapping(struct data_reader *reader, struct record record)
{
    struct profile *profile = reader->profile;
    struct cursor *body = &record.body;
    uint32_t pid = (uint32_t)cursor_u64(body);
    struct mapping mapping = { .start = cursor_u64(body) };
    uint64_t size = cursor_u64(body);
    mapping.limit = mapping.start + MIN(size, UINT64_MAX - mapping.start);
    mapping.file_offset = cursor_u64(body);
    if (record.type == RECORD_MMAP2) {
        struct cursor identity = cursor_take(body, 32);
        size_t id_size = cursor_u32(&identity) & 0xff;
        if (record.misc & MISC_MAPPING_HAS_BUILD_ID)
            mapping.build_id = hexadecimal(profile, identity, id_size);
    }
    const char *path = cursor_string(body);
    if (body->bad || record.misc & MISC_DATA_OR_EXEC)
        return;
    AUTO_FREE char *jit_names = is_anonymous(path) ? xasprintf(PERF_MAP_PATH, pid) : NULL;
    // The kernel's offset is the address of `_text`, which perf appends to its name.
    if (pid == PERF_KERNEL_PID)
        path =
            text_starts_with(path, PERF_KERNEL_FILE) ? PERF_KERNEL_FILE : PERF_KERNEL_MODULE_FILE;
    mapping.file = profile_string(profile, jit_names ? jit_names : path);
    perf_processes_map(&reader->processes, pid, mapping);
}

static void read_new_name(struct data_reader *reader, struct record record)
{
    uint32_t pid = cursor_u32(&record.body), tid = cursor_u32(&record.body);
    str_id name = profile_string(reader->profile, cursor_string(&record.body));
    *u64_map_slot(&reader->processes.commands, tid) = name;
    if (pid == tid)
        perf_samples_name_process(&reader->samples, pid, name);
    if (record.misc & MISC_DATA_OR_EXEC)
        perf_processes_exec(&reader->processes, pid);
}

static void read_fork(struct data_reader *reader, struct record record)
{
    uint32_t pid = cursor_u32(&record.body), parent = cursor_u32(&record.body);
    uint32_t tid = cursor_u32(&record.body), parent_tid = cursor_u32(&record.body);
    uint64_t name = *u64_map_slot(&reader->processes.commands, parent_tid);
    *u64_map_slot(&reader->processes.commands, tid) = name;
    if (pid == tid && !(record.misc & MISC_DATA_OR_EXEC))
        perf_processes_fork(&reader->processes, parent, pid);
}

static void add_frame(struct data_reader *reader, bool is_user, uint32_t pid, uint64_t address)
{
    vec_push(&reader->locations,
             perf_processes_location(&reader->processes, is_user ? pid : PERF_KERNEL_PID, address));
}

// The sample's own address is the leaf: a precise event's is truer than the chain's first.
static void read_chain(struct data_reader *reader, struct cursor *body, uint32_t pid,
                       bool leaf_is_user)
{
    bool is_user = leaf_is_user, is_first = true;
    for (uint64_t left = cursor_u64(body); left && !body->bad; left--) {
        uint64_t address = cursor_u64(body);
        if (address >= FIRST_CONTEXT) {
            is_user = address == CONTEXT_USER;
            is_first = true;
            continue;
        }
        // A return address becomes one within its call.
        if (address && !(is_first && is_user == leaf_is_user && reader->locations.len))
            add_frame(reader, is_user, pid, address - !is_first);
        is_first = false;
    }
}

static bool read_stack_copy(struct data_reader *reader, const struct event *event,
                            struct cursor *body, uint32_t pid, bool leaf_is_user,
                            struct error *error)
{
    enum {
        ABI_64_BITS = 2
    };
    cursor_skip(body, event->fields & FIELD_RAW ? cursor_u32(body) : 0);
    uint64_t abi = cursor_u64(body);
    struct cursor registers =
        cursor_take(body, abi ? 8 * (uint64_t)__builtin_popcountll(event->register_mask) : 0);
    struct cursor room = cursor_take(body, cursor_u64(body));
    uint64_t filled = word_if(body, room.left);
    struct stack_copy copy = { pid,
                               event->register_mask,
                               { registers.at, registers.left },
                               { room.at, (size_t)MIN(filled, room.left) } };
    if (!abi || body->bad) // a thread of the kernel's has no registers
        return true;
    reader->unwound.len = 0;
    enum unwound result =
        abi == ABI_64_BITS ? reader->unwinder->unwind(reader->unwinder, &reader->unwinder_state,
                                                      &reader->processes, &copy, &reader->unwound)
                           : UNWOUND_PART;
    for (size_t i = leaf_is_user && reader->locations.len; i < reader->unwound.len; i++)
        add_frame(reader, true, pid, reader->unwound.items[i]);
    if (result == UNWOUND_PART) {
        reader->truncated++;
        vec_push(&reader->locations,
                 profile_named_location(reader->profile, FRAME_TRUNCATED, ORIGIN_SYNTHETIC));
    }
    return result != UNWOUND_FOREIGN || error_set(error, NEEDS_UNWINDING);
}

// Steps over a sample's counters, and returns them as a row for each.
static struct cursor take_counters(struct cursor *body, uint64_t fields, size_t *row_size)
{
    bool is_group = fields & COUNTER_GROUP;
    uint64_t count = is_group ? cursor_u64(body) : 1;
    if (is_group)
        skip_words(body, fields & COUNTER_TIMES);
    uint64_t in_row = fields & (COUNTER_ID | COUNTER_LOST | (is_group ? 0 : COUNTER_TIMES));
    *row_size = 8 * (1 + (size_t)__builtin_popcountll(in_row));
    return cursor_take(body, MIN(count, UINT16_MAX) * *row_size);
}

// With the modifier S, one sample reads a whole group, and each event has grown by its own amount.
static bool add_counters(struct data_reader *reader, struct perf_sample sample, struct cursor rows,
                         size_t row_size, uint64_t fields, struct error *error)
{
    while (rows.left) {
        struct cursor row = cursor_take(&rows, row_size);
        uint64_t value = cursor_u64(&row);
        skip_words(&row, fields & COUNTER_GROUP ? 0 : fields & COUNTER_TIMES);
        uint64_t id = cursor_u64(&row),
                 *before = u64_map_slot(&reader->counter_of_id, key_of_id(id));
        sample.period = (int64_t)(value - MIN(value, *before));
        sample.metric = event_with_id(reader, id)->metric;
        *before = value;
        if (sample.period && sample.metric && !perf_samples_add(&reader->samples, &sample, error))
            return false;
    }
    return true;
}

static bool read_sample(struct data_reader *reader, struct record record, struct error *error)
{
    const struct event *event = event_of_sample(reader, record.body);
    struct cursor *body = &record.body, counters = { 0 };
    uint64_t fields = event->fields;
    skip_words(body, fields & FIELD_FIRST_ID);
    uint64_t address = word_if(body, fields & FIELD_IP), ids = word_if(body, fields & FIELD_TID);
    struct perf_sample sample = { .metric = event->metric,
                                  .pid = (uint32_t)ids,
                                  .tid = (uint32_t)(ids >> 32),
                                  .has_pid = fields & FIELD_TID,
                                  .has_tid = fields & FIELD_TID,
                                  .has_time = fields & FIELD_TIME };
    sample.time_ns = (int64_t)(word_if(body, fields & FIELD_TIME) & (INT64_MAX >> 1));
    skip_words(body, fields & (FIELD_DATA_ADDRESS | FIELD_ID | FIELD_STREAM_ID | FIELD_CPU));
    sample.period = (int64_t)(fields & FIELD_PERIOD ? cursor_u64(body) : event->period);
    size_t row_size = 0;
    if (fields & FIELD_COUNTERS)
        counters = take_counters(body, event->counter_fields, &row_size);
    bool is_user = (record.misc & MISC_MODE) == MISC_USER;
    reader->locations.len = 0;
    if (fields & FIELD_IP)
        add_frame(reader, is_user, sample.pid, address);
    if (fields & FIELD_CHAIN)
        read_chain(reader, body, sample.pid, is_user);
    if (event->copies_stacks && !read_stack_copy(reader, event, body, sample.pid, is_user, error))
        return false;
    if (body->bad)
        return damaged(reader, "a sample is shorter than its fields", error);
    sample.stack =
        profile_stack_from_leaf(reader->profile, reader->locations.items, reader->locations.len);
    sample.command = (str_id)*u64_map_slot(&reader->processes.commands, sample.tid);
    if (!sample.command && sample.has_tid && !sample.tid)
        sample.command = profile_string(reader->profile, "swapper");
    if (row_size && event->counter_fields & COUNTER_ID)
        return add_counters(reader, sample, counters, row_size, event->counter_fields, error);
    return !sample.metric || perf_samples_add(&reader->samples, &sample, error);
}

// Takes a record off the cursor.
static struct record take_record(struct cursor *from)
{
    struct record record = { .type = cursor_u32(from) };
    record.misc = cursor_u16(from);
    record.body = cursor_take(from, (uint64_t)cursor_u16(from) - RECORD_HEADER_SIZE);
    return record;
}

static bool use_record(struct data_reader *reader, struct record record, struct error *error)
{
    if (record.type == RECORD_COMM)
        read_new_name(reader, record);
    else if (record.type == RECORD_FORK)
        read_fork(reader, record);
    else if (record.type != RECORD_SAMPLE)
        read_mapping(reader, record);
    return record.type != RECORD_SAMPLE || read_sample(reader, record, error);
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
            if (!use_record(reader, record, error))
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
    uint64_t time = time_of(reader, record);
    if (!time || time == UINT64_MAX)
        return use_record(reader, record, error);
    reader->newest_time = MAX(reader->newest_time, time);
    vec_push(&reader->held, (struct held_record){ time, reader->held_bytes.len });
    buffer_add(&reader->held_bytes, record.body.at - RECORD_HEADER_SIZE,
               record.body.left + RECORD_HEADER_SIZE);
    return reader->held_bytes.len < MOST_HELD || finish_round(reader, error);
}

static void read_build_id(struct data_reader *reader, struct record record)
{
    cursor_u32(&record.body);
    struct cursor id = cursor_take(&record.body, BUILD_ID_SIZE);
    size_t size = cursor_u32(&record.body) & 0xff;
    const char *path = cursor_string(&record.body);
    if (record.body.bad)
        return;
    // An older perf pads a 16-byte id with zeros.
    if (!(record.misc & MISC_HAS_BUILD_ID_SIZE))
        size = memcmp(id.at + 16, "\0\0\0", 4) ? BUILD_ID_SIZE : 16;
    str_id file = profile_string(reader->profile, path);
    *u64_map_slot(&reader->build_id_of_file, file) = hexadecimal(reader->profile, id, size);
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
        read_build_id(reader, take_record(&body));
    if (feature == FEATURE_HOST)
        profile_set_fact(profile, FACT_HOST, take_text(&body));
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
        return add_event(reader, attributes, record.body, error);
    }
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        read_feature(reader, feature, body);
        return true;
    }
    case RECORD_BUILD_ID:
        read_build_id(reader, record);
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
        if (!add_event(reader, attributes, take_section(&entries, start), error))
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
