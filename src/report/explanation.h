// The view of `auger explain`.
#pragma once

#include "findings/explain.h"
#include "report/json.h"
#include "report/terminal.h"

struct source_finder;

// The object of `explain --format json`. `limit` bounds the findings.
json_t *explanation_json(const struct explanation *explanation, size_t limit);
void print_explanation(const struct terminal *terminal, const struct explanation *explanation,
                       size_t limit, struct source_finder *sources);
// For the summary of a recording. Returns whether it printed anything.
bool print_main_findings(const struct terminal *terminal, const struct profile *profile);
