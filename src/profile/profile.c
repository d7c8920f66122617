#include "profile/profile.h"

#include "base/text.h"

// These are hashed and compared as bytes, so they must have no padding.
_Static_assert(sizeof(struct mapping) == 40, "padding in struct mapping");
_Static_assert(sizeof(struct function) == 24, "padding in struct function");
_Static_assert(sizeof(struct line) == 12, "padding in struct line");

struct profile *profile_create(void)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    strtab_init(&profile->strings);
    timeline_init(&profile->timeline);
    vec_resize(&profile->mappings, 1);
    vec_resize(&profile->functions, 1);
    vec_resize(&profile->locations, 1);
    vec_resize(&profile->stacks, 1);
    vec_resize(&profile->label_sets, 1);
    // Never NULL, so that an empty range is a valid pointer too.
    vec_reserve(&profile->lines, 1);
    vec_reserve(&profile->labels, 1);
    vec_reserve(&profile->values, 1);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    strtab_deinit(&profile->strings);
    vec_free(&profile->metrics);
    vec_free(&profile->mappings);
    vec_free(&profile->functions);
    vec_free(&profile->lines);
    vec_free(&profile->locations);
    vec_free(&profile->stacks);
    vec_free(&profile->labels);
    vec_free(&profile->label_sets);
    vec_free(&profile->samples);
    vec_free(&profile->sample_order);
    vec_free(&profile->values);
    vec_free(&profile->comments);
    timeline_deinit(&profile->timeline);
    attachments_deinit(&profile->attached);
    id_table_deinit(&profile->mapping_index);
    id_table_deinit(&profile->function_index);
    id_table_deinit(&profile->location_index);
    id_table_deinit(&profile->stack_index);
    id_table_deinit(&profile->label_set_index);
    id_table_deinit(&profile->sample_index);
    free(profile);
}

void profile_destroy_pointee(struct profile **profile)
{
    profile_destroy(*profile);
}

uint32_t profile_add_metric(struct profile *profile, const char *name, const char *unit)
{
    size_t before = profile->metrics.len;
    struct metric metric = { .name = profile_string(profile, name) };
    metric.unit = profile_string(profile, unit);
    vec_push(&profile->metrics, metric);
    vec_resize(&profile->values, profile->samples.len * (before + 1));
    for (size_t i = profile->samples.len; i--;) {
        int64_t *values = profile_values(profile, (uint32_t)i);
        memmove(values, profile->values.items + i * before, before * sizeof *values);
        values[before] = 0;
    }
    return (uint32_t)before;
}

int profile_find_metric(const struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->metrics.len; i++)
        if (text_equal(profile_text(profile, profile->metrics.items[i].name), name))
            return (int)i;
    return -1;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

// The id of `item` in `table`, where it is added if it is new.
#define INTERN(table, index, item, hash)                                     \
    ({                                                                       \
        struct id_probe probe = id_table_probe(index, hash);                 \
        uint32_t id = 0;                                                     \
        bool found = false;                                                  \
        while (!found && id_probe_next(&probe, &id))                         \
            found = memcmp(&(table)->items[id], &(item), sizeof(item)) == 0; \
        if (!found) {                                                        \
            id = (uint32_t)(table)->len;                                     \
            id_table_insert(index, &probe, id);                              \
            vec_push(table, item);                                           \
        }                                                                    \
        id;                                                                  \
    })

uint32_t profile_mapping(struct profile *profile, struct mapping mapping)
{
    return INTERN(&profile->mappings, &profile->mapping_index, mapping,
                  hash_bytes(&mapping, sizeof mapping));
}

uint32_t profile_function(struct profile *profile, struct function function)
{
    uint64_t hash = hash_mix(pair(function.name, function.signature),
                             pair(function.file, function.start_line) + function.system_name);
    return INTERN(&profile->functions, &profile->function_index, function, hash);
}

void profile_expect(struct profile *profile, size_t functions, size_t locations)
{
    vec_reserve(&profile->functions, profile->functions.len + functions);
    vec_reserve(&profile->locations, profile->locations.len + locations);
    vec_reserve(&profile->lines, profile->lines.len + locations);
    if (profile->is_only_merged)
        return;
    id_table_reserve(&profile->function_index, profile->functions.len + functions);
    id_table_reserve(&profile->location_index, profile->locations.len + locations);
}

void profile_release_indices(struct profile *profile)
{
    id_table_deinit(&profile->stack_index);
    id_table_deinit(&profile->sample_index);
    profile->stack_index_released = true;
}

static uint64_t hash_pair(uint32_t a, uint32_t b)
{
    return hash_u64(pair(a, b));
}

static void rebuild_stack_index(struct profile *profile)
{
    vec_free(&profile->sample_order); // the stacks that come now are not depth-first
    for (uint32_t id = 1; id < profile->stacks.len; id++) {
        struct stack stack = profile->stacks.items[id];
        struct id_probe probe =
            id_table_probe(&profile->stack_index, hash_pair(stack.parent, stack.location));
        if (stack.parent + 1 != id)
            id_table_insert(&profile->stack_index, &probe, id);
    }
    profile->stack_index_released = false;
}

uint32_t profile_find_stack(struct profile *profile, uint32_t parent, uint32_t location)
{
    if (profile->stack_index_released)
        rebuild_stack_index(profile);
    struct stack stack = { parent, location };
    if (parent + 1 != profile->stacks.len)
        return INTERN(&profile->stacks, &profile->stack_index, stack, hash_pair(parent, location));
    vec_push(&profile->stacks, stack);
    return parent + 1;
}

uint32_t profile_sample_among(struct profile *profile, struct id_table *index, uint32_t stack,
                              uint32_t label_set)
{
    struct sample sample = { stack, label_set };
    uint32_t interned = INTERN(&profile->samples, index, sample, hash_pair(stack, label_set));
    while (profile->values.len < profile->samples.len * profile->metrics.len)
        vec_push(&profile->values, 0);
    return interned;
}

uint32_t profile_sample(struct profile *profile, uint32_t stack, uint32_t label_set)
{
    // The index has the first samples. Any that came by another way are added now.
    struct id_table *index = &profile->sample_index;
    while (index->count < profile->samples.len) {
        struct sample sample = profile->samples.items[index->count];
        struct id_probe probe = id_table_probe(index, hash_pair(sample.stack, sample.label_set));
        id_table_insert(index, &probe, (uint32_t)index->count);
    }
    return profile_sample_among(profile, index, stack, label_set);
}

void profile_prefetch_sample(const struct profile *profile, uint32_t stack, uint32_t label_set)
{
    struct id_probe probe = id_table_probe(&profile->sample_index, hash_pair(stack, label_set));
    if (probe.slots)
        __builtin_prefetch(&probe.slots[probe.at]);
}

uint32_t profile_new_sample(struct profile *profile, uint32_t stack, uint32_t label_set)
{
    vec_push(&profile->samples, (struct sample){ stack, label_set });
    for (size_t i = 0; i < profile->metrics.len; i++)
        vec_push(&profile->values, 0);
    return (uint32_t)profile->samples.len - 1;
}

// Most locations have one line, for which a call to memcmp would cost more than the rest.
static bool lines_equal(const struct line *a, const struct line *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].function != b[i].function || a[i].line != b[i].line || a[i].column != b[i].column)
            return false;
    return true;
}

static uint32_t hash_location(const struct location *location, const struct line *lines)
{
    uint64_t hash = hash_mix(location->address, location->mapping);
    for (size_t i = 0; i < location->line_count; i++)
        hash = hash_mix(hash + lines[i].column, pair(lines[i].function, lines[i].line));
    return (uint32_t)hash;
}

static inline __attribute__((always_inline)) uint32_t
intern_location(struct profile *profile, const struct location *location, const struct line *lines,
                uint32_t hash)
{
    struct id_probe probe = id_table_probe(&profile->location_index, hash);
    for (uint32_t id; id_probe_next(&probe, &id);) {
        const struct location *known = &profile->locations.items[id];
        if (known->address == location->address && known->mapping == location->mapping &&
            known->is_folded == location->is_folded && known->line_count == location->line_count &&
            lines_equal(profile_lines(profile, id), lines, location->line_count))
            return id;
    }
    id_table_insert(&profile->location_index, &probe, (uint32_t)profile->locations.len);
    return profile_new_location(profile, location, lines);
}

uint32_t profile_location(struct profile *profile, struct location location,
                          const struct line *lines)
{
    return intern_location(profile, &location, lines, hash_location(&location, lines));
}

// A look-up reads the index, a location and its lines, each at a place that the one before gives.
// Taking each step for many at once lets the cache misses overlap.
void profile_locations(struct profile *profile, const struct location *locations, size_t count,
                       const struct line *lines, uint32_t *ids)
{
    enum {
        AT_ONCE = 64
    };
    const struct id_table *index = &profile->location_index;
    id_table_reserve(&profile->location_index, count);
    for (size_t first = 0; first < count; first += AT_ONCE) {
        const struct location *some = locations + first;
        size_t size = MIN(AT_ONCE, count - first);
        uint32_t hashes[AT_ONCE], likely[AT_ONCE];
        for (size_t i = 0; i < size; i++) {
            hashes[i] = hash_location(&some[i], lines + some[i].first_line);
            __builtin_prefetch(&index->slots[hashes[i] & index->mask]);
        }
        for (size_t i = 0; i < size; i++) {
            struct id_probe probe = id_table_probe(index, hashes[i]);
            likely[i] = 0;
            id_probe_next(&probe, &likely[i]);
            __builtin_prefetch(&profile->locations.items[likely[i]]);
        }
        for (size_t i = 0; i < size; i++)
            __builtin_prefetch(profile_lines(profile, likely[i]));
        for (size_t i = 0; i < size; i++)
            ids[first + i] =
                intern_location(profile, &some[i], lines + some[i].first_line, hashes[i]);
    }
}

uint32_t profile_specialization(struct profile *profile, uint32_t function, const char *arguments)
{
    struct function special = profile->functions.items[function];
    if (special.origin != ORIGIN_MANAGED)
        return function;
    const char *name = profile_text(profile, special.name);
    const char *before = profile_text(profile, special.signature);
    AUTO_FREE char *text =
        xasprintf("%s%s%s", name, arguments, before + strnlen(before, strlen(name)));
    special.signature = profile_string(profile, text);
    return profile_function(profile, special);
}

uint32_t profile_named_location(struct profile *profile, const char *name, enum origin origin)
{
    struct function function = { .name = profile_string(profile, name), .origin = origin };
    struct line line = { .function = profile_function(profile, function) };
    return profile_location(profile, (struct location){ .line_count = 1 }, &line);
}

bool profile_is_spawn(const struct profile *profile, uint32_t location)
{
    if (profile->locations.items[location].line_count != 1)
        return false;
    str_id name = profile->functions.items[profile_lines(profile, location)->function].name;
    return strcmp(profile_text(profile, name), FRAME_SPAWNED) == 0;
}

uint32_t profile_stack_from_leaf(struct profile *profile, const uint32_t *locations, size_t depth)
{
    uint32_t stack = 0;
    while (depth--)
        stack = profile_stack(profile, stack, locations[depth]);
    return stack;
}

int label_compare(const void *left, const void *right)
{
    const struct label *a = left, *b = right;
    if (a->key != b->key)
        return COMPARE(a->key, b->key);
    if (a->text != b->text)
        return COMPARE(a->text, b->text);
    return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a->unit, b->unit);
}

uint32_t profile_label_set(struct profile *profile, struct label *labels, size_t count)
{
    if (!count)
        return 0;
    bool sorted = true;
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        // A sum, so the order does not matter.
        hash +=
            hash_mix((uint64_t)labels[i].key << 32 | labels[i].text, (uint64_t)labels[i].number);
        sorted = sorted && (!i || label_compare(&labels[i - 1], &labels[i]) <= 0);
    }
    if (!sorted)
        qsort(labels, count, sizeof *labels, label_compare);
    struct id_probe probe = id_table_probe(&profile->label_set_index, hash);
    for (uint32_t id; id_probe_next(&probe, &id);) {
        struct label_set known = profile->label_sets.items[id];
        bool equal = known.count == count;
        for (size_t i = 0; equal && i < count; i++)
            equal = label_compare(&profile->labels.items[known.first + i], &labels[i]) == 0;
        if (equal)
            return id;
    }
    id_table_insert(&profile->label_set_index, &probe, (uint32_t)profile->label_sets.len);
    vec_push(&profile->label_sets,
             (struct label_set){ (uint32_t)profile->labels.len, (uint32_t)count });
    vec_append(&profile->labels, labels, count);
    return (uint32_t)profile->label_sets.len - 1;
}

uint32_t profile_label_set_with(struct profile *profile, uint32_t label_set, struct label label)
{
    struct label_set old = profile->label_sets.items[label_set];
    AUTO_FREE struct label *labels = xcalloc(old.count + 1, sizeof *labels);
    size_t count = 0;
    for (uint32_t i = 0; i < old.count; i++)
        if (profile->labels.items[old.first + i].key != label.key)
            labels[count++] = profile->labels.items[old.first + i];
    labels[count++] = label;
    return profile_label_set(profile, labels, count);
}

const struct label *profile_find_label(const struct profile *profile, uint32_t label_set,
                                       str_id key)
{
    struct label_set set = profile->label_sets.items[label_set];
    for (uint32_t i = 0; i < set.count; i++)
        if (profile->labels.items[set.first + i].key == key)
            return &profile->labels.items[set.first + i];
    return NULL;
}

void profile_add_timed(struct profile *profile, uint32_t sample, uint32_t metric, int64_t value,
                       int64_t start_ns, int64_t duration_ns)
{
    int64_t *total = &profile_values(profile, sample)[metric];
    *total = value_sum(*total, value);
    timeline_add(&profile->timeline, sample, metric, value, start_ns, duration_ns);
}
