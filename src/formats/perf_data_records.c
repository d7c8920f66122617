// What the records of a perf.data say. A sample's layout depends on its event.
#include "formats/perf_data.h"

#include "base/text.h"

#define NEEDS_UNWINDING \
    "its copies of stacks (--call-graph dwarf) cannot be unwound here" BY_PERF_SCRIPT

// The numbers are those of the kernel's ABI.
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

enum {
    BUILD_ID_SIZE = 20
};

// In a call chain, these say whose addresses follow.
#define FIRST_CONTEXT ((uint64_t)-4095)
#define CONTEXT_USER ((uint64_t)-512)

static void skip_words(struct cursor *cursor, uint64_t present)
{
    cursor_skip(cursor, 8 * (uint64_t)__builtin_popcountll(present));
}

static uint64_t key_of_id(uint64_t id)
{
    return MIN(id, UINT64_MAX - 1);
}

bool perf_data_add_event(struct data_reader *reader, struct cursor attributes, struct cursor ids,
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

uint64_t perf_data_time_of(const struct data_reader *reader, struct record record)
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

bool perf_data_use_record(struct data_reader *reader, struct record record, struct error *error)
{
    if (record.type == RECORD_COMM)
        read_new_name(reader, record);
    else if (record.type == RECORD_FORK)
        read_fork(reader, record);
    else if (record.type != RECORD_SAMPLE)
        read_mapping(reader, record);
    return record.type != RECORD_SAMPLE || read_sample(reader, record, error);
}

void perf_data_add_build_id(struct data_reader *reader, struct record record)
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
