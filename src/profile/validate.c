// Each check may follow the ids that the checks before it have passed.
#include "profile/validate.h"

#include "os/clock.h"
#include "profile/sentence.h"

#include <inttypes.h>

#define REQUIRE(condition, ...)                   \
    do {                                          \
        if (!(condition))                         \
            return error_set(error, __VA_ARGS__); \
    } while (0)

// Whether all of the ids are in the string table.
#define ARE_STRINGS(...) \
    are_strings(profile, (const str_id[]){ __VA_ARGS__ }, sizeof((str_id[]){ __VA_ARGS__ }))

static bool are_strings(const struct profile *profile, const str_id *ids, size_t size)
{
    for (size_t i = 0; i < size / sizeof *ids; i++)
        if (ids[i] >= profile->strings.texts.len)
            return false;
    return true;
}

// False for a key that `seen` has had before.
static bool is_first(struct u64_map *seen, uint32_t high, uint32_t low)
{
    return (*u64_map_slot(seen, (uint64_t)high << 32 | low))++ == 0;
}

static bool check_header(const struct profile *profile, struct error *error)
{
    REQUIRE(profile->metrics.len <= PROFILE_MAX_METRICS, "there are too many metrics");
    vec_for_each (metric, &profile->metrics)
        REQUIRE(ARE_STRINGS(metric->name, metric->unit), "a metric's string is out of range");
    REQUIRE(ARE_STRINGS(profile->default_metric, profile->period_type.name,
                        profile->period_type.unit, profile->drop_frames, profile->keep_frames,
                        profile->doc_url),
            "a string of the header is out of range");
    vec_for_each (comment, &profile->comments)
        REQUIRE(ARE_STRINGS(*comment), "a comment's string is out of range");
    return true;
}

static bool check_code_tables(const struct profile *profile, struct error *error)
{
    vec_for_each (mapping, &profile->mappings)
        REQUIRE(ARE_STRINGS(mapping->file, mapping->build_id),
                "a mapping's string is out of range");
    vec_for_each (function, &profile->functions) {
        REQUIRE(
            ARE_STRINGS(function->name, function->system_name, function->file, function->signature),
            "a function's string is out of range");
        REQUIRE(function->origin < ORIGIN_COUNT, "a function's origin is unknown");
    }
    vec_for_each (line, &profile->lines)
        REQUIRE(line->function < profile->functions.len, "a line's function is out of range");
    vec_for_each (location, &profile->locations) {
        REQUIRE(location->mapping < profile->mappings.len, "a location's mapping is out of range");
        REQUIRE((size_t)location->first_line + location->line_count <= profile->lines.len,
                "a location's lines are out of range");
    }
    return true;
}

static bool check_stacks(const struct profile *profile, struct error *error)
{
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    const struct stack *stacks = profile->stacks.items;
    REQUIRE(!stacks[0].parent && !stacks[0].location, "stack 0 is not empty");
    for (size_t id = 1; id < profile->stacks.len; id++) {
        REQUIRE(stacks[id].parent < id, "stack %zu does not come after its parent", id);
        REQUIRE(stacks[id].location < profile->locations.len,
                "the location of stack %zu is out of range", id);
        REQUIRE(is_first(&seen, stacks[id].parent, stacks[id].location),
                "stack %zu is stored twice", id);
    }
    return true;
}

static bool check_label_set(const struct profile *profile, uint32_t id, struct error *error)
{
    struct label_set set = profile->label_sets.items[id];
    REQUIRE((size_t)set.first + set.count <= profile->labels.len,
            "the labels of set %u are out of range", id);
    const struct label *labels = profile->labels.items + set.first;
    for (uint32_t i = 0; i < set.count; i++) {
        REQUIRE(ARE_STRINGS(labels[i].key, labels[i].text, labels[i].unit),
                "a label's string is out of range");
        REQUIRE(!i || label_compare(&labels[i - 1], &labels[i]) <= 0, "label set %u is not sorted",
                id);
    }
    return true;
}

static bool check_label_sets(const struct profile *profile, struct error *error)
{
    // Interning the sets afresh must give each its own id back.
    AUTO_PROFILE struct profile *again = profile_create();
    for (uint32_t id = 0; id < profile->label_sets.len; id++) {
        if (!check_label_set(profile, id, error))
            return false;
        struct label_set set = profile->label_sets.items[id];
        AUTO_VEC VEC(struct label) labels = { 0 };
        vec_append(&labels, profile->labels.items + set.first, set.count);
        REQUIRE(profile_label_set(again, labels.items, labels.len) == id,
                "label set %u is stored twice, or set 0 is not empty", id);
    }
    return true;
}

static bool check_samples(const struct profile *profile, struct error *error)
{
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    REQUIRE(profile->values.len == profile->samples.len * profile->metrics.len,
            "the samples do not have one value for each metric");
    for (size_t id = 0; id < profile->samples.len; id++) {
        struct sample sample = profile->samples.items[id];
        REQUIRE(sample.stack < profile->stacks.len && sample.label_set < profile->label_sets.len,
                "the stack or labels of sample %zu are out of range", id);
        REQUIRE(is_first(&seen, sample.stack, sample.label_set), "sample %zu is stored twice", id);
    }
    return true;
}

// A metric is on the timeline in full, or not at all, unless a finding says otherwise.
static bool check_timeline(const struct profile *profile, struct error *error)
{
    int64_t slot_ms = profile->timeline.slot_ns / NS_PER_MS;
    REQUIRE(slot_ms > 0 && !(slot_ms & (slot_ms - 1)) && !(profile->timeline.slot_ns % NS_PER_MS),
            "the slot width is not a millisecond times a power of two");
    size_t metrics = profile->metrics.len;
    bool is_timed[PROFILE_MAX_METRICS] = { 0 };
    AUTO_FREE int64_t *sums = xcalloc(profile->values.len, sizeof *sums);
    vec_for_each (tick, &profile->timeline.ticks) {
        REQUIRE(tick->sample < profile->samples.len && tick->metric < metrics,
                "a tick's sample or metric is out of range");
        REQUIRE(tick->slots && (uint64_t)tick->slot + tick->slots <= INT32_MAX,
                "a tick's slots are out of range");
        int64_t *sum = &sums[tick->sample * metrics + tick->metric];
        *sum = value_sum(*sum, tick->value);
        is_timed[tick->metric] = true;
    }
    if (profile_find_finding(profile, FINDING_PARTIAL_TIMELINE))
        return true;
    for (size_t at = 0; at < profile->values.len; at++)
        REQUIRE(!is_timed[at % metrics] || sums[at] == profile->values.items[at],
                "sample %zu has %" PRId64 " of %s, but %" PRId64 " on the timeline", at / metrics,
                profile->values.items[at],
                profile_text(profile, profile->metrics.items[at % metrics].name), sums[at]);
    return true;
}

static bool check_facts(const struct profile *profile, struct error *error)
{
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    vec_for_each (fact, &profile->attached.facts) {
        REQUIRE(ARE_STRINGS(fact->key, fact->text), "a fact's string is out of range");
        REQUIRE(is_first(&seen, 0, fact->key), "the fact %s is stored twice",
                profile_text(profile, fact->key));
    }
    return true;
}

static bool check_tallies(const struct profile *profile, struct error *error)
{
    static const char *const parts_of_stacks[] = { TALLY_TRUNCATED, TALLY_SPLICED, TALLY_UNNAMED };
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    vec_for_each (tally, &profile->attached.tallies) {
        REQUIRE(ARE_STRINGS(tally->key), "a tally's string is out of range");
        const char *key = profile_text(profile, tally->key);
        REQUIRE(is_first(&seen, 0, tally->key), "the tally %s is stored twice", key);
        REQUIRE(tally->count >= 0, "the tally %s is negative", key);
    }
    for (size_t i = 0; i < ARRAY_LEN(parts_of_stacks); i++)
        REQUIRE(profile_tally(profile, parts_of_stacks[i]) <= profile_tally(profile, TALLY_STACKS),
                "more stacks are %s than were captured", parts_of_stacks[i]);
    return true;
}

static bool check_findings(const struct profile *profile, struct error *error)
{
    const struct finding_record *all = profile->attached.findings.items;
    vec_for_each (finding, &profile->attached.findings) {
        REQUIRE(ARE_STRINGS(finding->code, finding->sentence, finding->subject, finding->detail),
                "a finding's string is out of range");
        const char *code = profile_text(profile, finding->code);
        REQUIRE(finding_code_is_valid(code), "the finding code '%s' is malformed", code);
        REQUIRE(finding->severity <= SEVERITY_WARNING, "the severity of %s is unknown", code);
        REQUIRE(finding->sentence &&
                    sentence_is_well_formed(profile_text(profile, finding->sentence)),
                "the sentence of %s is malformed", code);
        for (const struct finding_record *earlier = all; earlier < finding; earlier++)
            REQUIRE(earlier->code != finding->code || earlier->subject != finding->subject ||
                        earlier->detail != finding->detail,
                    "the finding %s is stored twice", code);
    }
    return true;
}

static bool check_events(const struct profile *profile, struct error *error)
{
    const struct attachments *attached = &profile->attached;
    size_t sets = profile->label_sets.len;
    vec_for_each (process, &attached->processes) {
        REQUIRE(ARE_STRINGS(process->command) && process->label_set < sets,
                "a process's command or labels are out of range");
        REQUIRE(!process->end_ns || process->end_ns >= process->start_ns,
                "a process ends before it starts");
    }
    vec_for_each (marker, &attached->markers) {
        REQUIRE(ARE_STRINGS(marker->name) && marker->label_set < sets,
                "a marker's name or labels are out of range");
        REQUIRE(marker->kind <= MARKER_PAUSE, "a marker's kind is unknown");
        REQUIRE(marker->duration_ns >= 0, "a marker ends before it starts");
    }
    vec_for_each (point, &attached->counters)
        REQUIRE(ARE_STRINGS(point->name, point->unit) && point->label_set < sets,
                "a counter's strings or labels are out of range");
    vec_for_each (record, &attached->memory) {
        REQUIRE(record->label_set < sets && record->moment < MEMORY_MOMENT_COUNT,
                "a memory record's labels or moment are out of range");
        for (int part = 0; part < MEMORY_PART_COUNT; part++)
            REQUIRE(record->parts[part] >= 0, "a part of a process's memory is negative");
        REQUIRE(memory_explained(record->parts) <= record->resident,
                "the parts of a process's memory exceed the whole");
    }
    return true;
}

static bool check_regions(const struct profile *profile, struct error *error)
{
    CLEANUP(u64_map_deinit) struct u64_map seen = { 0 };
    vec_for_each (region, &profile->attached.regions) {
        REQUIRE(ARE_STRINGS(region->name), "a region's name is out of range");
        const char *name = profile_text(profile, region->name);
        REQUIRE(is_first(&seen, 0, region->name), "the region %s is stored twice", name);
        REQUIRE(region->count >= 0 && region->total_ns >= 0, "the total of region %s is negative",
                name);
    }
    return true;
}

static bool check_code_and_sources(const struct profile *profile, struct error *error)
{
    vec_for_each (code, &profile->attached.code) {
        REQUIRE(code->mapping < profile->mappings.len && code->function < profile->functions.len,
                "the mapping or function of some machine code is out of range");
        for (size_t i = 0; i < code->line_count; i++) {
            REQUIRE(ARE_STRINGS(code->lines[i].file), "a code line's file is out of range");
            REQUIRE(!i || code->lines[i - 1].offset <= code->lines[i].offset,
                    "the lines of some machine code are out of order");
        }
        for (size_t i = 0; i < code->target_count; i++)
            REQUIRE(ARE_STRINGS(code->targets[i].name), "a branch target's name is out of range");
    }
    vec_for_each (excerpt, &profile->attached.sources)
        REQUIRE(ARE_STRINGS(excerpt->file), "a source excerpt's file is out of range");
    return true;
}

bool profile_validate(const struct profile *profile, struct error *error)
{
    return check_header(profile, error) && check_code_tables(profile, error) &&
           check_stacks(profile, error) && check_label_sets(profile, error) &&
           check_samples(profile, error) && check_timeline(profile, error) &&
           check_facts(profile, error) && check_tallies(profile, error) &&
           check_findings(profile, error) && check_events(profile, error) &&
           check_regions(profile, error) && check_code_and_sources(profile, error);
}
