#include "report/overview.h"

struct selection *overview_select(const struct profile *profile, const char *metric,
                                  const struct query *query)
{
    struct query of_metric = *query;
    struct error unused;
    of_metric.metric = (char *)metric;
    return profile_find_metric(profile, metric) < 0
               ? NULL
               : selection_create(profile, &of_metric, &unused);
}

int64_t overview_total(const struct profile *profile, const char *metric)
{
    int index = profile_find_metric(profile, metric);
    int64_t total = 0;
    for (uint32_t sample = 0; index >= 0 && sample < profile->samples.len; sample++)
        total = value_sum(total, profile_values(profile, sample)[index]);
    return total;
}

void overview_print_warnings(const struct terminal *terminal, const struct profile *profile)
{
    if (profile->attached.warnings.len)
        fputc('\n', terminal->out);
    vec_for_each (warning, &profile->attached.warnings)
        terminal_line(terminal, STYLE_WARM, "Warning: %s", profile_text(profile, *warning));
}
