#include "formats/memory_map.h"

#include "base/text.h"
#include "formats/lines.h"

typedef VEC(struct mapping) mapping_vec;

static const char *skip_word(const char *at)
{
    at = skip_blanks(at);
    return at + strcspn(at, " \t");
}

// Takes the kernel's "START-LIMIT PERMISSIONS OFFSET DEVICE INODE PATH", and "START-LIMIT: PATH".
// Sets `*path` to NULL for memory that holds no code.
static bool parse_mapping(const char *at, struct mapping *mapping, const char **path)
{
    *mapping = (struct mapping){ 0 };
    if (!scan_hex(&at, &mapping->start) || *at++ != '-' || !scan_hex(&at, &mapping->limit) ||
        mapping->start >= mapping->limit)
        return false;
    if (*at == ':') {
        *path = skip_blanks(at + 1);
        return true;
    }
    const char *permissions = skip_blanks(at);
    at = skip_word(at);
    if (at - permissions != 4 || !scan_hex(&at, &mapping->file_offset))
        return false;
    *path = permissions[2] == 'x' ? skip_blanks(skip_word(skip_word(at))) : NULL;
    return true;
}

static bool is_program(const char *path)
{
    return *path && *path != '[' && !text_ends_with(path, ".so") &&
           !strstr(path_basename(path), ".so.");
}

static void add_or_extend(mapping_vec *mappings, struct mapping mapping)
{
    struct mapping *last = mappings->len ? &vec_last(mappings) : NULL;
    if (last && last->file == mapping.file && last->limit == mapping.start &&
        last->file_offset + (last->limit - last->start) == mapping.file_offset)
        last->limit = mapping.limit;
    else
        vec_push(mappings, mapping);
}

static mapping_vec parse_mappings(struct profile *profile, struct bytes text)
{
    static const char deleted[] = " (deleted)";
    mapping_vec mappings = { 0 };
    AUTO_LINES struct lines lines = { .rest = text };
    for (const char *line; (line = lines_next(&lines));) {
        struct mapping mapping;
        const char *path;
        if (!parse_mapping(line, &mapping, &path) || !path)
            continue;
        size_t length = strlen(path) - (text_ends_with(path, deleted) ? strlen(deleted) : 0);
        mapping.file = strtab_add_n(&profile->strings, path, length);
        add_or_extend(&mappings, mapping);
    }
    return mappings;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct mapped_range *)a)->start,
                   ((const struct mapped_range *)b)->start);
}

static int compare_address(const void *key, const void *entry)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapped_range *range = entry;
    return (address >= range->limit) - (address < range->start);
}

void memory_map_init(struct memory_map *map, struct profile *profile, struct bytes text)
{
    *map = (struct memory_map){ .profile = profile };
    AUTO_VEC mapping_vec mappings = parse_mappings(profile, text);
    vec_for_each (mapping, &mappings)
        if (profile->mappings.len == 1 && is_program(profile_text(profile, mapping->file)))
            profile_mapping(profile, *mapping);
    vec_reserve(&map->ranges, mappings.len);
    vec_for_each (mapping, &mappings)
        vec_push(&map->ranges, (struct mapped_range){ mapping->start, mapping->limit,
                                                      profile_mapping(profile, *mapping) });
    vec_sort(&map->ranges, compare_ranges);
}

void memory_map_deinit(struct memory_map *map)
{
    vec_free(&map->ranges);
    u64_map_deinit(&map->locations);
}

static uint32_t add_location(struct memory_map *map, uint64_t address, const struct line *lines,
                             size_t count)
{
    const struct mapped_range *range =
        bsearch(&address, map->ranges.items, map->ranges.len, sizeof *range, compare_address);
    struct location location = { .address = address,
                                 .mapping = range ? range->mapping : 0,
                                 .line_count = (uint32_t)count };
    uint32_t id = profile_location(map->profile, location, lines);
    if (address != UINT64_MAX)
        *u64_map_slot(&map->locations, address) = id;
    return id;
}

void memory_map_name(struct memory_map *map, uint64_t address, const struct line *lines,
                     size_t count)
{
    add_location(map, address, lines, count);
}

uint32_t memory_map_stack(struct memory_map *map, const u64_vec *addresses)
{
    uint32_t stack = 0;
    for (size_t i = addresses->len; i--;) {
        const uint64_t *known = u64_map_find(&map->locations, addresses->items[i]);
        stack = profile_stack(map->profile, stack,
                              known ? (uint32_t)*known
                                    : add_location(map, addresses->items[i], NULL, 0));
    }
    return stack;
}
