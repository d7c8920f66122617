// Reads the fields numbered from 1000, which docs/file-format.md describes. Every id from the file
// is checked before it is used.
#include "formats/pprof_fields.h"
#include "formats/pprof_findings.h"
#include "formats/pprof_reader.h"
#include "os/clock.h"

// Times are kept within 36 years of the start, so that sums of them cannot overflow.
static int64_t bounded_time(uint64_t value)
{
    return MIN(MAX((int64_t)value, -TIMELINE_LAST_NS), TIMELINE_LAST_NS);
}

static inline uint64_t next_step(struct cursor *column)
{
    return (uint64_t)zigzag_decode(cursor_uleb(column));
}

static void expect_columns_ended(struct pprof_reader *reader, const struct pb_record *table,
                                 size_t count)
{
    for (size_t i = 1; i <= count; i++)
        reader_expect(reader, !table->body[i].bad && !table->body[i].left,
                      "a table's columns differ in length");
}

static uint32_t label_set_of(struct pprof_reader *reader, uint64_t id)
{
    return reader_expect(reader, id < reader->label_sets.len, "a label set is not in the file")
               ? reader->label_sets.items[id]
               : 0;
}

static const char *text_of(struct pprof_reader *reader, uint64_t index)
{
    return profile_text(reader->profile, reader_string(reader, index));
}

static bool set_slot_width(struct timeline *timeline, uint64_t slot_ns)
{
    uint64_t factor = slot_ns / NS_PER_MS;
    if (!factor || slot_ns % NS_PER_MS || factor & (factor - 1) || slot_ns > TIMELINE_LAST_NS ||
        (timeline->ticks.len && (uint64_t)timeline->slot_ns != slot_ns))
        return false;
    timeline->slot_ns = (int64_t)slot_ns;
    return true;
}

enum timeline_field {
    SAMPLE = 1,
    METRIC,
    LENGTH,
    SLOT,
    SLOTS,
    VALUE,
    SLOT_NS
};

// Adds `count` ticks like `tick` in the room that the timeline has. False for a time out of range.
static inline bool read_series(struct timeline *timeline, struct cursor *column, struct tick tick,
                               uint64_t count, uint64_t slot_limit)
{
    // As copies, these stay in registers.
    struct cursor steps = column[SLOT], widths = column[SLOTS], values = column[VALUE];
    struct tick *next = timeline->ticks.items + timeline->ticks.len;
    for (uint64_t slot = 0, left = count; left; left--) {
        slot += next_step(&steps);
        uint64_t slots = cursor_uleb(&widths);
        if (slot >= slot_limit || !slots || slots > slot_limit - slot)
            return false;
        *next++ = (struct tick){ (uint32_t)slot, (uint32_t)slots, tick.sample, tick.metric,
                                 (int64_t)next_step(&values) };
    }
    timeline->ticks.len += count;
    column[SLOT] = steps;
    column[SLOTS] = widths;
    column[VALUE] = values;
    return true;
}

static void read_timeline(struct pprof_reader *reader, struct pb_record *table)
{
    struct timeline *timeline = &reader->profile->timeline;
    struct cursor *column = table->body;
    if (!reader_expect(reader, set_slot_width(timeline, table->value[SLOT_NS]),
                       "the timeline's slot width is wrong"))
        return;
    uint64_t slot_limit = MIN((UINT64_C(1) << 62) / (uint64_t)timeline->slot_ns, INT32_MAX);
    // Each tick takes at least a byte of that column.
    vec_reserve(&timeline->ticks, timeline->ticks.len + column[SLOTS].left);
    for (uint64_t position = 0; column[SAMPLE].left;) {
        position += cursor_uleb(&column[SAMPLE]);
        uint64_t metric = cursor_uleb(&column[METRIC]), length = cursor_uleb(&column[LENGTH]);
        if (!reader_expect(reader,
                           position < reader->samples.len &&
                               metric < reader->profile->metrics.len && length <= column[SLOT].left,
                           "the timeline refers to a sample that is not in the file"))
            return;
        struct tick tick = { .sample = reader->samples.items[position], (uint32_t)metric };
        if (!reader_expect(reader, read_series(timeline, column, tick, length, slot_limit),
                           "a time is out of range"))
            return;
    }
    expect_columns_ended(reader, table, VALUE);
}

static void read_markers(struct pprof_reader *reader, struct pb_record *table)
{
    struct cursor *column = table->body;
    for (uint64_t time_ns = 0; column[1].left;) {
        time_ns += next_step(&column[1]);
        struct marker marker = { bounded_time(time_ns), bounded_time(cursor_uleb(&column[2])),
                                 reader_string(reader, cursor_uleb(&column[3])),
                                 (uint32_t)cursor_uleb(&column[4]),
                                 label_set_of(reader, cursor_uleb(&column[5])) };
        if (marker.kind <= MARKER_PAUSE)
            vec_push(&reader->profile->attached.markers, marker);
    }
    expect_columns_ended(reader, table, 5);
}

static void read_counters(struct pprof_reader *reader, struct pb_record *table)
{
    struct cursor *column = table->body;
    for (uint64_t time_ns = 0; column[1].left;) {
        time_ns += next_step(&column[1]);
        uint64_t bits = cursor_u64(&column[2]);
        struct counter_point point = { .time_ns = bounded_time(time_ns),
                                       .name = reader_string(reader, cursor_uleb(&column[3])),
                                       .unit = reader_string(reader, cursor_uleb(&column[4])),
                                       .label_set = label_set_of(reader, cursor_uleb(&column[5])) };
        memcpy(&point.value, &bits, sizeof bits);
        vec_push(&reader->profile->attached.counters, point);
    }
    expect_columns_ended(reader, table, 5);
}

static void read_process(struct pprof_reader *reader, const uint64_t *value)
{
    struct attachments *attached = &reader->profile->attached;
    if (!reader_expect(reader, value[1] <= attached->processes.len, "a process is out of order"))
        return;
    vec_resize(&attached->processes, MAX(attached->processes.len, value[1] + 1));
    attached->processes.items[value[1]] =
        (struct process_record){ label_set_of(reader, value[2]), (uint32_t)value[3],
                                 reader_string(reader, value[4]), bounded_time(value[5]),
                                 bounded_time(value[6]) };
}

// Parts that this version does not know are left unexplained.
static void read_memory(struct pprof_reader *reader, struct pb_record *fields)
{
    struct attachments *attached = &reader->profile->attached;
    const uint64_t *value = fields->value;
    if (!reader_expect(reader,
                       value[1] <= attached->memory.len && value[3] < MEMORY_MOMENT_COUNT &&
                           value[5] <= MEMORY_MOST_BYTES,
                       "a memory record is out of range"))
        return;
    struct memory_record record = { .label_set = label_set_of(reader, value[2]),
                                    .moment = (uint32_t)value[3],
                                    .time_ns = bounded_time(value[4]),
                                    .resident = (int64_t)value[5] };
    uint64_t left = value[5];
    for (int part = 0; part < MEMORY_PART_COUNT && fields->body[6].left; part++) {
        uint64_t bytes = cursor_uleb(&fields->body[6]);
        if (!reader_expect(reader, bytes <= left,
                           "the parts of a process's memory exceed the whole"))
            return;
        record.parts[part] = (int64_t)bytes;
        left -= bytes;
    }
    vec_resize(&attached->memory, MAX(attached->memory.len, value[1] + 1));
    attached->memory.items[value[1]] = record;
}

static void read_tally(struct pprof_reader *reader, const uint64_t *value)
{
    const char *key = text_of(reader, value[1]);
    profile_add_tally(reader->profile, key,
                      (int64_t)(value[2] - (uint64_t)profile_tally(reader->profile, key)));
}

static void read_region_total(struct pprof_reader *reader, const uint64_t *value)
{
    struct attachments *attached = &reader->profile->attached;
    str_id name = reader_string(reader, value[1]);
    profile_add_region_total(reader->profile, (struct region_total){ .name = name });
    attached->regions.items[*u64_map_slot(&attached->region_index, name) - 1] =
        (struct region_total){ name, (int64_t)value[2], (int64_t)value[3] };
}

static void read_code(struct pprof_reader *reader, const struct pb_record *record)
{
    AUTO_VEC VEC(struct code_line) lines = { 0 };
    struct pb_record table = reader_record(reader, record->body[5]);
    for (struct code_line line = { 0 }; table.body[1].left;) {
        line.offset += (uint32_t)next_step(&table.body[1]);
        line.file = reader_string(reader, cursor_uleb(&table.body[2]));
        line.line += (uint32_t)next_step(&table.body[3]);
        vec_push(&lines, line);
    }
    expect_columns_ended(reader, &table, 3);

    AUTO_VEC VEC(struct code_target) targets = { 0 };
    table = reader_record(reader, record->body[6]);
    while (table.body[1].left)
        vec_push(&targets,
                 (struct code_target){ record->value[3] + next_step(&table.body[1]),
                                       reader_string(reader, cursor_uleb(&table.body[2])) });
    expect_columns_ended(reader, &table, 2);

    profile_add_code(reader->profile,
                     &(struct code){
                         .mapping = id_map_find(&reader->mappings, record->value[1]),
                         .function = id_map_find(&reader->functions, record->value[2]),
                         .address = record->value[3],
                         .bytes = { record->body[4].at, record->body[4].left },
                         .lines = lines.items,
                         .line_count = lines.len,
                         .targets = targets.items,
                         .target_count = targets.len,
                     });
}

static void read_source(struct pprof_reader *reader, const struct pb_record *record)
{
    struct cursor text = record->body[4].left ? record->body[4] : record->body[3];
    profile_add_source(reader->profile,
                       &(struct source_excerpt){ reader_string(reader, record->value[1]),
                                                 (uint32_t)record->value[2],
                                                 { text.at, text.left } });
}

void reader_extension(struct pprof_reader *reader, const struct pb_field *field)
{
    if (field->number > PPROF_FINDINGS && field->number != PPROF_MEMORY)
        return;
    struct profile *profile = reader->profile;
    struct pb_record record = reader_record(reader, field->body);
    const uint64_t *value = record.value;
    switch (field->number) {
    case PPROF_LABEL_SET:
        vec_push(&reader->label_sets, reader_label_set(reader, field->body, 1));
        break;
    case PPROF_TIMELINE:
        read_timeline(reader, &record);
        break;
    case PPROF_FACT:
        profile_set_fact(profile, text_of(reader, value[1]), text_of(reader, value[2]));
        break;
    case PPROF_TALLY:
        read_tally(reader, value);
        break;
    case PPROF_WARNING:
        reader_warning_text(reader, text_of(reader, value[1]));
        break;
    case PPROF_FINDINGS:
        reader_findings(reader, field->body);
        break;
    case PPROF_PROCESS:
        read_process(reader, value);
        break;
    case PPROF_MARKERS:
        read_markers(reader, &record);
        break;
    case PPROF_REGION_TOTAL:
        read_region_total(reader, value);
        break;
    case PPROF_COUNTERS:
        read_counters(reader, &record);
        break;
    case PPROF_MEMORY:
        read_memory(reader, &record);
        break;
    case PPROF_CODE:
        read_code(reader, &record);
        break;
    default:
        read_source(reader, &record);
    }
}
