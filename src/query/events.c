#include "query/events.h"

#include "base/text.h"
#include "query/rows.h"

#include <math.h>

// A rare event needs no least number of samples where even that many would give less than this.
#define NEGLIGIBLE_PER_THOUSAND 0.5

static const struct tally *find_tally(const struct profile *profile, const char *prefix,
                                      const char *metric)
{
    vec_for_each (tally, &profile->attached.tallies) {
        const char *key = profile_text(profile, tally->key);
        if (text_starts_with(key, prefix) && text_equal(key + strlen(prefix), metric))
            return tally;
    }
    return NULL;
}

bool profile_is_event(const struct profile *profile, const char *metric)
{
    return find_tally(profile, TALLY_EVENT_SAMPLES_PREFIX, metric) &&
           profile_find_metric(profile, metric) >= 0;
}

double event_sample_weight(const struct profile *profile, const char *metric)
{
    const struct tally *samples = find_tally(profile, TALLY_EVENT_SAMPLES_PREFIX, metric);
    const struct tally *sum = find_tally(profile, TALLY_EVENT_SAMPLED_PREFIX, metric);
    bool is_known = samples && sum && samples->count > 0 && sum->count > 0;
    return is_known ? (double)sum->count / (double)samples->count : 0;
}

static bool has_finding(const struct profile *profile, const char *code, const char *metric)
{
    vec_for_each (finding, &profile->attached.findings)
        if (text_equal(profile_text(profile, finding->code), code) &&
            text_equal(profile_text(profile, finding->subject), metric))
            return true;
    return false;
}

bool event_is_scaled(const struct profile *profile, const char *metric)
{
    return has_finding(profile, FINDING_EVENT_SCALED, metric);
}

static bool is_partly_counted(const struct profile *profile, const char *metric)
{
    return event_is_scaled(profile, metric) ||
           has_finding(profile, FINDING_EVENT_THROTTLED, metric) ||
           has_finding(profile, FINDING_EVENT_ON_SOME_CORES, metric);
}

// The rows that ratios are wanted for: groups of label sets, or else of frames.
struct keys {
    const struct selection *selection;
    const struct query *query;
    const struct grouping *grouping;
    const uint32_t *of_frame;
    size_t count;
    bool cumulative;
};

static bool is_unsampled(const struct frame *frame)
{
    return frame->origin == ORIGIN_SYNTHETIC && text_equal(frame->name, FRAME_UNSAMPLED);
}

static void add_up_groups(const struct keys *keys, const struct selection *of_event,
                          double *amounts)
{
    vec_for_each (entry, &of_event->entries)
        if (!is_unsampled(&of_event->frames.items[of_event->nodes.items[entry->node].frame]))
            amounts[keys->grouping->group_of_set[entry_label_set(of_event, entry)]] +=
                (double)entry->value;
}

static void add_up_frames(const struct keys *keys, const struct selection *of_event,
                          double *amounts)
{
    AUTO_FREE struct row *rows = rows_by_key(of_event, keys->of_frame, keys->count);
    for (size_t key = 1; key < keys->count; key++)
        if (keys->of_frame || !is_unsampled(&of_event->frames.items[key]))
            amounts[key] = (double)(keys->cumulative ? rows[key].cum : rows[key].flat);
}

// By key. Frames have the same ids whatever the metric.
static double *amounts_of(const struct keys *keys, const char *metric)
{
    struct query query = *keys->query;
    query.metric = (char *)metric;
    query.native = keys->selection->native;
    struct error unused;
    AUTO_SELECTION struct selection *of_event =
        selection_create(keys->selection->profile, &query, &unused);
    double *amounts = xcalloc(keys->count, sizeof *amounts);
    if (of_event)
        (keys->grouping ? add_up_groups : add_up_frames)(keys, of_event, amounts);
    return amounts;
}

static double least_amount(const struct profile *profile, const char *metric)
{
    double weight = event_sample_weight(profile, metric);
    return weight > 0 ? RATIO_LEAST_SAMPLES * weight : INFINITY;
}

static struct ratio make_ratio(const struct keys *keys, const double *instructions,
                               const char *metric)
{
    const struct profile *profile = keys->selection->profile;
    bool of_cycles = text_equal(metric, METRIC_CYCLES);
    double least_instructions = least_amount(profile, METRIC_INSTRUCTIONS);
    double least = least_amount(profile, metric);
    struct ratio ratio = { of_cycles ? NULL : metric, amounts_of(keys, metric),
                           is_partly_counted(profile, metric) ||
                               is_partly_counted(profile, METRIC_INSTRUCTIONS) };
    for (size_t key = 0; key < keys->count; key++) {
        double amount = ratio.of_key[key];
        bool is_rare = !of_cycles && 1000 * least < NEGLIGIBLE_PER_THOUSAND * instructions[key];
        if (instructions[key] < least_instructions || (amount < least && !is_rare))
            ratio.of_key[key] = NAN;
        else
            ratio.of_key[key] =
                of_cycles ? instructions[key] / amount : 1000 * amount / instructions[key];
    }
    return ratio;
}

static bool suits_ratios(const struct selection *selection)
{
    const char *name = selection->metric_name;
    return profile_is_event(selection->profile, METRIC_INSTRUCTIONS) &&
           (profile_is_event(selection->profile, name) || text_equal(name, METRIC_CPU) ||
            text_equal(name, METRIC_WALL) || text_equal(name, METRIC_SAMPLES));
}

static ratio_vec make_ratios(const struct keys *keys)
{
    const struct profile *profile = keys->selection->profile;
    ratio_vec ratios = { 0 };
    if (!suits_ratios(keys->selection))
        return ratios;
    AUTO_FREE double *instructions = amounts_of(keys, METRIC_INSTRUCTIONS);
    if (profile_is_event(profile, METRIC_CYCLES))
        vec_push(&ratios, make_ratio(keys, instructions, METRIC_CYCLES));
    vec_for_each (metric, &profile->metrics) {
        const char *name = profile_text(profile, metric->name);
        if (profile_is_event(profile, name) &&
            text_equal(profile_text(profile, metric->unit), UNIT_COUNT) &&
            !text_equal(name, METRIC_CYCLES) && !text_equal(name, METRIC_INSTRUCTIONS))
            vec_push(&ratios, make_ratio(keys, instructions, name));
    }
    return ratios;
}

ratio_vec ratios_by_key(const struct selection *selection, const struct query *query,
                        const uint32_t *key_of_frame, size_t key_count, bool cumulative)
{
    return make_ratios(
        &(struct keys){ selection, query, NULL, key_of_frame, key_count, cumulative });
}

ratio_vec ratios_by_group(const struct selection *selection, const struct query *query,
                          const struct grouping *grouping)
{
    return make_ratios(
        &(struct keys){ selection, query, grouping, NULL, grouping->groups.len, false });
}

void ratios_deinit(ratio_vec *ratios)
{
    vec_for_each (ratio, ratios)
        free(ratio->of_key);
    vec_free(ratios);
}
