#include "record/quality.h"

#include "runtimes/runtimes.h"

#include <inttypes.h>

#define UNPUBLISHED_CODE "Code that was compiled at run time has no names"
#define UNNAMED_SAMPLES "samples are in code without symbols"

// The share of distinct stacks that pass through code which is in no file and was never published.
static double unpublished_share(const struct profile *profile)
{
    AUTO_FREE bool *affected = xcalloc(profile->stacks.len, sizeof *affected);
    for (size_t id = 1; id < profile->stacks.len; id++) {
        struct stack stack = profile->stacks.items[id];
        const struct location *location = &profile->locations.items[stack.location];
        affected[id] = affected[stack.parent] || (location->address && !location->mapping);
    }
    size_t count = 0;
    vec_for_each (sample, &profile->samples)
        count += affected[sample->stack];
    return count ? (double)count / (double)profile->samples.len : 0;
}

static bool warn_of_unpublished_code(struct profile *profile)
{
    const char *advice = NULL;
    for (size_t i = 0; i < profile->mappings.len && !advice; i++)
        advice = runtimes_naming_advice(profile_text(profile, profile->mappings.items[i].file));
    if (!advice || unpublished_share(profile) < 0.02)
        return false;
    profile_warn(profile, UNPUBLISHED_CODE ", and shows as [unknown]. %s", advice);
    return true;
}

// The file with the most samples in functions that are named library+offset, or NULL.
static const char *least_named_file(const struct profile *profile)
{
    int metric = profile_find_metric(profile, METRIC_SAMPLES);
    AUTO_FREE int64_t *samples = xcalloc(profile->mappings.len, sizeof *samples);
    uint32_t worst = 0;
    for (uint32_t id = 0; metric >= 0 && id < profile->samples.len; id++) {
        uint32_t leaf = profile->stacks.items[profile->samples.items[id].stack].location;
        const struct location *location = &profile->locations.items[leaf];
        if (!location->mapping || !location->line_count)
            continue;
        uint32_t function = profile_lines(profile, leaf)[location->line_count - 1].function;
        if (strstr(profile_text(profile, profile->functions.items[function].name), "+0x"))
            samples[location->mapping] += profile_values(profile, id)[metric];
        if (samples[location->mapping] > samples[worst])
            worst = location->mapping;
    }
    return worst ? profile_text(profile, profile->mappings.items[worst].file) : NULL;
}

static void warn_of_missing_symbols(struct profile *profile, double percent)
{
    const char *file = least_named_file(profile);
    if (file)
        profile_warn(profile,
                     "%.1f%% of " UNNAMED_SAMPLES ", shown as library+offset. Install the debug "
                     "symbols of %s, which has the most.",
                     percent, file);
    else
        profile_warn(profile,
                     "%.1f%% of " UNNAMED_SAMPLES ", shown as [unknown]. Have its JIT publish its "
                     "code.",
                     percent);
}

void quality_add_warnings(struct profile *profile)
{
    int64_t stacks = profile_tally(profile, TALLY_STACKS),
            lost = profile_tally(profile, TALLY_LOST);
    int64_t truncated = profile_tally(profile, TALLY_TRUNCATED),
            unnamed = profile_tally(profile, TALLY_UNNAMED);
    if (!stacks && !profile->attached.warnings.len)
        profile_warn(profile,
                     "No stack was sampled: the program spent less than one sampling period in "
                     "user code. Raise --rate, or use --wall if it mostly waits.");
    if (lost)
        profile_warn(profile,
                     "%" PRId64 " records were lost because the recorder fell behind; their CPU "
                     "time shows as " FRAME_LOST ". Lower --rate, or raise ulimit -l.",
                     lost);
    if (truncated * 100 > stacks && truncated > 5)
        profile_warn(profile,
                     "%.1f%% of stacks did not reach their root and end in " FRAME_TRUNCATED
                     ", so their outer callers' totals are too low. The usual causes are stacks "
                     "over 64 KB deep that change quickly, and code without unwind tables.",
                     100.0 * (double)truncated / (double)stacks);
    if (!warn_of_unpublished_code(profile) && unnamed * 20 > stacks && unnamed > 5)
        warn_of_missing_symbols(profile, 100.0 * (double)unnamed / (double)stacks);
}

void quality_review_names(struct profile *profile)
{
    size_t kept = 0;
    vec_for_each (warning, &profile->attached.warnings) {
        const char *text = profile_text(profile, *warning);
        if (!strstr(text, UNPUBLISHED_CODE) && !strstr(text, UNNAMED_SAMPLES))
            profile->attached.warnings.items[kept++] = *warning;
    }
    profile->attached.warnings.len = kept;
    quality_add_warnings(profile);
}
