#include "formats/pprof_extension_write.h"

#include "base/sort.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_findings.h"
#include "formats/protobuf.h"
#include "os/large_table.h"

enum {
    MOST_COLUMNS = 6,
    LOOK_AHEAD = 16
};

// Rows stored column by column, which compresses far better than a message for each.
struct columns {
    buffer column[MOST_COLUMNS];
};

#define ZIGZAG_STEP(from, to) zigzag_encode((int64_t)((uint64_t)(to) - (uint64_t)(from)))

// Adds the columns as fields 1, 2 and so on, and frees them.
static void flush_columns(struct columns *columns, buffer *out)
{
    for (unsigned i = 0; i < MOST_COLUMNS; i++) {
        if (columns->column[i].len)
            pb_add_bytes(out, i + 1, buffer_bytes(&columns->column[i]));
        vec_free(&columns->column[i]);
    }
}

static void add_table(struct columns *columns, unsigned field, buffer *out)
{
    size_t begun = pb_begin(out, field);
    flush_columns(columns, out);
    pb_end(out, begun);
}

void written_extensions_deinit(struct written_extensions *written)
{
    u64_map_deinit(&written->label_sets);
    vec_free(&written->facts);
    vec_free(&written->tallies);
    vec_free(&written->findings);
    vec_free(&written->processes);
    vec_free(&written->regions);
    vec_free(&written->memory);
}

static bool markers_only_grew(const struct written_extensions *written,
                              const struct attachments *attached)
{
    if (!written->markers || attached->markers.len < written->markers)
        return !written->markers;
    const struct marker *a = &written->last_marker,
                        *b = &attached->markers.items[written->markers - 1];
    return a->start_ns == b->start_ns && a->duration_ns == b->duration_ns && a->name == b->name &&
           a->label_set == b->label_set;
}

static bool counters_only_grew(const struct written_extensions *written,
                               const struct attachments *attached)
{
    if (!written->counters || attached->counters.len < written->counters)
        return !written->counters;
    const struct counter_point *a = &written->last_counter,
                               *b = &attached->counters.items[written->counters - 1];
    return a->time_ns == b->time_ns && a->name == b->name && a->label_set == b->label_set;
}

#define SIZE_OF_ITEMS(table) ((table)->len * sizeof *(table)->items)

bool extensions_only_grew(const struct written_extensions *written, const struct profile *profile)
{
    const struct attachments *attached = &profile->attached;
    return (!written->ticks || (written->timeline_generation == profile->timeline.generation &&
                                written->ticks <= profile->timeline.ticks.len)) &&
           markers_only_grew(written, attached) && counters_only_grew(written, attached) &&
           written->facts.len <= SIZE_OF_ITEMS(&attached->facts) &&
           written->processes.len <= SIZE_OF_ITEMS(&attached->processes);
}

void pprof_add_labels(const struct profile *profile, uint32_t label_set, unsigned field,
                      buffer *out)
{
    struct label_set set = profile->label_sets.items[label_set];
    for (uint32_t i = 0; i < set.count; i++) {
        const struct label *label = &profile->labels.items[set.first + i];
        pb_add_record(out, field, label->key, label->text, label->number, label->unit);
    }
}

// The set's id in the file, where it is added on first use.
static uint64_t label_set_id(struct written_extensions *written, const struct profile *profile,
                             uint32_t label_set, buffer *out)
{
    if (!label_set)
        return 0;
    uint64_t *id = u64_map_slot(&written->label_sets, label_set);
    if (!*id) {
        *id = written->label_sets.count;
        size_t begun = pb_begin(out, PPROF_LABEL_SET);
        pprof_add_labels(profile, label_set, 1, out);
        pb_end(out, begun);
    }
    return *id;
}

// The ticks from `first` on, by sample and then by metric. The low half of each item is an index.
static u64_vec order_ticks(const struct timeline *timeline, size_t first, const uint32_t *positions)
{
    const struct tick *ticks = timeline->ticks.items;
    u64_vec order = { 0 };
    table_reserve(&order, timeline->ticks.len - MIN(first, timeline->ticks.len));
    bool is_by_metric = true; // within each sample
    for (size_t i = first; i < timeline->ticks.len; i++) {
        if (positions[ticks[i].sample])
            vec_push(&order, (uint64_t)ticks[i].metric << 32 | i);
        is_by_metric &= i == first || tick_series(&ticks[i - 1]) <= tick_series(&ticks[i]);
    }
    if (!is_by_metric)
        sort_by_upper_half(&order);
    vec_for_each (item, &order)
        *item = (uint64_t)positions[ticks[(uint32_t)*item].sample] << 32 | (uint32_t)*item;
    sort_by_upper_half(&order);
    return order;
}

static void add_timeline(const struct timeline *timeline, size_t first, const uint32_t *positions,
                         buffer *out)
{
    enum {
        SAMPLE,
        METRIC,
        LENGTH,
        SLOT,
        SLOTS,
        VALUE,
        SLOT_NS_FIELD = 7
    };
    const struct tick *ticks = timeline->ticks.items;
    AUTO_VEC u64_vec order = order_ticks(timeline, first, positions);
    if (!order.len)
        return;
    struct columns table = { 0 };
    uint32_t position = 1;
    for (size_t start = 0, end = 0; start < order.len; start = end) {
        const struct tick *head = &ticks[(uint32_t)order.items[start]];
        for (uint32_t slot = 0; end < order.len; end++) {
            const struct tick *tick = &ticks[(uint32_t)order.items[end]];
            __builtin_prefetch(&ticks[(uint32_t)order.items[MIN(end + LOOK_AHEAD, order.len - 1)]]);
            if (tick->sample != head->sample || tick->metric != head->metric)
                break;
            pb_add_varint(&table.column[SLOT], ZIGZAG_STEP(slot, tick->slot));
            pb_add_varint(&table.column[SLOTS], tick->slots);
            pb_add_varint(&table.column[VALUE], zigzag_encode(tick->value));
            slot = tick->slot;
        }
        pb_add_varint(&table.column[SAMPLE], positions[head->sample] - position);
        pb_add_varint(&table.column[METRIC], head->metric);
        pb_add_varint(&table.column[LENGTH], end - start);
        position = positions[head->sample];
    }
    size_t begun = pb_begin(out, PPROF_TIMELINE);
    flush_columns(&table, out);
    pb_add_number(out, SLOT_NS_FIELD, (uint64_t)timeline->slot_ns);
    pb_end(out, begun);
}

static void add_markers(struct written_extensions *written, const struct profile *profile,
                        buffer *out)
{
    struct columns table = { 0 };
    for (int64_t time_ns = 0; written->markers < profile->attached.markers.len;
         written->markers++) {
        struct marker marker = profile->attached.markers.items[written->markers];
        pb_add_varint(&table.column[0], ZIGZAG_STEP(time_ns, marker.start_ns));
        pb_add_varint(&table.column[1], (uint64_t)marker.duration_ns);
        pb_add_varint(&table.column[2], marker.name);
        pb_add_varint(&table.column[3], marker.kind);
        pb_add_varint(&table.column[4], label_set_id(written, profile, marker.label_set, out));
        time_ns = marker.start_ns;
        written->last_marker = marker;
    }
    if (table.column[0].len)
        add_table(&table, PPROF_MARKERS, out);
}

static void add_counters(struct written_extensions *written, const struct profile *profile,
                         buffer *out)
{
    struct columns table = { 0 };
    for (int64_t time_ns = 0; written->counters < profile->attached.counters.len;
         written->counters++) {
        struct counter_point point = profile->attached.counters.items[written->counters];
        pb_add_varint(&table.column[0], ZIGZAG_STEP(time_ns, point.time_ns));
        buffer_add(&table.column[1], &point.value, sizeof point.value);
        pb_add_varint(&table.column[2], point.name);
        pb_add_varint(&table.column[3], point.unit);
        pb_add_varint(&table.column[4], label_set_id(written, profile, point.label_set, out));
        time_ns = point.time_ns;
        written->last_counter = point;
    }
    if (table.column[0].len)
        add_table(&table, PPROF_COUNTERS, out);
}

static void add_code(const struct code *code, buffer *out)
{
    size_t begun = pb_begin(out, PPROF_CODE);
    pb_add_numbers(out, code->mapping, code->function, code->address);
    pb_add_bytes(out, 4, code->bytes);
    struct columns table = { 0 };
    struct code_line previous = { 0 };
    for (size_t i = 0; i < code->line_count; previous = code->lines[i++]) {
        pb_add_varint(&table.column[0], ZIGZAG_STEP(previous.offset, code->lines[i].offset));
        pb_add_varint(&table.column[1], code->lines[i].file);
        pb_add_varint(&table.column[2], ZIGZAG_STEP(previous.line, code->lines[i].line));
    }
    add_table(&table, 5, out);
    for (size_t i = 0; i < code->target_count; i++) {
        pb_add_varint(&table.column[0], ZIGZAG_STEP(code->address, code->targets[i].address));
        pb_add_varint(&table.column[1], code->targets[i].name);
    }
    add_table(&table, 6, out);
    pb_end(out, begun);
}

static void add_source(const struct source_excerpt *excerpt, buffer *out)
{
    size_t begun = pb_begin(out, PPROF_SOURCE);
    pb_add_numbers(out, excerpt->file, excerpt->first_line);
    pb_add_text(out, 3, 4, excerpt->text);
    pb_end(out, begun);
}

// Whether the entry is new or differs from its copy, which is then brought up to date.
// A difference in padding alone only costs a repeated entry.
static bool update_copy(buffer *copy, size_t index, const void *entry, size_t size)
{
    if (index * size >= copy->len)
        vec_resize(copy, (index + 1) * size);
    else if (memcmp(copy->items + index * size, entry, size) == 0)
        return false;
    memcpy(copy->items + index * size, entry, size);
    return true;
}

#define for_each_changed(entry, table)                                                   \
    vec_for_each (entry, &attached->table)                                               \
        if (update_copy(&written->table, (size_t)((entry)-attached->table.items), entry, \
                        sizeof *(entry)))

static void add_changed_entries(struct written_extensions *written, const struct profile *profile,
                                buffer *out)
{
    const struct attachments *attached = &profile->attached;
    for_each_changed(fact, facts)
    {
        pb_add_record(out, PPROF_FACT, fact->key, fact->text);
    }
    for_each_changed(tally, tallies)
    {
        pb_add_record(out, PPROF_TALLY, tally->key, tally->count);
    }
    for_each_changed(region, regions)
    {
        pb_add_record(out, PPROF_REGION_TOTAL, region->name, region->count, region->total_ns);
    }
    for_each_changed(process, processes)
    {
        uint64_t labels = label_set_id(written, profile, process->label_set, out);
        pb_add_record(out, PPROF_PROCESS, process - attached->processes.items, labels,
                      process->parent_pid, process->command, process->start_ns, process->end_ns);
    }
    for_each_changed(record, memory)
    {
        uint64_t labels = label_set_id(written, profile, record->label_set, out);
        size_t begun = pb_begin(out, PPROF_MEMORY);
        pb_add_numbers(out, record - attached->memory.items, labels, record->moment,
                       record->time_ns, record->resident);
        size_t parts_begun = pb_begin(out, 6);
        for (int part = 0; part < MEMORY_PART_COUNT; part++)
            pb_add_varint(out, (uint64_t)record->parts[part]);
        pb_end(out, parts_begun);
        pb_end(out, begun);
    }
}

// Findings are few, so any change repeats them all. That lets a checkpoint withdraw one too.
static void add_findings(struct written_extensions *written, const struct profile *profile,
                         buffer *out)
{
    AUTO_VEC buffer list = { 0 };
    pprof_encode_findings(profile, &list);
    if (list.len == written->findings.len &&
        (!list.len || memcmp(list.items, written->findings.items, list.len) == 0))
        return;
    pb_add_bytes(out, PPROF_FINDINGS, buffer_bytes(&list));
    written->findings.len = 0;
    buffer_add(&written->findings, list.items, list.len);
}

void extensions_write(struct written_extensions *written, const struct profile *profile,
                      const uint32_t *positions, buffer *out)
{
    add_timeline(&profile->timeline, written->ticks, positions, out);
    written->ticks = profile->timeline.ticks.len;
    written->timeline_generation = profile->timeline.generation;
    add_changed_entries(written, profile, out);
    add_findings(written, profile, out);
    add_markers(written, profile, out);
    add_counters(written, profile, out);
    while (written->code < profile->attached.code.len)
        add_code(&profile->attached.code.items[written->code++], out);
    while (written->sources < profile->attached.sources.len)
        add_source(&profile->attached.sources.items[written->sources++], out);
}
