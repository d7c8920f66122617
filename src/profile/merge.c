#include "profile/merge.h"

#include "base/text.h"
#include "profile/import.h"

#include <math.h>

enum {
    LOOK_AHEAD = 16
};

// For each metric of one profile, its index in another, or -1.
struct metric_map {
    int to[PROFILE_MAX_METRICS];
    size_t common;
};

static struct metric_map match_metrics(const struct profile *profile, const struct profile *other)
{
    struct metric_map map = { 0 };
    for (size_t i = 0; i < profile->metrics.len; i++) {
        const char *name = profile_text(profile, profile->metrics.items[i].name);
        bool same_place = i < other->metrics.len &&
                          text_equal(name, profile_text(other, other->metrics.items[i].name));
        map.to[i] = same_place ? (int)i : profile_find_metric(other, name);
        map.common += map.to[i] >= 0;
    }
    return map;
}

static const char *list_metrics(const struct profile *profile, buffer *out)
{
    vec_for_each (metric, &profile->metrics)
        buffer_printf(out, "%s%s", out->len ? ", " : "", profile_text(profile, metric->name));
    return buffer_text(out);
}

static const char *period_name(const struct profile *profile)
{
    return profile->period_type.name ? profile_text(profile, profile->period_type.name) : "none";
}

static bool check_compatible(const struct profile *a, const struct profile *b, struct error *error)
{
    struct metric_map map = match_metrics(a, b);
    if (!map.common) {
        AUTO_VEC buffer first = { 0 };
        AUTO_VEC buffer second = { 0 };
        return error_set(error, "they have no metric in common (%s against %s)",
                         list_metrics(a, &first), list_metrics(b, &second));
    }
    if (!text_equal(period_name(a), period_name(b)))
        return error_set(error, "they were sampled by different events (%s against %s)",
                         period_name(a), period_name(b));
    for (size_t i = 0; i < a->metrics.len; i++) {
        const char *unit = profile_text(a, a->metrics.items[i].unit);
        const char *other =
            map.to[i] < 0 ? unit : profile_text(b, b->metrics.items[map.to[i]].unit);
        if (!text_equal(unit, other))
            return error_set(error, "the metric %s is in %s in one and in %s in the other",
                             profile_text(a, a->metrics.items[i].name), unit, other);
    }
    return true;
}

static const struct finding_kind METRIC_LEFT_OUT = {
    "metric-left-out", SEVERITY_WARNING,
    "The metric {subject} is left out, because not all of the merged profiles have it."
};

static void warn_of_lost_metrics(struct profile *into, const struct profile *owner,
                                 const struct metric_map *map)
{
    for (size_t i = 0; i < owner->metrics.len; i++)
        if (map->to[i] < 0)
            profile_add_finding(into, (struct finding){ &METRIC_LEFT_OUT,
                                                        .subject = profile_text(
                                                            owner, owner->metrics.items[i].name) });
}

static void keep_common_metrics(struct profile *into, const struct profile *from)
{
    struct metric_map map = match_metrics(into, from);
    size_t before = into->metrics.len, kept = 0;
    if (map.common == before)
        return;
    warn_of_lost_metrics(into, into, &map);
    into->metrics.len = 0;
    for (size_t i = 0; i < before; i++) {
        struct metric metric = into->metrics.items[i];
        if (map.to[i] >= 0) {
            map.to[i] = (int)into->metrics.len;
            vec_push(&into->metrics, metric);
        } else if (into->default_metric == metric.name) {
            into->default_metric = 0;
        }
    }
    for (size_t at = 0; at < into->values.len; at++)
        if (map.to[at % before] >= 0)
            into->values.items[kept++] = into->values.items[at];
    into->values.len = kept;
    kept = 0;
    vec_for_each (tick, &into->timeline.ticks) {
        if (map.to[tick->metric] >= 0) {
            tick->metric = (uint32_t)map.to[tick->metric];
            into->timeline.ticks.items[kept++] = *tick;
        }
    }
    into->timeline.ticks.len = kept;
    into->timeline.generation++;
}

static int64_t later(int64_t time_ns, int64_t delay_ns)
{
    return MIN(value_sum(time_ns, delay_ns), TIMELINE_LAST_NS);
}

// How long after `start_unix_ns` the profile began. One with no start time begins with the others.
static int64_t delay_of(const struct profile *profile, int64_t start_unix_ns)
{
    return profile->start_unix_ns > 0
               ? MIN(profile->start_unix_ns - start_unix_ns, TIMELINE_LAST_NS)
               : 0;
}

// The same in whole slots. Counting slot boundaries on the wall clock, in place of rounding each
// delay, keeps the error under one slot however often a timeline is moved.
static int64_t slot_delay(int64_t start_unix_ns, int64_t delay_ns, int64_t slot_ns)
{
    return (start_unix_ns + delay_ns) / slot_ns - start_unix_ns / slot_ns;
}

static void move_start(struct profile *profile, int64_t start_unix_ns)
{
    int64_t delay_ns = delay_of(profile, start_unix_ns);
    profile->start_unix_ns = start_unix_ns;
    if (!delay_ns)
        return;
    timeline_delay(&profile->timeline,
                   slot_delay(start_unix_ns, delay_ns, profile->timeline.slot_ns));
    vec_for_each (process, &profile->attached.processes) {
        process->start_ns = later(process->start_ns, delay_ns);
        process->end_ns = process->end_ns ? later(process->end_ns, delay_ns) : 0;
    }
    vec_for_each (marker, &profile->attached.markers)
        marker->start_ns = later(marker->start_ns, delay_ns);
    vec_for_each (point, &profile->attached.counters)
        point->time_ns = later(point->time_ns, delay_ns);
    vec_for_each (record, &profile->attached.memory)
        record->time_ns = later(record->time_ns, delay_ns);
}

static bool has_times(const struct profile *profile)
{
    return profile->timeline.ticks.len || profile->attached.processes.len;
}

// Returns the delay of `from` in the merged profile.
static int64_t align_starts(struct profile *into, const struct profile *from)
{
    int64_t a = MAX(into->start_unix_ns, 0), b = MAX(from->start_unix_ns, 0);
    int64_t start = a && b ? MIN(a, b) : MAX(a, b), delay_ns = delay_of(from, start);
    // pprof adds durations up, but a timeline needs the span that it covers.
    if (has_times(into) || has_times(from))
        into->duration_ns = MAX(later(into->duration_ns, delay_of(into, start)),
                                later(from->duration_ns, delay_ns));
    else
        into->duration_ns = value_sum(into->duration_ns, from->duration_ns);
    move_start(into, start);
    return delay_ns;
}

static void add_once(str_id id, const str_id *known, size_t count, u32_vec *fresh)
{
    for (size_t i = 0; i < count; i++)
        if (known[i] == id)
            return;
    vec_push(fresh, id);
}

static void merge_header(const struct import *import)
{
    struct profile *into = import->into;
    const struct profile *from = import->from;
    const str_id *strings = import->strings.items;
    into->period = MAX(into->period, from->period);
    if (!into->default_metric &&
        profile_find_metric(into, profile_text(from, from->default_metric)) >= 0)
        into->default_metric = strings[from->default_metric];
    into->doc_url = into->doc_url ? into->doc_url : strings[from->doc_url];
    AUTO_VEC u32_vec fresh = { 0 };
    vec_for_each (comment, &from->comments)
        add_once(strings[*comment], into->comments.items, into->comments.len, &fresh);
    vec_append(&into->comments, fresh.items, fresh.len);
}

static struct sample imported_sample(const struct import *import, size_t id)
{
    struct sample sample = import->from->samples.items[id];
    return (struct sample){ import->stacks.items[sample.stack],
                            import->label_sets.items[sample.label_set] };
}

// As a rank's are, by its pid. Then they need no look-up among the millions that `into` may have.
static bool are_all_samples_new(const struct import *import)
{
    vec_for_each (sample, &import->from->samples)
        if (import->label_sets.items[sample->label_set] < import->first_new_label_set)
            return false;
    return true;
}

static void merge_samples(const struct import *import, const struct metric_map *metrics,
                          u32_vec *ids)
{
    const struct profile *from = import->from;
    vec_resize(ids, from->samples.len);
    bool are_new = are_all_samples_new(import);
    CLEANUP(id_table_deinit) struct id_table added = { 0 };
    id_table_reserve(&added, are_new ? ids->len : 0);
    for (uint32_t id = 0; id < ids->len; id++) {
        struct sample sample = imported_sample(import, id);
        if (are_new) {
            ids->items[id] =
                profile_sample_among(import->into, &added, sample.stack, sample.label_set);
        } else {
            struct sample coming = imported_sample(import, MIN(id + LOOK_AHEAD, ids->len - 1));
            profile_prefetch_sample(import->into, coming.stack, coming.label_set);
            ids->items[id] = profile_sample(import->into, sample.stack, sample.label_set);
        }
        int64_t *totals = profile_values(import->into, ids->items[id]);
        for (size_t i = 0; i < from->metrics.len; i++)
            if (metrics->to[i] >= 0)
                totals[metrics->to[i]] =
                    value_sum(totals[metrics->to[i]], profile_values(from, id)[i]);
    }
}

// Functions add up across architectures, but nothing says any more how to decode machine code.
static void merge_architectures(struct profile *into, const struct profile *from)
{
    const char *a = profile_architecture(into), *b = profile_architecture(from);
    if (a && b && !text_equal(a, b))
        profile_set_fact(into, FACT_ARCHITECTURE, ARCHITECTURE_MIXED);
}

static const struct finding_kind PARTIAL_TIMELINE = {
    FINDING_PARTIAL_TIMELINE, SEVERITY_NOTE,
    "Some of the merged profiles have no timeline, so the timeline and --time leave them out."
};

// Whether `other` has a timeline, and `profile` has values but no timeline.
static bool lacks_timeline_of(const struct profile *profile, const struct profile *other)
{
    if (profile->timeline.ticks.len || !other->timeline.ticks.len)
        return false;
    vec_for_each (value, &profile->values)
        if (*value)
            return true;
    return false;
}

static void merge_totals(const struct import *import)
{
    struct profile *into = import->into;
    const struct profile *from = import->from;
    vec_for_each (fact, &from->attached.facts) {
        const char *key = profile_text(from, fact->key), *known = profile_fact(into, key);
        // A job has failed if any of its ranks has.
        if (!known || (text_equal(key, FACT_EXIT_STATUS) && text_equal(known, "0")))
            profile_set_fact(into, key, profile_text(from, fact->text));
    }
    vec_for_each (tally, &from->attached.tallies)
        profile_add_tally(into, profile_text(from, tally->key), tally->count);
    profile_merge_findings(into, from);
    vec_for_each (region, &from->attached.regions)
        profile_add_region_total(into, (struct region_total){ import->strings.items[region->name],
                                                              region->count, region->total_ns });
    vec_for_each (excerpt, &from->attached.sources)
        profile_add_source(into, &(struct source_excerpt){ import->strings.items[excerpt->file],
                                                           excerpt->first_line, excerpt->text });
}

static void merge_events(const struct import *import, int64_t delay_ns)
{
    struct attachments *into = &import->into->attached;
    const struct attachments *from = &import->from->attached;
    const uint32_t *strings = import->strings.items, *sets = import->label_sets.items;
    vec_for_each (process, &from->processes)
        vec_push(&into->processes,
                 (struct process_record){ sets[process->label_set], process->parent_pid,
                                          strings[process->command],
                                          later(process->start_ns, delay_ns),
                                          process->end_ns ? later(process->end_ns, delay_ns) : 0 });
    vec_for_each (marker, &from->markers)
        vec_push(&into->markers,
                 (struct marker){ later(marker->start_ns, delay_ns), marker->duration_ns,
                                  strings[marker->name], marker->kind, sets[marker->label_set] });
    vec_for_each (point, &from->counters)
        vec_push(&into->counters,
                 (struct counter_point){ later(point->time_ns, delay_ns), point->value,
                                         strings[point->name], strings[point->unit],
                                         sets[point->label_set] });
    vec_for_each (record, &from->memory) {
        vec_push(&into->memory, *record);
        vec_last(&into->memory).label_set = sets[record->label_set];
        vec_last(&into->memory).time_ns = later(record->time_ns, delay_ns);
    }
}

bool profile_merge(struct profile *into, const struct profile *from, struct error *error)
{
    if (!check_compatible(into, from, error))
        return false;
    keep_common_metrics(into, from);
    struct metric_map metrics = match_metrics(from, into);
    warn_of_lost_metrics(into, from, &metrics);
    merge_architectures(into, from);
    if (lacks_timeline_of(into, from) || lacks_timeline_of(from, into))
        profile_add_finding(into, (struct finding){ .kind = &PARTIAL_TIMELINE });
    int64_t delay_ns = align_starts(into, from);

    CLEANUP(import_deinit) struct import import;
    import_init(&import, into, from);
    merge_header(&import);
    AUTO_VEC u32_vec samples = { 0 };
    merge_samples(&import, &metrics, &samples);
    timeline_join(&into->timeline, &from->timeline, samples.items, metrics.to,
                  slot_delay(into->start_unix_ns, delay_ns, from->timeline.slot_ns));
    merge_totals(&import);
    merge_events(&import, delay_ns);
    return true;
}

static int64_t scaled(int64_t value, double factor)
{
    if (factor == -1) // exact, even past a double's 53 bits
        return (int64_t) - (uint64_t)value;
    double product = round((double)value * factor);
    return fabs(product) < 0x1p63 ? (int64_t)product : product > 0 ? INT64_MAX : INT64_MIN;
}

void profile_scale(struct profile *profile, uint32_t metric, double factor)
{
    if (factor == 1)
        return;
    for (size_t at = metric; at < profile->values.len; at += profile->metrics.len)
        profile->values.items[at] = scaled(profile->values.items[at], factor);
    // Rounding each sample's running sum keeps its ticks adding up to its value.
    AUTO_FREE int64_t *sums = xcalloc(profile->samples.len, sizeof *sums);
    vec_for_each (tick, &profile->timeline.ticks) {
        if (tick->metric != metric)
            continue;
        int64_t before = sums[tick->sample];
        sums[tick->sample] = value_sum(before, tick->value);
        tick->value = value_difference(scaled(sums[tick->sample], factor), scaled(before, factor));
    }
    profile->timeline.generation++;
}
