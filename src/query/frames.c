#include "query/frames.h"

#include "base/text.h"

#include <inttypes.h>

// Texts are interned, so equal pointers mean equal texts.
struct frame_key {
    const char *name, *file;
    uint64_t address;
    uint32_t line, start_line;
};

static const char *intern(struct frame_table *table, const char *text)
{
    struct strtab *texts = &table->selection->texts;
    return strtab_text(texts, strtab_add(texts, text));
}

str_id frame_table_name(const struct frame_table *table, const struct function *function)
{
    if (table->signatures && function->signature)
        return function->signature;
    return function->name ? function->name : function->system_name;
}

// The Julia package and PProf.jl put the argument types in the name itself: "solve(::Int64)".
static const char *bare_name_of(struct frame_table *table, const struct function *function)
{
    const char *name = profile_text(table->selection->profile, function->name);
    const char *open = strchr(name, '(');
    bool is_method = function->origin == ORIGIN_MANAGED;
    if (open && open > name &&
        (text_starts_with(open, "(::") || (is_method && open[1] && strchr(");", open[1])))) {
        AUTO_FREE char *bare = xstrndup(name, (size_t)(open - name));
        return intern(table, bare);
    }
    return table->signatures && function->signature ? name : NULL;
}

void frame_table_init(struct frame_table *table, struct selection *selection, bool signatures)
{
    const struct profile *profile = selection->profile;
    *table = (struct frame_table){
        .selection = selection,
        .frame_of_function = xcalloc(profile->functions.len, sizeof(uint32_t)),
        .recorded = profile_fact(profile, FACT_ENGINE),
        .signatures = signatures,
        .bare_names = xcalloc(profile->functions.len, sizeof(char *)),
    };
    for (size_t id = 1; id < profile->functions.len; id++)
        table->bare_names[id] = bare_name_of(table, &profile->functions.items[id]);
    id_table_reserve(&table->index, profile->functions.len); // mostly there is a frame for each
    vec_resize(&table->keys, 1);
    vec_push(&selection->frames,
             (struct frame){ .name = "all", .file = "", .object = "", .origin = ORIGIN_SYNTHETIC });
}

void frame_table_deinit(struct frame_table *table)
{
    vec_free(&table->keys);
    id_table_deinit(&table->index);
    free(table->frame_of_function);
    free(table->bare_names);
}

static uint32_t add_frame(struct frame_table *table, struct frame_key key, struct frame frame)
{
    uint32_t id = (uint32_t)table->keys.len;
    vec_push(&table->keys, key);
    vec_push(&table->selection->frames, frame);
    return id;
}

static uint32_t find_or_add(struct frame_table *table, struct frame_key key, struct frame frame)
{
    uint64_t hash = hash_mix(hash_mix((uintptr_t)key.name, (uintptr_t)key.file) + key.address,
                             (uint64_t)key.line << 32 | key.start_line);
    struct id_probe probe = id_table_probe(&table->index, hash);
    for (uint32_t id; id_probe_next(&probe, &id);)
        if (memcmp(&table->keys.items[id], &key, sizeof key) == 0)
            return id;
    id_table_insert(&table->index, &probe, (uint32_t)table->keys.len);
    return add_frame(table, key, frame);
}

// For a profile of another tool these are pprof's names, so that the rows are pprof's too.
static const char *name_unknown_code(struct frame_table *table, const struct location *location,
                                     const char *object)
{
    const struct mapping *mapping = &table->selection->profile->mappings.items[location->mapping];
    enum granularity granularity = table->selection->granularity;
    bool by_address = granularity >= GRANULARITY_ADDRESSES ||
                      (table->recorded && granularity != GRANULARITY_FILES);
    uint64_t offset = location->address - mapping->start + mapping->file_offset;
    AUTO_VEC buffer name = { 0 };
    if (by_address && *object)
        buffer_printf(&name, "%s+0x%" PRIx64, path_basename(object),
                      table->recorded ? location->address : offset);
    else if (by_address && location->address)
        buffer_printf(&name, "0x%" PRIx64, location->address);
    else if (*object)
        buffer_printf(&name, "[%s]", path_basename(object));
    else
        buffer_add_text(&name, "<unknown>");
    return intern(table, buffer_text(&name));
}

// Two binaries may each have a function of one name, such as `_start`, and no source file for it.
static bool is_known_by_binary(const struct frame_table *table, const char *file, uint32_t origin)
{
    return table->recorded && !*file && origin != ORIGIN_SYNTHETIC && origin != ORIGIN_MANAGED;
}

static uint32_t frame_at_granularity(struct frame_table *table, struct frame frame)
{
    enum granularity granularity = table->selection->granularity;
    bool is_method = frame.origin == ORIGIN_MANAGED;
    struct frame_key key = { .name = frame.name };
    if (granularity == GRANULARITY_EXACT)
        return add_frame(table, key, frame);
    if (granularity != GRANULARITY_FUNCTIONS || is_method || table->recorded)
        key.file = frame.file;
    if (is_known_by_binary(table, frame.file, frame.origin))
        key.file = frame.object;
    if (granularity <= GRANULARITY_FILE_FUNCTIONS && is_method)
        key.start_line = frame.start_line;
    if (granularity >= GRANULARITY_LINES)
        key.line = frame.line;
    else
        frame.line = granularity == GRANULARITY_FILES ? 0 : frame.start_line;
    key.address = frame.address = granularity == GRANULARITY_ADDRESSES ? frame.address : 0;
    return find_or_add(table, key, frame);
}

static struct frame describe_line(struct frame_table *table, uint32_t location_id,
                                  const struct line *line)
{
    const struct profile *profile = table->selection->profile;
    const struct location *location = &profile->locations.items[location_id];
    const struct function *function = &profile->functions.items[line->function];
    struct frame frame = {
        .name = profile_text(profile, frame_table_name(table, function)),
        .bare_name = table->bare_names[line->function],
        .file = profile_text(profile, function->file),
        .object = profile_text(profile, profile->mappings.items[location->mapping].file),
        .address = location->address,
        .line = line->line,
        .function = line->function,
        .location = location_id,
        .start_line = function->start_line,
        .origin = (uint8_t)function->origin,
    };
    if (table->selection->granularity == GRANULARITY_FILES && frame.origin != ORIGIN_SYNTHETIC) {
        frame.name = frame.file;
        frame.bare_name = NULL;
    }
    if (!*frame.name)
        frame.name = name_unknown_code(table, location, frame.object);
    return frame;
}

static uint32_t find_frame(struct frame_table *table, uint32_t location, const struct line *line)
{
    const struct selection *selection = table->selection;
    const struct function *function = &selection->profile->functions.items[line->function];
    const char *file = profile_text(selection->profile, function->file);
    bool is_named_by_binary = selection->granularity == GRANULARITY_FILES && !*file;
    if (selection->granularity > GRANULARITY_FILE_FUNCTIONS || !function->name ||
        is_named_by_binary || is_known_by_binary(table, file, function->origin))
        return frame_at_granularity(table, describe_line(table, location, line));

    uint32_t *known = &table->frame_of_function[line->function];
    if (!*known)
        *known = frame_at_granularity(table, describe_line(table, location, line));
    struct frame *frame = &selection->frames.items[*known];
    if (!frame->start_line && frame->function == line->function && line->line &&
        (!frame->line || line->line < frame->line))
        frame->line = line->line;
    return *known;
}

uint32_t frame_for_line(struct frame_table *table, uint32_t location, const struct line *line)
{
    static const struct line unknown;
    const struct profile *profile = table->selection->profile;
    uint32_t id = find_frame(table, location, line ? line : &unknown);
    struct frame *frame = &table->selection->frames.items[id];
    // A row that joins several binaries must not seem to be one of them.
    str_id object = profile->mappings.items[profile->locations.items[location].mapping].file;
    if (!*frame->file && frame->object != profile_text(profile, object))
        frame->object = "";
    return id;
}

uint32_t frame_for_text(struct frame_table *table, const char *name, const char *label_key)
{
    struct frame frame = { .name = intern(table, name),
                           .file = "",
                           .object = "",
                           .origin = ORIGIN_SYNTHETIC,
                           .is_label = label_key };
    struct frame_key key = { .name = frame.name, .file = intern(table, label_key) };
    return find_or_add(table, key, frame);
}
