// Fields may come in any order, so the small tables are indexed first. A second pass then streams
// the samples into the stack tree, and keeps nothing else of them.
#include "formats/pprof_read.h"

#include "formats/pprof_fields.h"
#include "formats/pprof_reader.h"
#include "os/thread.h"

#include <inttypes.h>

// Where each field starts.
typedef VEC(const uint8_t *) field_vec;

// The top-level fields, but for strings. Samples are only counted.
struct sections {
    field_vec header, mappings, functions, locations, extensions;
    size_t sample_count;
};

static void id_map_deinit(struct id_map *map)
{
    vec_free(&map->dense);
    u64_map_deinit(&map->sparse);
}

static inline void id_map_add(struct pprof_reader *reader, struct id_map *map, uint64_t id,
                              uint32_t ours)
{
    // PProf.jl takes a location's address for its id, and a stack may hold the address 0.
    bool is_allowed = id || map == &reader->locations;
    if (!reader_expect(reader, is_allowed && !id_map_find(map, id), "an id is 0 or is used twice"))
        return;
    if (id < map->dense.len)
        map->dense.items[id] = ours;
    else if (id == UINT64_MAX)
        map->of_largest_id = ours;
    else
        *u64_map_slot(&map->sparse, id) = ours;
}

static uint32_t line_number(uint64_t value)
{
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

static struct metric read_metric(struct pprof_reader *reader, struct cursor message)
{
    struct pb_record record = reader_record(reader, message);
    return (struct metric){ reader_string(reader, record.value[1]),
                            reader_string(reader, record.value[2]) };
}

static void read_comments(struct pprof_reader *reader, const struct pb_field *field)
{
    AUTO_VEC u64_vec indices = { 0 };
    reader_expect_whole(reader, pb_read_numbers(field, &indices));
    vec_for_each (index, &indices)
        vec_push(&reader->profile->comments, reader_string(reader, *index));
}

static void read_header_field(struct pprof_reader *reader, const struct pb_field *field)
{
    struct profile *profile = reader->profile;
    switch (field->number) {
    case PPROF_SAMPLE_TYPE:
        if (reader_expect(reader, profile->metrics.len < PROFILE_MAX_METRICS,
                          "it has more than the limit of 64 sample types"))
            vec_push(&profile->metrics, read_metric(reader, field->body));
        break;
    case PPROF_DROP_FRAMES:
        profile->drop_frames = reader_string(reader, field->value);
        break;
    case PPROF_KEEP_FRAMES:
        profile->keep_frames = reader_string(reader, field->value);
        break;
    case PPROF_TIME:
        reader_expect(reader, !profile->start_unix_ns,
                      "several profiles were concatenated; combine them with `auger merge`");
        profile->start_unix_ns = (int64_t)field->value;
        break;
    case PPROF_DURATION:
        profile->duration_ns = (int64_t)field->value;
        break;
    case PPROF_PERIOD_TYPE:
        profile->period_type = read_metric(reader, field->body);
        break;
    case PPROF_PERIOD:
        profile->period = (int64_t)field->value;
        break;
    case PPROF_COMMENT:
        read_comments(reader, field);
        break;
    case PPROF_DEFAULT_SAMPLE_TYPE:
        profile->default_metric = reader_string(reader, field->value);
        break;
    default:
        profile->doc_url = reader_string(reader, field->value);
    }
}

static void read_mapping(struct pprof_reader *reader, const struct pb_field *field)
{
    struct pb_record record = reader_record(reader, field->body);
    const uint64_t *value = record.value;
    struct mapping mapping = {
        .start = value[2],
        .limit = value[3],
        .file_offset = value[4],
        .file = reader_string(reader, value[5]),
        .build_id = reader_string(reader, value[6]),
        .flags = (value[7] ? MAPPING_HAS_FUNCTIONS : 0) | (value[8] ? MAPPING_HAS_FILENAMES : 0) |
                 (value[9] ? MAPPING_HAS_LINES : 0) | (value[10] ? MAPPING_HAS_INLINES : 0),
    };
    id_map_add(reader, &reader->mappings, value[1], profile_mapping(reader->profile, mapping));
}

static void read_function(struct pprof_reader *reader, const struct pb_field *whole)
{
    uint64_t value[6] = { 0 }, origin = 0, signature = 0;
    struct cursor message = whole->body;
    pb_take_numbers(&message, value, ARRAY_LEN(value));
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.number < ARRAY_LEN(value))
            value[field.number] = field.value;
        else if (field.number == PPROF_FUNCTION_ORIGIN && reader->version &&
                 field.value < ORIGIN_COUNT)
            origin = field.value;
        else if (field.number == PPROF_FUNCTION_SIGNATURE && reader->version)
            signature = field.value;
    }
    reader_expect_whole(reader, !message.bad);
    struct function function = { reader_string(reader, value[2]),
                                 reader_string(reader, value[3]),
                                 reader_string(reader, value[4]),
                                 line_number(value[5]),
                                 (uint32_t)origin,
                                 reader_string(reader, signature) };
    struct profile *profile = reader->profile;
    id_map_add(reader, &reader->functions, value[1],
               profile->is_only_merged ? profile_new_function(profile, function)
                                       : profile_function(profile, function));
}

// Puts the fields numbered below `count` in `value`, which starts as zeros.
static inline __attribute__((always_inline)) void
read_numbers(struct pprof_reader *reader, struct cursor message, uint64_t *value, size_t count)
{
    pb_take_numbers(&message, value, count);
    for (struct pb_field field; pb_next(&message, &field);)
        if (field.number < count)
            value[field.number] = field.value;
    reader_expect_whole(reader, !message.bad);
}

static struct line read_line(struct pprof_reader *reader, struct cursor message)
{
    uint64_t value[4] = { 0 };
    read_numbers(reader, message, value, ARRAY_LEN(value));
    uint32_t function = id_map_find(&reader->functions, value[1]);
    reader_expect(reader, function, "a location refers to a function that is not in the file");
    return (struct line){ function, line_number(value[2]), line_number(value[3]) };
}

static void read_location(struct pprof_reader *reader, const struct pb_field *whole)
{
    uint64_t value[6] = { 0 };
    reader->lines.len = 0;
    struct cursor message = whole->body;
    pb_take_numbers(&message, value, 4);
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.number == 4)
            vec_push(&reader->lines, read_line(reader, field.body));
        else if (field.number < ARRAY_LEN(value))
            value[field.number] = field.value;
    }
    reader_expect_whole(reader, !message.bad);
    struct location location = { .address = value[3],
                                 .mapping = id_map_find(&reader->mappings, value[2]),
                                 .line_count = (uint32_t)reader->lines.len,
                                 .is_folded = value[5] };
    struct profile *profile = reader->profile;
    const struct line *lines = reader->lines.items;
    id_map_add(reader, &reader->locations, value[1],
               profile->is_only_merged ? profile_new_location(profile, &location, lines)
                                       : profile_location(profile, location, lines));
}

uint32_t reader_label_set(struct pprof_reader *reader, struct cursor message, unsigned number)
{
    reader->labels.len = 0;
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.number != number)
            continue;
        uint64_t value[5] = { 0 };
        read_numbers(reader, field.body, value, ARRAY_LEN(value));
        struct label label = { .key = reader_string(reader, value[1]),
                               .text = reader_string(reader, value[2]) };
        if (!label.text) {
            label.number = (int64_t)value[3];
            label.unit = reader_string(reader, value[4]);
        }
        // In another tool's file an empty label may be a text or a number, so pprof drops it.
        if (label.text || label.number || label.unit || reader->version)
            vec_push(&reader->labels, label);
    }
    reader_expect_whole(reader, !message.bad);
    return profile_label_set(reader->profile, reader->labels.items, reader->labels.len);
}

// These return where the problem is, or NULL.

static const uint8_t *read_section(struct pprof_reader *reader, const field_vec *fields,
                                   void (*read)(struct pprof_reader *, const struct pb_field *))
{
    vec_for_each (start, fields) {
        struct cursor rest = { *start, (size_t)(reader->end - *start), false };
        struct pb_field field = { 0 };
        pb_next(&rest, &field);
        read(reader, &field);
        if (reader->problem)
            return *start;
    }
    return NULL;
}

static bool has_expected_type(const struct pb_field *field)
{
    if (field->number <= PPROF_STRING || field->number == PPROF_PERIOD_TYPE)
        return field->type == WIRE_BYTES;
    return field->type == WIRE_VARINT || field->number == PPROF_COMMENT ||
           field->number > PPROF_DOC_URL;
}

static str_id intern(struct pprof_reader *reader, const struct pb_field *field)
{
    struct profile *profile = reader->profile;
    const char *text = (const char *)field->body.at;
    return profile->is_only_merged ? strtab_append(&profile->strings, text, field->body.left)
                                   : strtab_add_n(&profile->strings, text, field->body.left);
}

static void index_field(struct pprof_reader *reader, const struct pb_field *field,
                        const uint8_t *start, struct sections *sections)
{
    if (field->number == PPROF_SAMPLE) {
        sections->sample_count++;
    } else if (field->number == PPROF_STRING) {
        reader_expect(reader, reader->strings.len || !field->body.left,
                      "the first string is not empty");
        vec_push(&reader->strings, intern(reader, field));
    } else if (field->number == PPROF_ORIGINAL_STRING) {
        if (reader->version && reader->strings.len > 1)
            vec_last(&reader->strings) = intern(reader, field);
    } else if (field->number == PPROF_MAPPING) {
        vec_push(&sections->mappings, start);
    } else if (field->number == PPROF_FUNCTION) {
        vec_push(&sections->functions, start);
    } else if (field->number == PPROF_LOCATION) {
        vec_push(&sections->locations, start);
    } else if (field->number <= PPROF_DOC_URL) {
        vec_push(&sections->header, start);
    } else if (field->number == PPROF_VERSION) {
        reader->version = MAX(reader->version, field->value);
    } else if (field->number > PPROF_VERSION) {
        vec_push(&sections->extensions, start);
    }
}

static const uint8_t *index_sections(struct pprof_reader *reader, struct bytes data,
                                     struct sections *sections)
{
    for (struct cursor file = cursor_over(data);
         file.left && reader->version <= FILE_FORMAT_VERSION;) {
        const uint8_t *start = file.at;
        struct pb_field field;
        if (!reader_expect(reader, pb_next(&file, &field), "a field is cut off or malformed") ||
            !reader_expect(reader, has_expected_type(&field), "a field has the wrong type"))
            return start;
        index_field(reader, &field, start, sections);
        if (reader->problem)
            return start;
    }
    return reader_expect(reader, reader->strings.len, "it has no string table")
               ? NULL
               : data.data + data.size;
}

struct tables {
    struct pprof_reader *reader;
    const struct sections *sections;
    const uint8_t *fault;
};

static void *read_tables(void *argument)
{
    struct tables *tables = argument;
    struct pprof_reader *reader = tables->reader;
    const struct sections *sections = tables->sections;
    const uint8_t *fault = read_section(reader, &sections->header, read_header_field);
    fault = fault ? fault : read_section(reader, &sections->mappings, read_mapping);
    fault = fault ? fault : read_section(reader, &sections->functions, read_function);
    tables->fault = fault ? fault : read_section(reader, &sections->locations, read_location);
    return NULL;
}

// Most files count their locations from 1, as a profile does. So where the tables take about as
// long as placing the samples, that is done meanwhile, and done again if the guess was wrong.
static struct placement read_tables_and_place(struct tables *tables, struct bytes data)
{
    size_t samples = tables->sections->sample_count, locations = tables->sections->locations.len;
    const struct id_map *real = &tables->reader->locations;
    pthread_t thread;
    if (locations >= samples / 2 &&
        thread_try_start("auger-tables", read_tables, tables, &thread)) {
        CLEANUP(id_map_deinit) struct id_map guess = { 0 };
        vec_resize(&guess.dense, locations + 1);
        for (uint32_t id = 0; id <= locations; id++)
            guess.dense.items[id] = id;
        struct placement placement = place_samples(data, samples, &guess, locations + 1);
        pthread_join(thread, NULL);
        if (!memcmp(guess.dense.items, real->dense.items, (locations + 1) * sizeof(uint32_t)))
            return placement;
        placement_deinit(&placement);
    } else {
        read_tables(tables);
    }
    return tables->fault
               ? (struct placement){ 0 }
               : place_samples(data, samples, real, tables->reader->profile->locations.len);
}

static const uint8_t *read_sections(struct pprof_reader *reader, struct bytes data,
                                    const struct sections *sections)
{
    vec_resize(&reader->mappings.dense, 2 * sections->mappings.len + 1);
    vec_resize(&reader->functions.dense, 2 * sections->functions.len + 1);
    vec_resize(&reader->locations.dense, 2 * sections->locations.len + 1);
    vec_resize(&reader->label_sets, 1);
    profile_expect(reader->profile, sections->functions.len, sections->locations.len);
    struct tables tables = { reader, sections, NULL };
    CLEANUP(placement_deinit) struct placement placement = { 0 };
    if (samples_need_placing(data, sections->sample_count))
        placement = read_tables_and_place(&tables, data);
    else
        read_tables(&tables);
    const uint8_t *fault = tables.fault
                               ? tables.fault
                               : reader_samples(reader, data, sections->sample_count, &placement);
    return fault || !reader->version
               ? fault
               : read_section(reader, &sections->extensions, reader_extension);
}

static void reader_deinit(struct pprof_reader *reader)
{
    vec_free(&reader->strings);
    vec_free(&reader->samples);
    vec_free(&reader->label_sets);
    vec_free(&reader->labels);
    vec_free(&reader->lines);
    id_map_deinit(&reader->mappings);
    id_map_deinit(&reader->functions);
    id_map_deinit(&reader->locations);
}

static void sections_deinit(struct sections *sections)
{
    vec_free(&sections->header);
    vec_free(&sections->mappings);
    vec_free(&sections->functions);
    vec_free(&sections->locations);
    vec_free(&sections->extensions);
}

bool pprof_read(struct bytes data, struct profile *profile, struct error *error)
{
    CLEANUP(reader_deinit)
    struct pprof_reader reader = { .profile = profile, .end = data.data + data.size };
    CLEANUP(sections_deinit) struct sections sections = { 0 };
    const uint8_t *fault = index_sections(&reader, data, &sections);
    if (reader.version > FILE_FORMAT_VERSION)
        return error_set(error,
                         "it has format version %" PRIu64
                         ", and this Auger reads up to version %d; upgrade Auger",
                         reader.version, FILE_FORMAT_VERSION);
    fault = fault ? fault : read_sections(&reader, data, &sections);
    if (fault)
        return error_set(error, "damaged pprof data at byte %td: %s", fault - data.data,
                         reader.problem);
    if (!profile->metrics.len)
        return error_set(error, "the pprof data has no sample types, so it holds no measurements");
    return true;
}

bool pprof_detect(struct bytes data)
{
    enum {
        ENOUGH_FIELDS = 4
    };
    struct cursor file = cursor_over(data);
    int known = 0;
    for (struct pb_field field; known < ENOUGH_FIELDS && pb_next(&file, &field);) {
        if (field.number == PPROF_VERSION)
            return true;
        if (!has_expected_type(&field))
            return false;
        known += field.number <= PPROF_DOC_URL;
    }
    return known == ENOUGH_FIELDS || (known && !file.bad);
}

bool pprof_may_start(struct bytes start)
{
    struct cursor file = cursor_over(start);
    uint64_t tag = cursor_uleb(&file);
    struct pb_field first = { .number = tag >> 3, .type = tag & 7 };
    return first.number && has_expected_type(&first);
}
