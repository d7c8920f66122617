#include "query/residents.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    SMALLEST_PROCESS_PART = 20
};

const struct part_name memory_part_names[] = {
    [MEMORY_GC_LIVE] = { "gc_live", "live objects" },
    [MEMORY_GC_YOUNG] = { "gc_young", "objects too new to judge" },
    [MEMORY_GC_GARBAGE] = { "gc_garbage", "garbage, and the collector's free pages" },
    [MEMORY_MALLOC] = { "malloc", "malloc in use" },
    [MEMORY_MALLOC_OVERHEAD] = { "malloc_overhead", "the allocator's overhead and free blocks" },
    [MEMORY_JIT] = { "jit_code", "JIT code" },
    [MEMORY_STACKS] = { "stacks", "stacks" },
    [MEMORY_FILES] = { "mapped_files", "mapped files" },
    [MEMORY_ANONYMOUS] = { "anonymous", "other anonymous maps" },
    [MEMORY_PROFILER] = { "profiler", "Auger's buffers" },
    [MEMORY_PART_COUNT] = { "unexplained", "unexplained" },
};

struct gathering {
    const struct profile *profile;
    struct residents *residents;
    bool *passes;           // by label set
    struct u64_map indices; // a process's identity to 1 + its index
    bool left_some_out;
};

static struct label label_of(const struct profile *profile, uint32_t label_set, const char *key)
{
    str_id id = strtab_find(&profile->strings, key);
    const struct label *label = id ? profile_find_label(profile, label_set, id) : NULL;
    return label ? *label : (struct label){ 0 };
}

static bool is_about_processes(const struct tag_filter *filter)
{
    static const char *const starts[] = { LABEL_PID "=", LABEL_PROCESS "=", LABEL_HOST "=",
                                          LABEL_RANK "=" };
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (text_starts_with(tag_filter_source(filter), starts[i]))
            return true;
    return false;
}

static bool apply_filters(struct gathering *gathering, const tag_filter_vec *filters,
                          bool must_match, struct error *error)
{
    size_t count = gathering->profile->label_sets.len;
    AUTO_FREE bool *matches = xcalloc(count, sizeof *matches);
    vec_for_each (filter, filters) {
        if (!is_about_processes(*filter))
            continue;
        if (!tag_filter_apply(*filter, gathering->profile, matches, error))
            return false;
        for (size_t set = 0; set < count; set++)
            gathering->passes[set] &= matches[set] == must_match;
    }
    return true;
}

// A process's rank may be missing from its early labels, so it is no part of its identity.
static uint64_t identity(const struct profile *profile, uint32_t label_set)
{
    uint64_t names = (uint64_t)label_of(profile, label_set, LABEL_HOST).text << 32 |
                     label_of(profile, label_set, LABEL_PROCESS).text;
    return hash_mix(hash_u64(names), (uint64_t)label_of(profile, label_set, LABEL_PID).number) >> 1;
}

// NULL for one that the filters leave out.
static struct resident *resident_of(struct gathering *gathering, uint32_t label_set)
{
    struct residents *residents = gathering->residents;
    uint64_t *index = u64_map_slot(&gathering->indices, identity(gathering->profile, label_set));
    if (!*index && gathering->passes[label_set]) {
        vec_push(&residents->processes,
                 (struct resident){ .label_set = label_set, .end.moment = MEMORY_AT_END });
        *index = residents->processes.len;
    }
    gathering->left_some_out |= !*index;
    return *index ? &residents->processes.items[*index - 1] : NULL;
}

static void add_to_tree(struct memory_record *tree, const struct memory_record *record)
{
    if (record->resident > MEMORY_MOST_BYTES - tree->resident)
        return;
    tree->time_ns = MAX(tree->time_ns, record->time_ns);
    tree->resident += record->resident;
    for (int part = 0; part < MEMORY_PART_COUNT; part++)
        tree->parts[part] += record->parts[part];
}

// A program that execs itself has several records of each moment.
static void add_record(struct gathering *gathering, const struct memory_record *record)
{
    if (record->moment == MEMORY_AT_TREE_PEAK) {
        add_to_tree(&gathering->residents->tree, record);
        return;
    }
    struct resident *resident = resident_of(gathering, record->label_set);
    if (resident && record->moment == MEMORY_AT_PEAK && record->resident > resident->peak.resident)
        resident->peak = *record;
    if (resident && record->moment == MEMORY_AT_END && record->time_ns >= resident->end.time_ns)
        resident->end = *record;
}

static void add_point(struct gathering *gathering, const struct counter_point *point)
{
    bool is_plausible = point->value >= 0 && point->value <= (double)MEMORY_MOST_BYTES;
    struct resident *resident = is_plausible ? resident_of(gathering, point->label_set) : NULL;
    if (resident)
        vec_push(&resident->curve, (struct curve_point){ point->time_ns, point->value });
}

static int earlier_first(const void *left, const void *right)
{
    return COMPARE(((const struct curve_point *)left)->time_ns,
                   ((const struct curve_point *)right)->time_ns);
}

static void complete_from_curve(struct resident *resident)
{
    vec_sort(&resident->curve, earlier_first);
    if (resident->peak.resident)
        return;
    vec_for_each (point, &resident->curve) {
        resident->end.time_ns = point->time_ns;
        resident->end.resident = llround(point->value);
        if (resident->end.resident > resident->peak.resident)
            resident->peak = (struct memory_record){ .time_ns = point->time_ns,
                                                     .resident = resident->end.resident };
    }
}

static int higher_peak_first(const void *left, const void *right)
{
    const struct resident *a = left, *b = right;
    return COMPARE(b->peak.resident, a->peak.resident) ?: COMPARE(a->label_set, b->label_set);
}

bool residents_compute(struct residents *residents, const struct profile *profile,
                       const struct query *query, struct error *error)
{
    *residents = (struct residents){ .tree.moment = MEMORY_AT_TREE_PEAK };
    AUTO_FREE bool *passes = xmalloc(profile->label_sets.len);
    memset(passes, true, profile->label_sets.len);
    struct gathering gathering = { .profile = profile, .residents = residents, .passes = passes };
    if (!apply_filters(&gathering, &query->tags, true, error) ||
        !apply_filters(&gathering, &query->ignored_tags, false, error))
        return false;
    vec_for_each (record, &profile->attached.memory)
        add_record(&gathering, record);
    str_id name = strtab_find(&profile->strings, COUNTER_RSS);
    vec_for_each (point, &profile->attached.counters)
        if (name && point->name == name && point->unit) // a program's own counters have none
            add_point(&gathering, point);
    u64_map_deinit(&gathering.indices);
    if (gathering.left_some_out)
        residents->tree = (struct memory_record){ .moment = MEMORY_AT_TREE_PEAK };
    vec_for_each (resident, &residents->processes)
        complete_from_curve(resident);
    vec_sort(&residents->processes, higher_peak_first);
    // The tree is only read now and then, whereas the kernel misses no process's spike.
    if (residents->tree.resident && residents->processes.len &&
        residents->processes.items[0].peak.resident > residents->tree.resident) {
        residents->tree = residents->processes.items[0].peak;
        residents->tree.moment = MEMORY_AT_TREE_PEAK;
    }
    return true;
}

void residents_deinit(struct residents *residents)
{
    vec_for_each (resident, &residents->processes)
        vec_free(&resident->curve);
    vec_free(&residents->processes);
}

size_t residents_count_large(const struct residents *residents)
{
    size_t count = 0;
    vec_for_each (resident, &residents->processes)
        count += resident->peak.resident >=
                 residents->processes.items[0].peak.resident / SMALLEST_PROCESS_PART;
    return count;
}

bool residents_have_tree(const struct residents *residents)
{
    return residents->tree.resident && residents_count_large(residents) > 1;
}

void resident_describe(const struct profile *profile, const struct resident *resident, buffer *out)
{
    str_id rank = label_of(profile, resident->label_set, LABEL_RANK).text;
    buffer_printf(out, "%s (pid %" PRId64 "%s%s)",
                  profile_text(profile, label_of(profile, resident->label_set, LABEL_PROCESS).text),
                  resident_pid(profile, resident), rank ? ", rank " : "",
                  profile_text(profile, rank));
}

int64_t resident_pid(const struct profile *profile, const struct resident *resident)
{
    return label_of(profile, resident->label_set, LABEL_PID).number;
}
