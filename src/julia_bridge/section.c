#include "julia_bridge/section.h"

#include "base/text.h"
#include "julia_bridge/restack.h"
#include "protocol/agent.h"
#include "record/namer.h"
#include "record/quality.h"

#include <inttypes.h>

static const char *innermost_function(const struct profile *profile, uint32_t stack)
{
    uint32_t location = profile->stacks.items[stack].location;
    uint32_t count = profile->locations.items[location].line_count;
    uint32_t function = count ? profile_lines(profile, location)[count - 1].function : 0;
    return profile_text(profile, profile->functions.items[function].name);
}

// Roughly how many of the recorder's stacks end in code with no name. Waits have no count.
static double unnamed_weight(struct profile *profile)
{
    int counts = profile_find_metric(profile, METRIC_SAMPLES);
    double weight = 0;
    for (uint32_t id = 0; counts >= 0 && id < profile->samples.len; id++) {
        uint32_t stack = profile->samples.items[id].stack;
        if (text_equal(innermost_function(profile, stack), FRAME_KERNEL))
            stack = profile->stacks.items[stack].parent;
        if (location_is_unknown(profile, profile->stacks.items[stack].location) ||
            strstr(innermost_function(profile, stack), "+0x"))
            weight += (double)MAX(profile_values(profile, id)[counts], 1);
    }
    return weight;
}

void section_init(struct section_builder *section, struct profile *profile, bool is_recording)
{
    *section = (struct section_builder){ .profile = profile, .is_recording = is_recording };
    section->locator =
        locator_create(profile, &(struct locator_options){ .refine = runtimes_refine_function });
    section->categorizer = categorizer_create(profile);
    section->unnamed_at_first = unnamed_weight(profile);
}

void section_deinit(struct section_builder *section)
{
    locator_destroy(section->locator);
    categorizer_destroy(section->categorizer);
    profile_destroy(section->profile);
    u64_map_deinit(&section->places);
    vec_free(&section->path);
    *section = (struct section_builder){ 0 };
}

uint32_t label_set_pid(const struct profile *profile, uint32_t label_set)
{
    const struct label *pid =
        profile_find_label(profile, label_set, strtab_find(&profile->strings, LABEL_PID));
    return pid ? (uint32_t)pid->number : 0;
}

bool location_is_unknown(const struct profile *profile, uint32_t location)
{
    return profile->locations.items[location].address &&
           !profile->locations.items[location].mapping;
}

static uint32_t with_text(struct profile *profile, uint32_t label_set, const char *key, str_id text)
{
    struct label label = { .key = profile_string(profile, key), .text = text };
    return text ? profile_label_set_with(profile, label_set, label) : label_set;
}

static uint32_t mapping_named(struct profile *profile, const char *path)
{
    return profile_mapping(
        profile, (struct mapping){ .limit = INT64_MAX,
                                   .file = profile_string(profile, path),
                                   .flags = MAPPING_HAS_FUNCTIONS | MAPPING_HAS_FILENAMES |
                                            MAPPING_HAS_LINES | MAPPING_HAS_INLINES });
}

bool section_add_place(struct section_builder *section, uint64_t key, struct described_code code,
                       const char *arguments, struct error *error)
{
    struct profile *profile = section->profile;
    if (section->is_recording && (!key || key >= profile->locations.len))
        return error_set(error, "the recording has no location %" PRIu64, key);
    struct location location =
        section->is_recording ? profile->locations.items[key] : (struct location){ 0 };
    AUTO_VEC line_vec lines = { 0 };
    code.publisher = profile_text(profile, section->publisher);
    locator_described_lines(section->locator, &code, &lines);
    location.mapping = mapping_named(profile, code.path);
    location.line_count = (uint32_t)lines.len;
    if (*arguments)
        vec_last(&lines).function =
            profile_specialization(profile, vec_last(&lines).function, arguments);
    *u64_map_slot(&section->places, key) = profile_location(profile, location, lines.items);
    section->has_new_names = true;
    return true;
}

static uint32_t collected_labels(struct section_builder *section,
                                 const struct collected_sample *sample, const char *category,
                                 struct sample_labels causes)
{
    struct profile *profile = section->profile;
    const char *const texts[][2] = {
        { LABEL_PROCESS, "julia" },
        { LABEL_HOST, profile_fact(profile, FACT_HOST) },
        { LABEL_RANK, profile_text(profile, section->rank) },
        { LABEL_THREAD, sample->thread },
        { LABEL_TASK, sample->task },
        { LABEL_TYPE, sample->type },
        { LABEL_CATEGORY, category },
        { LABEL_DETAIL, causes.detail },
        { LABEL_CALLEE, causes.callee },
    };
    struct label labels[ARRAY_LEN(texts) + 1] = { { .key = profile_string(profile, LABEL_PID),
                                                    .number = section->pid } };
    size_t count = 1;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (texts[i][1] && *texts[i][1])
            labels[count++] = (struct label){ .key = profile_string(profile, texts[i][0]),
                                              .text = profile_string(profile, texts[i][1]) };
    return profile_label_set(profile, labels, count);
}

static void add_value(struct profile *profile, uint32_t sample, const char *name, int64_t value)
{
    int metric = profile_find_metric(profile, name);
    int64_t *values = profile_values(profile, sample);
    if (metric >= 0)
        values[metric] = value_sum(values[metric], value);
}

// Makes `path` the sample's stacks. An entry past the greatest depth repeats the one before.
static bool follow_sample(struct profile *profile, const struct u64_map *places, u32_vec *path,
                          const struct collected_sample *sample, struct error *error)
{
    if (sample->shared > path->len)
        return error_set(error, "the previous sample does not have %zu places", sample->shared);
    path->len = sample->shared;
    uint32_t stack = path->len ? vec_last(path) : 0;
    for (size_t i = sample->depth; i--;) {
        const uint64_t *location = u64_map_find(places, sample->keys[i]);
        if (!location)
            return error_set(error, "place %" PRIu64 " was not described", sample->keys[i]);
        if (path->len < PROFILE_MAX_DEPTH)
            stack = profile_stack(profile, stack, (uint32_t)*location);
        vec_push(path, stack);
    }
    return true;
}

// As in a recording, an allocation belongs to the caller of the collector's allocator. The agent's
// hook stays in there after heap=true.
static bool is_in_allocator(const struct profile *profile, uint32_t stack)
{
    const char *name = innermost_function(profile, stack);
    uint32_t mapping = profile->locations.items[profile->stacks.items[stack].location].mapping;
    const char *file = path_basename(profile_text(profile, profile->mappings.items[mapping].file));
    return (text_starts_with(name + (name[0] == 'i'), "jl_gc_") && strstr(name, "alloc")) ||
           strstr(name, "record_alloc_to_profile") || text_equal(file, AGENT_FILE_NAME);
}

bool section_count_wall_time(struct section_builder *section, struct error *error)
{
    struct profile *profile = section->profile;
    int cpu = profile_find_metric(profile, METRIC_CPU);
    if (section->is_recording || cpu < 0)
        return error_set(error, "its section has no collected time");
    profile->default_metric = profile->metrics.items[cpu].name =
        profile_string(profile, METRIC_WALL);
    profile->period_type = profile->metrics.items[cpu];
    section->is_wall_time = true;
    return true;
}

static const char *collected_category(struct section_builder *section,
                                      const struct collected_sample *sample, uint32_t stack)
{
    if (sample->is_sleeping)
        return CATEGORY_IDLE;
    struct task_reading task = section->is_wall_time ? runtimes_read_task(section->profile, stack)
                                                     : (struct task_reading){ 0 };
    if (task.is_parked)
        return task.cause.category;
    return profile_text(section->profile, categorizer_category(section->categorizer, stack));
}

bool section_add_sample(struct section_builder *section, const struct collected_sample *sample,
                        struct error *error)
{
    struct profile *profile = section->profile;
    if (section->is_recording)
        return error_set(error, "a recording takes no further samples");
    if (!follow_sample(profile, &section->places, &section->path, sample, error))
        return false;
    size_t depth = section->path.len;
    while (sample->objects && depth > 1 && is_in_allocator(profile, section->path.items[depth - 1]))
        depth--;
    uint32_t stack =
        depth ? section->path.items[depth - 1]
              : profile_stack(profile, 0,
                              profile_named_location(profile, FRAME_TRUNCATED, ORIGIN_SYNTHETIC));
    const char *category = collected_category(section, sample, stack);
    struct sample_labels causes = { 0 };
    if (!sample->is_sleeping)
        categorizer_label(section->categorizer, stack, &causes);
    uint32_t id =
        profile_sample(profile, stack, collected_labels(section, sample, category, causes));
    add_value(profile, id, METRIC_SAMPLES, sample->count);
    add_value(profile, id, section->is_wall_time ? METRIC_WALL : METRIC_CPU, sample->cpu_ns);
    add_value(profile, id, METRIC_ALLOC_OBJECTS, sample->objects);
    add_value(profile, id, METRIC_ALLOC_SPACE, sample->bytes);
    return true;
}

// The category that a sample has now that `stack` has names.
static str_id category_when_named(struct section_builder *section, uint32_t label_set,
                                  uint32_t stack)
{
    struct profile *profile = section->profile;
    const struct label *label =
        profile_find_label(profile, label_set, profile_string(profile, LABEL_CATEGORY));
    const char *before = label ? profile_text(profile, label->text) : "";
    if (text_equal(before, CATEGORY_IDLE) || text_equal(before, CATEGORY_WAIT_CPU) ||
        text_equal(before, CATEGORY_SPIN))
        return profile_string(profile, before);
    if (text_starts_with(before, CATEGORY_WAIT_PREFIX))
        return profile_string(profile, runtimes_wait_cause(profile, stack, before, false).category);
    return categorizer_category(section->categorizer, stack);
}

// Processes may have different code at one address, so each has its own answers.
static void rename_samples(struct section_builder *section)
{
    struct profile *profile = section->profile;
    AUTO_RESTACKER struct restacker named = { .profile = profile,
                                              .replacements = &section->places };
    for (uint32_t id = 0; id < profile->samples.len; id++) {
        struct sample *sample = &profile->samples.items[id];
        if (label_set_pid(profile, sample->label_set) != section->pid)
            continue;
        uint32_t stack = restack(&named, sample->stack);
        if (stack != sample->stack)
            sample->label_set = with_text(profile, sample->label_set, LABEL_CATEGORY,
                                          category_when_named(section, sample->label_set, stack));
        sample->stack = stack;
    }
}

static void give_rank(struct section_builder *section, uint32_t *label_set)
{
    if (label_set_pid(section->profile, *label_set) == section->pid)
        *label_set = with_text(section->profile, *label_set, LABEL_RANK, section->rank);
}

static void end_process(struct section_builder *section)
{
    struct profile *profile = section->profile;
    if (section->is_recording && section->pid) {
        rename_samples(section);
        vec_for_each (sample, &profile->samples)
            give_rank(section, &sample->label_set);
        vec_for_each (process, &profile->attached.processes)
            give_rank(section, &process->label_set);
        vec_for_each (marker, &profile->attached.markers)
            give_rank(section, &marker->label_set);
        vec_for_each (point, &profile->attached.counters)
            give_rank(section, &point->label_set);
        vec_for_each (record, &profile->attached.memory)
            give_rank(section, &record->label_set);
    }
    u64_map_deinit(&section->places);
    section->places = (struct u64_map){ 0 };
    section->path.len = 0;
}

void section_begin_process(struct section_builder *section, uint32_t pid, const char *rank,
                           const char *publisher)
{
    end_process(section);
    section->pid = pid;
    section->rank = profile_string(section->profile, rank);
    section->publisher = profile_string(section->profile, publisher);
    if (!section->is_recording && section->profile->duration_ns) {
        uint32_t labels = collected_labels(section, &(struct collected_sample){ 0 }, NULL,
                                           (struct sample_labels){ 0 });
        vec_push(&section->profile->attached.processes,
                 (struct process_record){ .label_set = labels,
                                          .end_ns = section->profile->duration_ns });
    }
}

void forget_heap_coverage(struct profile *profile, uint32_t pid)
{
    // The first amount of these findings is the pid of the process that they are about.
    for (size_t i = profile->attached.findings.len; i-- > 0;) {
        const struct finding_record *finding = &profile->attached.findings.items[i];
        if (text_starts_with(profile_text(profile, finding->code), "heap-coverage-") &&
            finding->amounts[0] == pid)
            profile_remove_finding_at(profile, i);
    }
}

// The total of all processes goes too, since it has that one's part.
static void omit_memory(struct profile *profile, uint32_t pid)
{
    struct attachments *attached = &profile->attached;
    size_t kept = 0;
    vec_for_each (point, &attached->counters)
        if (label_set_pid(profile, point->label_set) != pid)
            attached->counters.items[kept++] = *point;
    attached->counters.len = kept;
    kept = 0;
    vec_for_each (record, &attached->memory)
        if (label_set_pid(profile, record->label_set) != pid &&
            record->moment != MEMORY_AT_TREE_PEAK)
            attached->memory.items[kept++] = *record;
    attached->memory.len = kept;
}

void section_omit_process(struct section_builder *section, uint32_t pid)
{
    struct profile *profile = section->profile;
    for (uint32_t id = 0; profile->metrics.len && id < profile->samples.len; id++)
        if (label_set_pid(profile, profile->samples.items[id].label_set) == pid)
            memset(profile_values(profile, id), 0, profile->metrics.len * sizeof(int64_t));
    size_t kept = 0;
    vec_for_each (process, &profile->attached.processes)
        if (label_set_pid(profile, process->label_set) != pid)
            profile->attached.processes.items[kept++] = *process;
    profile->attached.processes.len = kept;
    omit_memory(profile, pid);
    forget_heap_coverage(profile, pid);
}

// The package pauses around the expression, and that time would count as the processes' idling.
static void clip_lifetimes(struct profile *profile)
{
    int64_t first_ns = 0, last_ns = profile->duration_ns;
    vec_for_each (marker, &profile->attached.markers) {
        int64_t end_ns = value_sum(marker->start_ns, marker->duration_ns);
        if (marker->kind == MARKER_PAUSE && marker->start_ns <= 0)
            first_ns = end_ns;
        else if (marker->kind == MARKER_PAUSE && end_ns >= profile->duration_ns)
            last_ns = marker->start_ns;
    }
    vec_for_each (process, &profile->attached.processes) {
        int64_t end_ns = process->end_ns ? MIN(process->end_ns, last_ns) : last_ns;
        process->start_ns = MAX(process->start_ns, first_ns);
        process->end_ns = MAX(end_ns, process->start_ns);
    }
}

static void review_names(struct section_builder *section)
{
    struct profile *profile = section->profile;
    double left = unnamed_weight(profile), before = section->unnamed_at_first;
    int64_t unnamed = profile_tally(profile, TALLY_UNNAMED);
    if (unnamed > 0 && left < before)
        profile_add_tally(profile, TALLY_UNNAMED,
                          (int64_t)((double)unnamed * left / before) - unnamed);
    quality_review_names(profile);
}

void section_finish(struct section_builder *section)
{
    end_process(section);
    clip_lifetimes(section->profile);
    if (!section->has_new_names)
        return;
    if (section->is_recording)
        review_names(section);
    struct namer *namer = namer_create(section->profile);
    namer_attach_code(namer, true);
    namer_destroy(namer);
}
