// Merging must see equal code as equal wherever it was loaded. So a file's mapping takes the
// address that `into` has for it, and so does a JIT function whose machine code is nearly the same.
#include "profile/import.h"

// Machine code that `into` already has at another address, as JIT code of two processes is.
struct moved_code {
    uint32_t function, mapping; // ids in `into`
    uint64_t address, size;     // once shifted with its mapping
    uint64_t known_address;
};

typedef VEC(struct moved_code) moved_code_vec;

// Look-ups at random would each wait for memory. If they will touch much of a table, it is quicker
// to bring it all into the cache first.
static void warm(const void *table, size_t size, size_t look_ups)
{
    enum {
        CACHE_LINE = 64,
        LARGEST = 512 << 10
    };
    if (size <= MIN(look_ups * 4 * CACHE_LINE, LARGEST))
        for (size_t at = 0; at < size; at += CACHE_LINE)
            __builtin_prefetch((const char *)table + at);
}

#define warm_table(vec, index, look_ups)                              \
    (warm((vec)->items, (vec)->len * sizeof *(vec)->items, look_ups), \
     warm((index)->slots, (index)->mask * sizeof *(index)->slots, look_ups))

// Equal for one piece of a file wherever it is loaded.
static struct mapping mapping_identity(struct mapping mapping)
{
    const uint64_t page = 4096;
    return (struct mapping){ .limit = (mapping.limit - mapping.start + page - 1) / page,
                             .file_offset = mapping.file_offset,
                             .file = mapping.build_id ? 0 : mapping.file,
                             .build_id = mapping.build_id,
                             .flags = mapping.flags };
}

static uint32_t find_mapping(const struct profile *profile, const struct id_table *index,
                             struct mapping mapping)
{
    struct mapping wanted = mapping_identity(mapping);
    struct id_probe probe = id_table_probe(index, hash_bytes(&wanted, sizeof wanted));
    for (uint32_t id; id_probe_next(&probe, &id);) {
        struct mapping known = mapping_identity(profile->mappings.items[id]);
        if (memcmp(&known, &wanted, sizeof known) == 0)
            return id;
    }
    return 0;
}

static void import_mappings(struct import *import)
{
    struct profile *into = import->into;
    CLEANUP(id_table_deinit) struct id_table index = { 0 };
    for (uint32_t id = 1; id < into->mappings.len; id++) {
        struct mapping identity = mapping_identity(into->mappings.items[id]);
        struct id_probe probe = id_table_probe(&index, hash_bytes(&identity, sizeof identity));
        id_table_insert(&index, &probe, id);
    }
    vec_resize(&import->mappings, 1);
    vec_resize(&import->mapping_shifts, 1);
    for (size_t i = 1; i < import->from->mappings.len; i++) {
        struct mapping mapping = import->from->mappings.items[i];
        mapping.file = import->strings.items[mapping.file];
        mapping.build_id = import->strings.items[mapping.build_id];
        uint32_t id = find_mapping(into, &index, mapping);
        id = id ? id : profile_mapping(into, mapping);
        vec_push(&import->mappings, id);
        vec_push(&import->mapping_shifts, into->mappings.items[id].start - mapping.start);
    }
}

static void import_functions(struct import *import)
{
    const str_id *strings = import->strings.items;
    vec_resize(&import->functions, import->from->functions.len);
    warm_table(&import->into->functions, &import->into->function_index, import->functions.len);
    for (size_t id = 1; id < import->functions.len; id++) {
        struct function function = import->from->functions.items[id];
        function.name = strings[function.name];
        function.system_name = strings[function.system_name];
        function.file = strings[function.file];
        function.signature = strings[function.signature];
        import->functions.items[id] = profile_function(import->into, function);
    }
}

static uint64_t code_hash(const struct code *code)
{
    return hash_mix((uint64_t)code->function << 32 | code->mapping, code->bytes.size);
}

// How many bytes differ between two compilations of one function; SIZE_MAX for unrelated code.
// They are rarely identical, because they embed addresses.
static size_t code_distance(const struct code *a, const struct code *b)
{
    if (a->function != b->function || a->mapping != b->mapping || a->bytes.size != b->bytes.size ||
        a->line_count != b->line_count ||
        (a->line_count && memcmp(a->lines, b->lines, a->line_count * sizeof *a->lines) != 0))
        return SIZE_MAX;
    size_t distance = 0;
    for (size_t i = 0; i < a->bytes.size; i++)
        distance += a->bytes.data[i] != b->bytes.data[i];
    return distance <= a->bytes.size / 4 ? distance : SIZE_MAX;
}

static const struct code *closest_code(const struct profile *profile, const struct id_table *index,
                                       const struct code *code)
{
    const struct code *closest = NULL;
    size_t least = SIZE_MAX;
    struct id_probe probe = id_table_probe(index, code_hash(code));
    for (uint32_t id; id_probe_next(&probe, &id);) {
        const struct code *known = &profile->attached.code.items[id];
        size_t distance = code_distance(known, code);
        if (distance < least || (closest && distance == least && known->address == code->address)) {
            least = distance;
            closest = known;
        }
    }
    return closest;
}

static void import_one_code(struct import *import, const struct id_table *index, struct code code,
                            moved_code_vec *moved)
{
    uint64_t shift = import->mapping_shifts.items[code.mapping];
    AUTO_FREE struct code_line *lines = xcalloc(code.line_count, sizeof *lines);
    AUTO_FREE struct code_target *targets = xcalloc(code.target_count, sizeof *targets);
    for (size_t i = 0; i < code.line_count; i++)
        lines[i] =
            (struct code_line){ code.lines[i].offset, import->strings.items[code.lines[i].file],
                                code.lines[i].line };
    for (size_t i = 0; i < code.target_count; i++)
        targets[i] = (struct code_target){ code.targets[i].address + shift,
                                           import->strings.items[code.targets[i].name] };
    code.lines = lines;
    code.targets = targets;
    code.address += shift;
    code.mapping = import->mappings.items[code.mapping];
    code.function = import->functions.items[code.function];
    const struct code *known = closest_code(import->into, index, &code);
    if (!known)
        profile_add_code(import->into, &code);
    else if (known->address != code.address)
        vec_push(moved, (struct moved_code){ code.function, code.mapping, code.address,
                                             code.bytes.size, known->address });
}

static int compare_moved(const void *left, const void *right)
{
    const struct moved_code *a = left, *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->mapping != b->mapping ? COMPARE(a->mapping, b->mapping)
                                    : COMPARE(a->address, b->address);
}

// For bsearch: `key` has one address, and compares equal to the code that contains it.
static int compare_within_moved(const void *key, const void *entry)
{
    struct moved_code point = *(const struct moved_code *)key;
    const struct moved_code *code = entry;
    if (point.address - code->address < code->size)
        point.address = code->address;
    return compare_moved(&point, code);
}

static moved_code_vec import_code(struct import *import)
{
    moved_code_vec moved = { 0 };
    CLEANUP(id_table_deinit) struct id_table index = { 0 };
    for (uint32_t id = 0; id < import->into->attached.code.len; id++) {
        struct id_probe probe =
            id_table_probe(&index, code_hash(&import->into->attached.code.items[id]));
        id_table_insert(&index, &probe, id);
    }
    vec_for_each (code, &import->from->attached.code)
        import_one_code(import, &index, *code, &moved);
    vec_sort(&moved, compare_moved);
    return moved;
}

static void import_locations(struct import *import, const moved_code_vec *moved)
{
    const struct profile *from = import->from;
    AUTO_FREE struct line *lines = xmemdup(from->lines.items, from->lines.len * sizeof *lines);
    for (size_t i = 0; i < from->lines.len; i++)
        lines[i].function = import->functions.items[lines[i].function];
    size_t count = from->locations.len;
    AUTO_FREE struct location *locations =
        xmemdup(from->locations.items, count * sizeof *locations);
    for (struct location *location = locations + 1; location < locations + count; location++) {
        if (location->address)
            location->address += import->mapping_shifts.items[location->mapping];
        location->mapping = import->mappings.items[location->mapping];
        if (moved->len && location->line_count) {
            struct moved_code point = {
                lines[location->first_line + location->line_count - 1].function, location->mapping,
                .address = location->address
            };
            const struct moved_code *code =
                bsearch(&point, moved->items, moved->len, sizeof point, compare_within_moved);
            location->address += code ? code->known_address - code->address : 0;
        }
    }
    vec_resize(&import->locations, count);
    profile_locations(import->into, locations + 1, count - 1, lines, import->locations.items + 1);
}

static void import_stacks(struct import *import)
{
    vec_resize(&import->stacks, import->from->stacks.len);
    warm_table(&import->into->stacks, &import->into->stack_index, import->stacks.len);
    for (size_t id = 1; id < import->stacks.len; id++) {
        struct stack stack = import->from->stacks.items[id];
        import->stacks.items[id] = profile_stack(import->into, import->stacks.items[stack.parent],
                                                 import->locations.items[stack.location]);
    }
}

static void import_label_sets(struct import *import)
{
    const str_id *strings = import->strings.items;
    AUTO_VEC VEC(struct label) labels = { 0 };
    vec_for_each (set, &import->from->label_sets) {
        labels.len = 0;
        vec_append(&labels, import->from->labels.items + set->first, set->count);
        vec_for_each (label, &labels)
            *label = (struct label){ strings[label->key], strings[label->text],
                                     strings[label->unit], label->number };
        vec_push(&import->label_sets, profile_label_set(import->into, labels.items, labels.len));
    }
}

void import_init(struct import *import, struct profile *into, const struct profile *from)
{
    *import =
        (struct import){ .into = into, .from = from, .first_new_label_set = into->label_sets.len };
    warm_table(&into->strings.texts, &into->strings.index, from->strings.texts.len);
    vec_for_each (text, &from->strings.texts)
        vec_push(&import->strings, profile_string(into, *text));
    import_mappings(import);
    import_functions(import);
    AUTO_VEC moved_code_vec moved = import_code(import);
    import_locations(import, &moved);
    import_stacks(import);
    import_label_sets(import);
}

void import_deinit(struct import *import)
{
    vec_free(&import->strings);
    vec_free(&import->mappings);
    vec_free(&import->functions);
    vec_free(&import->locations);
    vec_free(&import->stacks);
    vec_free(&import->label_sets);
    vec_free(&import->mapping_shifts);
}
