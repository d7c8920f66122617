#include "report/overview.h"

#include "base/text.h"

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

void overview_print_warnings(const struct terminal *terminal, const struct profile *profile)
{
    vec_for_each (fact, &profile->attached.facts) {
        if (text_starts_with(profile_text(profile, fact->key), FACT_NOTE_PREFIX)) {
            fputc('\n', terminal->out);
            terminal_line(terminal, STYLE_PLAIN, "%s", profile_text(profile, fact->text));
        }
    }
    if (profile->attached.findings.len)
        fputc('\n', terminal->out);
    vec_for_each (finding, &profile->attached.findings) {
        AUTO_FREE char *sentence = finding_sentence(profile, finding);
        if (finding->severity == SEVERITY_WARNING)
            terminal_line(terminal, STYLE_WARM, "Warning: %s", sentence);
        else
            terminal_line(terminal, STYLE_PLAIN, "%s", sentence);
    }
}
