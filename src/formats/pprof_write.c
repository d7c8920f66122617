// The file's strings, mappings and functions have the ids that they have in memory. So have its
// locations, unless it is packed tightly.
#include "formats/pprof_write.h"

#include "base/sort.h"
#include "formats/gzip.h"
#include "formats/pprof_extension_write.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_findings.h"
#include "formats/protobuf.h"
#include "os/thread.h"

enum {
    SMALLEST_PIECE = 256 << 10,
    LARGEST_PIECE = 4 << 20,
    LOOK_AHEAD = 16,
    // Outside these counts of samples, tighter compression takes longer than its bytes are worth.
    FEWEST_SAMPLES_PACKED_TIGHTLY = 2000,
    MOST_SAMPLES_PACKED_TIGHTLY = 20000,
    MOST_SAMPLES_PACKED_COMPACTLY = 100000
};

// What the file holds so far.
struct pprof_appender {
    bool started;
    bool is_final; // it gets one member, and never grows
    int64_t start_unix_ns;
    size_t metrics, strings, mappings, functions, locations, comments;
    // Each location's id in the file, and the reverse. Both are empty where ids are as in memory.
    u32_vec location_ids, ordered_locations;
    uint32_t sample_count;
    u32_vec positions; // of each sample's first record, counted from 1; 0 when it has none
    i64_vec values;
    struct written_extensions extensions;
};

struct member {
    struct gzip_writer *gzip;
    buffer pending;
    // A whole file is packed on another thread, while its next piece is encoded.
    bool may_use_thread, has_thread;
    pthread_t thread;
    buffer being_packed;
};

static void *pack(void *argument)
{
    struct member *member = argument;
    gzip_add(member->gzip, buffer_bytes(&member->being_packed));
    member->being_packed.len = 0;
    return NULL;
}

static void flush(struct member *member, bool is_last)
{
    if (member->has_thread)
        pthread_join(member->thread, NULL);
    buffer empty = member->being_packed;
    member->being_packed = member->pending;
    member->pending = empty;
    member->has_thread = member->may_use_thread && !is_last &&
                         thread_try_start("auger-pack", pack, member, &member->thread);
    if (!member->has_thread)
        pack(member);
}

static void add_header(struct pprof_appender *file, const struct profile *profile, buffer *out)
{
    if (!file->started) {
        pb_add_number(out, PPROF_VERSION, FILE_FORMAT_VERSION);
        vec_for_each (metric, &profile->metrics)
            pb_add_record(out, PPROF_SAMPLE_TYPE, metric->name, metric->unit);
        pb_add_number(out, PPROF_TIME, (uint64_t)profile->start_unix_ns);
        file->started = true;
        file->metrics = profile->metrics.len;
        file->start_unix_ns = profile->start_unix_ns;
    }
    pb_add_record(out, PPROF_PERIOD_TYPE, profile->period_type.name, profile->period_type.unit);
    pb_add_number(out, PPROF_PERIOD, (uint64_t)profile->period);
    pb_add_number(out, PPROF_DURATION, (uint64_t)profile->duration_ns);
    pb_add_number(out, PPROF_DEFAULT_SAMPLE_TYPE, profile->default_metric);
    pb_add_number(out, PPROF_DROP_FRAMES, profile->drop_frames);
    pb_add_number(out, PPROF_KEEP_FRAMES, profile->keep_frames);
    pb_add_number(out, PPROF_DOC_URL, profile->doc_url);
    while (file->comments < profile->comments.len)
        pb_add_number(out, PPROF_COMMENT, profile->comments.items[file->comments++]);
}

static void add_mapping(const struct profile *profile, size_t id, buffer *out)
{
    const struct mapping *mapping = &profile->mappings.items[id];
    pb_add_record(out, PPROF_MAPPING, id, mapping->start, mapping->limit, mapping->file_offset,
                  mapping->file, mapping->build_id, !!(mapping->flags & MAPPING_HAS_FUNCTIONS),
                  !!(mapping->flags & MAPPING_HAS_FILENAMES),
                  !!(mapping->flags & MAPPING_HAS_LINES), !!(mapping->flags & MAPPING_HAS_INLINES));
}

static void add_function(const struct profile *profile, size_t id, buffer *out)
{
    const struct function *function = &profile->functions.items[id];
    size_t begun = pb_begin(out, PPROF_FUNCTION);
    pb_add_numbers(out, id, function->name, function->system_name, function->file,
                   function->start_line);
    pb_add_number(out, PPROF_FUNCTION_ORIGIN, function->origin);
    pb_add_number(out, PPROF_FUNCTION_SIGNATURE, function->signature);
    pb_end(out, begun);
}

static int compare_locations(const void *left, const void *right, void *locations)
{
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const struct location *a = (struct location *)locations + first,
                          *b = (struct location *)locations + second;
    return COMPARE(a->mapping, b->mapping)
               ?: COMPARE(a->address, b->address)
                      ?: COMPARE(first, second);
}

// Neighbours in the code have much in common, so in that order they pack into a quarter less.
static void number_locations_by_address(struct pprof_appender *file, const struct profile *profile)
{
    u32_vec *ordered = &file->ordered_locations;
    for (uint32_t id = 0; id < profile->locations.len; id++)
        vec_push(ordered, id);
    qsort_r(ordered->items + 1, ordered->len - 1, sizeof *ordered->items, compare_locations,
            profile->locations.items);
    vec_resize(&file->location_ids, ordered->len);
    for (uint32_t id = 0; id < ordered->len; id++)
        file->location_ids.items[ordered->items[id]] = id;
}

static uint32_t renumbered(const u32_vec *ids, size_t id)
{
    return ids->len ? ids->items[id] : (uint32_t)id;
}

static void add_location(const struct pprof_appender *file, const struct profile *profile,
                         size_t id, buffer *out)
{
    uint32_t in_memory = renumbered(&file->ordered_locations, id);
    const struct location *location = &profile->locations.items[in_memory];
    const struct line *lines = profile_lines(profile, in_memory);
    size_t begun = pb_begin(out, PPROF_LOCATION);
    pb_add_numbers(out, id, location->mapping, location->address);
    for (uint32_t i = 0; i < location->line_count; i++)
        if (lines[i].function) // pprof refuses a line without one
            pb_add_record(out, 4, lines[i].function, lines[i].line, lines[i].column);
    pb_add_number(out, 5, location->is_folded);
    pb_end(out, begun);
}

static void add_tables(struct pprof_appender *file, const struct profile *profile, buffer *out)
{
    while (file->strings < profile->strings.texts.len) {
        const char *text = profile_text(profile, (str_id)file->strings++);
        pb_add_text(out, PPROF_STRING, PPROF_ORIGINAL_STRING,
                    (struct bytes){ (const uint8_t *)text, strlen(text) });
    }
    while (file->mappings + 1 < profile->mappings.len)
        add_mapping(profile, ++file->mappings, out);
    while (file->functions + 1 < profile->functions.len)
        add_function(profile, ++file->functions, out);
    while (file->locations + 1 < profile->locations.len)
        add_location(file, profile, ++file->locations, out);
}

// Each stack's place in a depth-first walk. Neighbours in that order share their callers, which
// makes the file smaller and quicker to read.
static uint32_t *depth_first_ranks(const struct profile *profile)
{
    const struct stack *stacks = profile->stacks.items;
    uint32_t *ranks = xcalloc(profile->stacks.len, sizeof *ranks);
    AUTO_FREE uint32_t *descendants = xcalloc(profile->stacks.len, sizeof *descendants);
    for (size_t id = profile->stacks.len - 1; id; id--) {
        ranks[id] = descendants[stacks[id].parent] + 1;
        descendants[stacks[id].parent] += descendants[id] + 1;
    }
    for (size_t id = 1; id < profile->stacks.len; id++)
        ranks[id] += ranks[stacks[id].parent];
    return ranks;
}

// The samples that differ from the file's, in the order to write them. The low halves are ids.
static u64_vec changed_samples(const struct pprof_appender *file, const struct profile *profile)
{
    size_t metrics = profile->metrics.len;
    AUTO_FREE uint32_t *ranks = file->sample_count ? NULL : depth_first_ranks(profile);
    u64_vec order = { 0 };
    for (size_t id = 0; id < profile->samples.len; id++) {
        bool changed = false;
        for (size_t at = id * metrics; at < (id + 1) * metrics; at++)
            changed |=
                profile->values.items[at] != (at < file->values.len ? file->values.items[at] : 0);
        uint32_t stack = changed ? profile->samples.items[id].stack : 0;
        if (changed)
            vec_push(&order, (uint64_t)(ranks ? ranks[stack] : stack) << 32 | id);
    }
    sort_by_upper_half(&order);
    return order;
}

static void encode_stack(const struct pprof_appender *file, const struct profile *profile,
                         uint32_t stack, buffer *out)
{
    out->len = 0;
    for (; stack; stack = profile->stacks.items[stack].parent)
        if (profile->stacks.items[stack].location)
            pb_add_varint(out,
                          renumbered(&file->location_ids, profile->stacks.items[stack].location));
}

// Readers add up equal samples, so a sample that is in the file already gets only its change.
static void add_value_changes(const struct pprof_appender *file, const struct profile *profile,
                              uint32_t id, buffer *out)
{
    size_t metrics = profile->metrics.len, begun = pb_begin(out, 2);
    for (size_t at = id * metrics; at < (id + 1) * metrics; at++)
        pb_add_varint(out, (uint64_t)profile->values.items[at] -
                               (uint64_t)(at < file->values.len ? file->values.items[at] : 0));
    pb_end(out, begun);
}

// Each label set is encoded once, however many samples have it.
struct encoded_labels {
    buffer bytes;
    struct u64_map places; // a set's start in the upper half, and its size
};

static void add_labels(struct encoded_labels *encoded, const struct profile *profile, uint32_t set,
                       buffer *out)
{
    uint64_t *place = u64_map_slot(&encoded->places, set);
    if (!*place) {
        uint64_t start = encoded->bytes.len;
        pprof_add_labels(profile, set, 3, &encoded->bytes);
        *place = start << 32 | (encoded->bytes.len - start);
    }
    if (*place)
        buffer_add(out, encoded->bytes.items + (*place >> 32), (uint32_t)*place);
}

static void note_positions(struct pprof_appender *file, const struct profile *profile,
                           const u64_vec *order)
{
    vec_resize(&file->positions, profile->samples.len);
    vec_for_each (item, order) {
        uint32_t *position = &file->positions.items[(uint32_t)*item];
        file->sample_count++;
        *position = *position ? *position : file->sample_count;
    }
}

static void add_samples(const struct pprof_appender *file, const struct profile *profile,
                        u64_vec order, struct member *member)
{
    AUTO_VEC buffer locations = { 0 };
    struct encoded_labels labels = { 0 };
    uint32_t encoded_stack = 0;
    // Each piece waits for a thread to start, so a large file has large ones.
    size_t piece_size = MIN(MAX(4 * order.len, SMALLEST_PIECE), LARGEST_PIECE);
    buffer *out = &member->pending;
    vec_for_each (item, &order) {
        uint32_t id = (uint32_t)*item;
        if (item + LOOK_AHEAD < order.items + order.len) {
            uint32_t coming = (uint32_t)item[LOOK_AHEAD];
            __builtin_prefetch(&profile->samples.items[coming]);
            __builtin_prefetch(profile_values(profile, coming));
        }
        struct sample sample = profile->samples.items[id];
        if (sample.stack != encoded_stack)
            encode_stack(file, profile, sample.stack, &locations);
        encoded_stack = sample.stack;
        size_t begun = pb_begin(out, PPROF_SAMPLE);
        pb_add_bytes(out, 1, buffer_bytes(&locations));
        add_value_changes(file, profile, id, out);
        add_labels(&labels, profile, sample.label_set, out);
        pb_end(out, begun);
        if (out->len >= piece_size)
            flush(member, false);
    }
    vec_free(&labels.bytes);
    u64_map_deinit(&labels.places);
}

// What follows the samples.
struct ending {
    struct pprof_appender *file;
    const struct profile *profile;
    buffer bytes, packed;
};

static void encode_ending(struct ending *ending)
{
    struct pprof_appender *file = ending->file;
    if (file->is_final)
        pprof_add_warning_texts(ending->profile, &ending->bytes);
    extensions_write(&file->extensions, ending->profile, file->positions.items, &ending->bytes);
}

static void *encode_and_pack_ending(void *argument)
{
    struct ending *ending = argument;
    encode_ending(ending);
    if (ending->bytes.len)
        ending->packed = gzip_pack_ending(buffer_bytes(&ending->bytes), GZIP_FAST);
    return NULL;
}

static void add_member(struct pprof_appender *file, const struct profile *profile,
                       enum gzip_level level, buffer *out)
{
    AUTO_VEC u64_vec order = changed_samples(file, profile);
    note_positions(file, profile, &order);
    // In a long file the timeline takes as long as the samples, so the two are done side by side.
    bool is_long = file->is_final && level == GZIP_FAST;
    struct ending ending = { .file = file, .profile = profile };
    pthread_t thread;
    bool has_thread =
        is_long && thread_try_start("auger-ending", encode_and_pack_ending, &ending, &thread);
    struct member member = { .gzip = is_long ? gzip_begin_long(out, level) : gzip_begin(out, level),
                             .may_use_thread = file->is_final };
    add_header(file, profile, &member.pending);
    add_tables(file, profile, &member.pending);
    add_samples(file, profile, order, &member);
    flush(&member, true);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        encode_ending(&ending);
    gzip_end_with(member.gzip, buffer_bytes(&ending.bytes), buffer_bytes(&ending.packed));
    vec_free(&ending.bytes);
    vec_free(&ending.packed);
    vec_free(&member.pending);
    vec_free(&member.being_packed);
}

struct pprof_appender *pprof_appender_create(void)
{
    return xcalloc(1, sizeof(struct pprof_appender));
}

void pprof_appender_destroy(struct pprof_appender *appender)
{
    if (!appender)
        return;
    vec_free(&appender->location_ids);
    vec_free(&appender->ordered_locations);
    vec_free(&appender->positions);
    vec_free(&appender->values);
    written_extensions_deinit(&appender->extensions);
    free(appender);
}

bool pprof_append(struct pprof_appender *appender, const struct profile *profile, buffer *out)
{
    if (appender->started && (appender->metrics != profile->metrics.len ||
                              appender->start_unix_ns != profile->start_unix_ns ||
                              !extensions_only_grew(&appender->extensions, profile)))
        return false;
    add_member(appender, profile, GZIP_FAST, out);
    appender->values.len = 0;
    vec_append(&appender->values, profile->values.items, profile->values.len);
    return true;
}

void pprof_appender_keep_ticks(struct pprof_appender *appender, const struct timeline *timeline)
{
    appender->extensions.ticks = timeline->ticks.len;
    appender->extensions.timeline_generation = timeline->generation;
}

static enum gzip_level level_for(size_t samples)
{
    if (samples >= FEWEST_SAMPLES_PACKED_TIGHTLY && samples <= MOST_SAMPLES_PACKED_TIGHTLY)
        return GZIP_TIGHT;
    return samples > MOST_SAMPLES_PACKED_COMPACTLY ? GZIP_FAST : GZIP_COMPACT;
}

void pprof_write(const struct profile *profile, buffer *out)
{
    struct pprof_appender *file = pprof_appender_create();
    file->is_final = true;
    enum gzip_level level = level_for(profile->samples.len);
    if (level == GZIP_TIGHT)
        number_locations_by_address(file, profile);
    add_member(file, profile, level, out);
    pprof_appender_destroy(file);
}
