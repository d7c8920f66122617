#include "findings/inquiry.h"

#include "query/samples.h"
#include "runtimes/runtimes.h"

// What one location adds to a stack.
struct location_facts {
    uint16_t traits; // of the frames inside its innermost place
    bool forks, is_spawn;
    bool constructs; // its innermost frame seems a default constructor of the user's
    uint32_t caller; // the place next to the innermost, or 0
};

struct place_index {
    struct u64_map places, files, routines;
};

static void place_index_deinit(struct place_index *index)
{
    u64_map_deinit(&index->places);
    u64_map_deinit(&index->files);
    u64_map_deinit(&index->routines);
}

static uint32_t number_pair(struct u64_map *numbers, uint32_t a, uint32_t b)
{
    uint64_t *number = u64_map_slot(numbers, (uint64_t)a << 32 | b);
    return (uint32_t)(*number = *number ? *number : numbers->count);
}

static uint32_t add_place(struct inquiry *inquiry, struct place_index *index, struct line line)
{
    const struct function *function = &inquiry->profile->functions.items[line.function];
    str_id name =
        inquiry->query.signatures ? function->signature ?: function->name : function->name;
    uint32_t named = number_pair(&index->files, name, function->file);
    uint64_t method = (uint64_t)named << 32 | function->start_line;
    uint64_t *routine = u64_map_slot(&index->routines, method);
    *routine = *routine ? *routine : inquiry->places.len;
    uint32_t place = number_pair(&index->places, (uint32_t)*routine, line.line);
    if (place == inquiry->places.len)
        vec_push(&inquiry->places, (struct place){ line.function, line.line, (uint32_t)*routine });
    return place;
}

// Such a function has one line, in the type's definition. Inlined ones have no known start.
static bool is_bare_constructor(const struct profile *profile, struct line line, uint64_t traits)
{
    uint32_t start = profile->functions.items[line.function].start_line;
    return traits & TRAIT_CONSTRUCTS && (!start || start == line.line);
}

static struct location_facts *read_locations(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct location_facts *all = xcalloc(profile->locations.len, sizeof *all);
    CLEANUP(place_index_deinit) struct place_index index = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map known_traits = { 0 }; // plus one
    for (uint32_t id = 1; id < profile->locations.len; id++) {
        struct location location = profile->locations.items[id];
        struct location_facts *facts = &all[id];
        facts->is_spawn = profile_is_spawn(profile, id);
        for (uint32_t i = MAX(location.line_count, 1); i--;) {
            const struct line *line = location.line_count ? profile_lines(profile, id) + i : NULL;
            uint64_t *traits = u64_map_slot(&known_traits, (uint64_t)location.mapping << 32 |
                                                               (line ? line->function : 0));
            *traits = *traits ? *traits : runtimes_traits(profile, id, line) + 1;
            facts->forks |= (*traits - 1) & TRAIT_FORKS;
            if (!line || !mine_has(&inquiry->mine, id, i)) {
                facts->traits |= *traits - 1;
                continue;
            }
            facts->caller = inquiry->place_of_location[id];
            facts->constructs = i == 0 && is_bare_constructor(profile, *line, *traits - 1);
            inquiry->place_of_location[id] = add_place(inquiry, &index, *line);
            inquiry->outermost_of_location[id] =
                inquiry->outermost_of_location[id] ?: inquiry->place_of_location[id];
            facts->traits = 0;
        }
    }
    return all;
}

static void read_stacks(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE struct location_facts *locations = read_locations(inquiry);
    for (size_t id = 1; id < profile->stacks.len; id++) {
        struct stack node = profile->stacks.items[id];
        struct location_facts added = locations[node.location];
        struct stack_facts facts = inquiry->stacks[node.parent];
        if (added.is_spawn)
            facts = (struct stack_facts){ .place = inquiry->query.no_spawners ? 0 : facts.place,
                                          .is_spawned = true,
                                          .is_forked = facts.is_forked };
        if (inquiry->outermost_of_location[node.location]) {
            facts.constructed_at = added.constructs ? added.caller ?: facts.place : 0;
            facts.place = inquiry->place_of_location[node.location];
            facts.entry = facts.entry ?: inquiry->outermost_of_location[node.location];
            facts.traits = 0;
        }
        facts.traits = (facts.traits & ~TRAIT_IS_SYSTEM) | added.traits;
        facts.is_forked |= added.forks;
        inquiry->stacks[id] = facts;
    }
}

static void number_threads(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    CLEANUP(u64_map_deinit) struct u64_map processes = { 0 };
    CLEANUP(u64_map_deinit) struct u64_map threads = { 0 };
    for (uint32_t set = 0; set < profile->label_sets.len; set++) {
        uint32_t pid = (uint32_t)label_or_empty(profile, set, LABEL_PID)->number;
        uint32_t tid = (uint32_t)label_or_empty(profile, set, LABEL_TID)->number;
        uint32_t process =
            number_pair(&processes, label_or_empty(profile, set, LABEL_HOST)->text, pid);
        inquiry->thread_of_set[set] = number_pair(&threads, process, tid) - 1;
        if (inquiry->thread_of_set[set] == inquiry->threads.len)
            vec_push(&inquiry->threads, (struct thread_facts){ process - 1, set, tid == pid });
    }
    inquiry->process_count = processes.count;
}

static bool open_ledger(struct inquiry *inquiry, struct ledger *ledger, const char *name,
                        const enum cost *cost_of_set, struct error *error)
{
    const struct profile *profile = inquiry->profile;
    *ledger = (struct ledger){ .metric = profile_find_metric(profile, name), .name = name };
    struct error unused;
    // Heap metrics have no timeline, and so say nothing of a range of time.
    if (ledger == &inquiry->allocated && ledger->metric >= 0 && inquiry->query.timed &&
        !check_timeline(profile, (uint32_t)ledger->metric, &unused))
        ledger->metric = -1;
    if (ledger->metric < 0)
        return true;
    struct query query = inquiry->query;
    query.metric = (char *)name;
    AUTO_SELECTION struct selection *selection =
        selection_create_without_tree(profile, &query, error);
    if (!selection)
        return false;
    vec_for_each (entry, &selection->entries) {
        // Only a difference or a damaged file has such values. Leaving them out keeps sums safe.
        if (entry->value < 0 || entry->value > (INT64_MAX >> 4) - ledger->total)
            continue;
        struct sample sample = profile->samples.items[entry->sample];
        struct stack_facts facts = inquiry->stacks[sample.stack];
        bool allocates = facts.traits & TRAIT_ALLOCATES || ledger == &inquiry->allocated;
        ledger->total += entry->value;
        vec_push(
            &ledger->charges,
            (struct charge){ .value = entry->value,
                             .sample = entry->sample,
                             .place = allocates && facts.constructed_at ? facts.constructed_at
                                                                        : facts.place,
                             .thread = inquiry->thread_of_set[sample.label_set],
                             .cost = cost_by_traits(cost_of_set[sample.label_set], facts.traits) });
    }
    return true;
}

static bool is_library_of_program(const char *path)
{
    return runtimes_is_library_file(path) && !strstr(path, "bin/");
}

// Of an installed program no code is the user's, and its own functions are then the best to name.
static bool find_own_code(struct inquiry *inquiry, struct error *error)
{
    struct mine_options *options = &inquiry->query.mine;
    options->is_library = runtimes_is_library_file;
    inquiry->mine = mine_create(inquiry->profile, options);
    if (inquiry->mine.unmatched_paths.len)
        return error_set(error, "no file of the profile is under '%s'; check --mine",
                         inquiry->mine.unmatched_paths.items[0]);
    if (!inquiry->mine.any && !options->paths.len) {
        mine_deinit(&inquiry->mine);
        options->is_library = is_library_of_program;
        inquiry->mine = mine_create(inquiry->profile, options);
    }
    return true;
}

bool inquiry_init(struct inquiry *inquiry, const struct profile *profile, const struct query *query,
                  struct error *error)
{
    *inquiry = (struct inquiry){
        .profile = profile,
        .query = *query,
        .place_of_location = xcalloc(profile->locations.len, sizeof(uint32_t)),
        .outermost_of_location = xcalloc(profile->locations.len, sizeof(uint32_t)),
        .stacks = xcalloc(profile->stacks.len, sizeof(struct stack_facts)),
        .thread_of_set = xcalloc(profile->label_sets.len, sizeof(uint32_t)),
    };
    inquiry->query.only_mine = inquiry->query.show_idle = inquiry->query.type_frames = false;
    inquiry->query.root_labels.len = inquiry->query.leaf_labels.len = 0;
    inquiry->query.granularity = GRANULARITY_FUNCTIONS;
    inquiry->query.metric = NULL;
    vec_push(&inquiry->places, (struct place){ 0 });
    if (!find_own_code(inquiry, error))
        return false;
    read_stacks(inquiry);
    inquiry->allocation_is_told = xcalloc(inquiry->places.len, 1);
    number_threads(inquiry);
    AUTO_FREE enum cost *costs = xcalloc(profile->label_sets.len, sizeof *costs);
    for (uint32_t set = 0; set < profile->label_sets.len; set++) {
        costs[set] = cost_by_labels(profile, set);
        inquiry->has_categories |= costs[set] != COST_OTHER;
    }
    return open_ledger(inquiry, &inquiry->cpu, METRIC_CPU, costs, error) &&
           open_ledger(inquiry, &inquiry->wall, METRIC_WALL, costs, error) &&
           open_ledger(inquiry, &inquiry->tasks, METRIC_TASK_WALL, costs, error) &&
           open_ledger(inquiry, &inquiry->stalls, METRIC_GC_STALL, costs, error) &&
           open_ledger(inquiry, &inquiry->allocated, METRIC_ALLOC_SPACE, costs, error);
}

void inquiry_deinit(struct inquiry *inquiry)
{
    mine_deinit(&inquiry->mine);
    vec_free(&inquiry->places);
    vec_free(&inquiry->threads);
    free(inquiry->place_of_location);
    free(inquiry->outermost_of_location);
    free(inquiry->stacks);
    free(inquiry->allocation_is_told);
    free(inquiry->thread_of_set);
    vec_free(&inquiry->cpu.charges);
    vec_free(&inquiry->wall.charges);
    vec_free(&inquiry->tasks.charges);
    vec_free(&inquiry->stalls.charges);
    vec_free(&inquiry->allocated.charges);
}

str_id charge_label(const struct inquiry *inquiry, const struct charge *charge, const char *key)
{
    const struct profile *profile = inquiry->profile;
    return label_or_empty(profile, profile->samples.items[charge->sample].label_set, key)->text;
}

static const struct function *function_at(const struct inquiry *inquiry, uint32_t place)
{
    return &inquiry->profile->functions.items[inquiry->places.items[place].function];
}

const char *place_function(const struct inquiry *inquiry, uint32_t place)
{
    const struct function *function = function_at(inquiry, place);
    bool in_full = inquiry->query.signatures && function->signature;
    return profile_text(inquiry->profile, in_full ? function->signature : function->name);
}

const char *place_file(const struct inquiry *inquiry, uint32_t place)
{
    return profile_text(inquiry->profile, function_at(inquiry, place)->file);
}
