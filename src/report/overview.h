// What the recording's summary and `auger info` share.
#pragma once

#include "query/selection.h"
#include "report/terminal.h"

// NULL when the profile has no metric of exactly that name.
struct selection *overview_select(const struct profile *profile, const char *metric,
                                  const struct query *query);
// With the notes on what metrics leave out.
void overview_print_warnings(const struct terminal *terminal, const struct profile *profile);
