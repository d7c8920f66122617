#include "query/noise.h"

#include "base/text.h"
#include "query/events.h"
#include "query/units.h"

#include <math.h>

#define NORMAL_QUANTILE 2.326

// Student's t at NOISE_CONFIDENCE_PERCENT, two-sided.
static double student_quantile(uint32_t freedom)
{
    static const double small[] = { 31.82, 6.965, 4.541, 3.747, 3.365, 3.143, 2.998, 2.896, 2.821 };
    double n = freedom;
    return freedom <= ARRAY_LEN(small) ? small[freedom - 1]
                                       : NORMAL_QUANTILE + 3.73 / n + 6.5 / (n * n);
}

// The mean bytes between heap samples, or 0.
static double heap_interval(const struct profile *profile)
{
    int64_t interval;
    if (text_parse_i64(profile_fact(profile, FACT_HEAP_INTERVAL) ?: "", &interval))
        return (double)interval;
    bool by_bytes = text_equal(profile_text(profile, profile->period_type.unit), UNIT_BYTES);
    return by_bytes ? (double)profile->period : 0;
}

struct size_metrics {
    int space, objects;
};

// The mean size of a sample's objects, or 0.
static double object_size(const int64_t *values, const struct size_metrics metrics[2])
{
    for (const struct size_metrics *at = metrics; at < metrics + 2; at++)
        if (at->space >= 0 && at->objects >= 0 && values[at->space] > 0 && values[at->objects] > 0)
            return (double)values[at->space] / (double)values[at->objects];
    return 0;
}

// An object is sampled with the chance p = 1 - exp(-size / interval) and then counts 1 / p times,
// so each adds (1 - p) / p to the variance of the count.
static struct sampling heap_sampling(const struct selection *selection, double interval)
{
    const struct profile *profile = selection->profile;
    const struct size_metrics metrics[2] = {
        { profile_find_metric(profile, METRIC_ALLOC_SPACE),
          profile_find_metric(profile, METRIC_ALLOC_OBJECTS) },
        { profile_find_metric(profile, METRIC_INUSE_SPACE),
          profile_find_metric(profile, METRIC_INUSE_OBJECTS) },
    };
    bool of_bytes = text_equal(selection->unit, UNIT_BYTES);
    int64_t *before = xcalloc(selection->nodes.len + 1, sizeof *before);
    vec_for_each (entry, &selection->entries) {
        double size = fmax(object_size(profile_values(profile, entry->sample), metrics), 1);
        double part = (of_bytes ? size / interval : 1) / expm1(size / interval);
        double by_chance = fmin(round(fabs((double)entry->value) * part), 0x1p62);
        before[entry->node + 1] = value_sum(before[entry->node + 1], (int64_t)by_chance);
    }
    for (size_t i = 1; i <= selection->nodes.len; i++)
        before[i] = value_sum(before[i], before[i - 1]);
    return (struct sampling){ true, of_bytes ? interval : 1, 0, before };
}

// What one tick adds to the metric, or 0 if the profile does not say that it counts ticks.
static double tick_value(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const char *ticking = profile_text(profile, profile->period_type.name), *family;
    if (*ticking && text_equal(selection->metric_name, METRIC_SAMPLES))
        return 1;
    if (!*ticking || !text_equal(profile_text(profile, profile->period_type.unit), selection->unit))
        return 0;
    // A timer may tick less often than it was asked to.
    int64_t ticks = profile_metric_total(profile, METRIC_SAMPLES);
    double achieved =
        ticks > 0 ? (double)profile_metric_total(profile, ticking) / (double)ticks : 0;
    bool is_time = unit_scale(selection->unit, &family) && text_equal(family, UNIT_NANOSECONDS);
    if (is_time)
        return fmax(achieved, (double)profile->period);
    return text_equal(selection->metric_name, ticking) ? achieved : 0;
}

struct sampling sampling_of(const struct selection *selection)
{
    const char *name = selection->metric_name;
    if (text_ends_with(name, "space") || text_ends_with(name, "objects")) {
        double interval = heap_interval(selection->profile);
        return interval > 0 ? heap_sampling(selection, interval) : (struct sampling){ 0 };
    }
    double quantum = profile_is_event(selection->profile, name)
                         ? event_sample_weight(selection->profile, name)
                         : tick_value(selection);
    double whole = (double)profile_metric_total(selection->profile, name);
    return (struct sampling){ quantum > 0, quantum, fmax(whole, quantum), NULL };
}

void sampling_deinit(struct sampling *sampling)
{
    free(sampling->before);
}

double sampling_variance(const struct sampling *sampling, int64_t by_chance)
{
    double value = (double)value_magnitude(by_chance), quantum = sampling->quantum;
    if (!sampling->is_known)
        return NAN;
    if (!sampling->whole || !by_chance)
        return quantum * value;
    // Each tick falls in the value or outside it. The last may or may not have come in time.
    return quantum * value * fmax(1 - value / sampling->whole, 0) + quantum * quantum;
}

void series_add(struct series *series, double value, double variance)
{
    double distance = value - series->mean;
    series->mean += distance / ++series->count;
    series->squares += distance * (value - series->mean);
    series->sampling_variance += variance;
}

static double variance_of_mean(const struct series *series)
{
    return series->sampling_variance / series->count / series->count;
}

struct noise noise_between(const struct series *old, const struct series *new)
{
    struct noise noise = { -1, -1, -1 };
    double error = sqrt(variance_of_mean(old) + variance_of_mean(new));
    if (!isnan(error)) {
        noise.error = error;
        noise.margin = NORMAL_QUANTILE * error;
    }
    uint32_t freedom = old->count + new->count - 2;
    if (!freedom)
        return noise;
    // The spread includes the true sampling error. That is less than `error` when ticks come evenly
    // through long calls, so `error` only guards against runs that agree by luck.
    noise.spread = sqrt((old->squares + new->squares) / freedom);
    noise.margin = fmax(noise.error, student_quantile(freedom) * noise.spread *
                                         sqrt(1.0 / old->count + 1.0 / new->count));
    return noise;
}
