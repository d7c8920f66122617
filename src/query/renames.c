#include "query/renames.h"

#include "base/text.h"

enum {
    MOST_FILES_OF_A_NAME = 64, // a name that more files have tells nothing
    BOTH_SIDES = 1 << DIFF_OLD | 1 << DIFF_NEW
};

struct definition {
    str_id name, file;
    enum diff_side side;
};

typedef VEC(struct definition) definition_vec;

struct likeness {
    str_id old_file, new_file;
    uint64_t shared_names;
};

static void add_definitions(struct strtab *texts, const struct diff_run *run,
                            struct match_options options, definition_vec *definitions)
{
    const struct profile *profile = run->selection->profile;
    AUTO_MINE struct mine mine = mine_create(profile, options.mine);
    AUTO_FREE bool *is_added = xcalloc(profile->functions.len, 1);
    for (size_t i = 0; i < profile->lines.len; i++) {
        uint32_t id = profile->lines.items[i].function;
        const struct function *function = &profile->functions.items[id];
        if (!mine.of_line[i] || !function->file || is_added[id])
            continue;
        is_added[id] = true;
        AUTO_FREE char *name = xstrdup(profile_text(profile, function->name));
        if (options.drop_counters)
            options.drop_counters(name);
        const char *file = path_basename(profile_text(profile, function->file));
        vec_push(definitions, (struct definition){ strtab_add(texts, name), strtab_add(texts, file),
                                                   run->side });
    }
}

static int compare_definitions(const void *left, const void *right)
{
    const struct definition *a = left, *b = right;
    return COMPARE(a->name, b->name) ?: COMPARE(a->side, b->side) ?: COMPARE(a->file, b->file);
}

// Leaves one of each, sorted by name, from the files that one side lacks.
static void keep_one_sided(definition_vec *definitions, size_t text_count)
{
    AUTO_FREE uint8_t *sides_of_file = xcalloc(text_count, 1);
    vec_for_each (definition, definitions)
        sides_of_file[definition->file] |= (uint8_t)(1 << definition->side);
    vec_sort(definitions, compare_definitions);
    size_t kept = 0;
    vec_for_each (definition, definitions)
        if (sides_of_file[definition->file] != BOTH_SIDES &&
            (!kept || compare_definitions(definition, &definitions->items[kept - 1])))
            definitions->items[kept++] = *definition;
    definitions->len = kept;
}

// By the old file in the high half of the key, and the new in the low.
static struct u64_map count_shared_names(const definition_vec *definitions)
{
    struct u64_map counts = { 0 };
    const struct definition *items = definitions->items;
    for (size_t first = 0, end; first < definitions->len; first = end) {
        for (end = first + 1; end < definitions->len && items[end].name == items[first].name;)
            end++;
        for (size_t old = first; end - first <= MOST_FILES_OF_A_NAME && old < end; old++)
            for (size_t new = old + 1; new < end; new ++)
                if (items[old].side != items[new].side)
                    ++*u64_map_slot(&counts, (uint64_t)items[old].file << 32 | items[new].file);
    }
    return counts;
}

static int most_alike_first(const void *left, const void *right)
{
    const struct likeness *a = left, *b = right;
    return COMPARE(b->shared_names, a->shared_names)
               ?: COMPARE(a->old_file, b->old_file) ?: COMPARE(a->new_file, b->new_file);
}

struct renames renames_find(const diff_run_vec *runs, struct match_options options)
{
    struct renames renames = { 0 };
    strtab_init(&renames.texts);
    AUTO_VEC definition_vec definitions = { 0 };
    vec_for_each (run, runs)
        add_definitions(&renames.texts, run, options, &definitions);
    keep_one_sided(&definitions, renames.texts.texts.len);
    CLEANUP(u64_map_deinit) struct u64_map counts = count_shared_names(&definitions);
    AUTO_VEC VEC(struct likeness) pairs = { 0 };
    uint64_t files, count;
    for (size_t position = 0; u64_map_next(&counts, &position, &files, &count);)
        vec_push(&pairs, (struct likeness){ (str_id)(files >> 32), (str_id)files, count });
    vec_sort(&pairs, most_alike_first);
    AUTO_FREE bool *is_taken = xcalloc(renames.texts.texts.len, 1);
    vec_for_each (pair, &pairs) {
        if (is_taken[pair->old_file] || is_taken[pair->new_file])
            continue;
        is_taken[pair->old_file] = is_taken[pair->new_file] = true;
        *u64_map_slot(&renames.new_of_old, pair->old_file) = pair->new_file;
    }
    return renames;
}

void renames_deinit(struct renames *renames)
{
    strtab_deinit(&renames->texts);
    u64_map_deinit(&renames->new_of_old);
}

const char *renames_apply(const struct renames *renames, const char *old_name)
{
    const uint64_t *renamed =
        u64_map_find(&renames->new_of_old, strtab_find(&renames->texts, old_name));
    return renamed ? strtab_text(&renames->texts, (str_id)*renamed) : old_name;
}
