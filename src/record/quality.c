#include "record/quality.h"

#include "profile/finding.h"
#include "runtimes/runtimes.h"
#include "symbols/name_warnings.h"

static const struct finding_kind no_stacks = {
    "no-stacks", SEVERITY_WARNING,
    "No stack was sampled: no thread was seen to spend a sampling period in user code. Raise "
    "--rate, or use --wall if it mostly waits."
};
static const struct finding_kind lost_records = {
    "lost-records", SEVERITY_WARNING,
    "{0} records were lost because the recorder fell behind; their CPU time shows as " FRAME_LOST
    ". Lower --rate, or raise ulimit -l."
};
static const struct finding_kind truncated_stacks = {
    "truncated-stacks", SEVERITY_WARNING,
    "{0/1%} of stacks did not reach their root and end in " FRAME_TRUNCATED
    ", so their outer callers' totals are too low. The usual causes are deep stacks that change "
    "quickly "
    "(over 64 KB, or less at rates above 6 kHz), and code without unwind tables."
};
static const struct finding_kind unpublished_code = {
    "unpublished-code", SEVERITY_WARNING,
    "Code that was compiled at run time has no names, and shows as [unknown]. {detail}"
};
static const struct finding_kind missing_symbols = {
    "missing-symbols", SEVERITY_WARNING,
    "{0/1%} of samples are in code without symbols, shown as library+offset. Install the debug "
    "symbols of {subject}, which has the most{detail}."
};
static const struct finding_kind unknown_code = {
    "unknown-code", SEVERITY_WARNING,
    "{0/1%} of samples are in code without symbols, shown as [unknown]. Have its JIT publish its "
    "code."
};

enum {
    NEGLIGIBLE_SAMPLES = 5
};

// Whether 2% of the distinct stacks pass through code which is in no file and was never published.
// A short recording has so few stacks that one sample in a nameless callback would be 2%.
static bool unpublished_code_matters(const struct profile *profile)
{
    AUTO_FREE bool *affected = xcalloc(profile->stacks.len, sizeof *affected);
    for (size_t id = 1; id < profile->stacks.len; id++) {
        struct stack stack = profile->stacks.items[id];
        const struct location *location = &profile->locations.items[stack.location];
        affected[id] = affected[stack.parent] || (location->address && !location->mapping);
    }
    int metric = profile_find_metric(profile, METRIC_SAMPLES);
    size_t stacks = 0;
    int64_t samples = 0;
    bool has_uncounted = false; // a wait or an allocation, which can be of any size
    for (uint32_t id = 0; id < profile->samples.len; id++) {
        if (!affected[profile->samples.items[id].stack])
            continue;
        int64_t count = metric < 0 ? 0 : profile_values(profile, id)[metric];
        stacks++;
        samples = value_sum(samples, count);
        has_uncounted |= !count;
    }
    return stacks * 50 >= profile->samples.len && (samples > NEGLIGIBLE_SAMPLES || has_uncounted);
}

static bool warn_of_unpublished_code(struct profile *profile)
{
    const char *advice = NULL;
    for (size_t i = 0; i < profile->mappings.len && !advice; i++)
        advice = runtimes_naming_advice(profile_text(profile, profile->mappings.items[i].file));
    if (!advice || !unpublished_code_matters(profile))
        return false;
    profile_add_finding(profile, (struct finding){ .kind = &unpublished_code, .detail = advice });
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

bool quality_lacks_names(const struct profile *profile)
{
    int64_t unnamed = profile_tally(profile, TALLY_UNNAMED);
    return unnamed * 20 > profile_tally(profile, TALLY_STACKS) && unnamed > NEGLIGIBLE_SAMPLES;
}

void quality_review_names(struct profile *profile)
{
    profile_remove_findings(profile, &unpublished_code);
    profile_remove_findings(profile, &missing_symbols);
    profile_remove_findings(profile, &unknown_code);
    int64_t stacks = profile_tally(profile, TALLY_STACKS);
    int64_t unnamed = profile_tally(profile, TALLY_UNNAMED);
    if (warn_of_unpublished_code(profile) || !quality_lacks_names(profile))
        return;
    const char *file = least_named_file(profile);
    if (file && name_warnings_mention(profile, file))
        return;
    const char *other_remedy =
        !file ? NULL
        : runtimes_is_library_file(file)
            ? ", or set DEBUGINFOD_URLS to your distribution's server"
            : "; if you build it yourself, link it without -s and do not strip it";
    profile_add_finding(profile, (struct finding){ .kind = file ? &missing_symbols : &unknown_code,
                                                   .subject = file,
                                                   .detail = other_remedy,
                                                   .amounts = { unnamed, stacks } });
}

void quality_review_losses(struct profile *profile)
{
    int64_t lost = profile_tally(profile, TALLY_LOST);
    if (lost)
        profile_add_finding(profile,
                            (struct finding){ .kind = &lost_records, .amounts = { lost } });
    int64_t stacks = profile_tally(profile, TALLY_STACKS);
    int64_t truncated = profile_tally(profile, TALLY_TRUNCATED);
    if (truncated * 100 > stacks && truncated > NEGLIGIBLE_SAMPLES)
        profile_add_finding(profile, (struct finding){ .kind = &truncated_stacks,
                                                       .amounts = { truncated, stacks } });
    else
        profile_remove_findings(profile, &truncated_stacks);
}

void quality_add_warnings(struct profile *profile)
{
    // Any other warning is the likelier cause of an empty profile.
    if (!profile_tally(profile, TALLY_STACKS) && !profile_first_warning(profile))
        profile_add_finding(profile, (struct finding){ .kind = &no_stacks });
    quality_review_losses(profile);
    quality_review_names(profile);
}
