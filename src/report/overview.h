// What the recording's summary and `auger info` share.
#pragma once

#include "query/selection.h"
#include "report/terminal.h"

// NULL when the profile has no metric of exactly that name.
struct selection *overview_select(const struct profile *profile, const char *metric,
                                  const struct query *query);
// The sum over all samples; 0 for an absent metric.
int64_t overview_total(const struct profile *profile, const char *metric);
void overview_print_warnings(const struct terminal *terminal, const struct profile *profile);
