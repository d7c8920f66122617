// One HTML file that shows a profile with no server and no network.
#pragma once

#include "web/workspace.h"

// Adds the page: a flame graph, the table of functions, the summary and the hottest source.
bool html_export(const struct profile *profile, const struct query *query, buffer *out,
                 struct error *error);
// The same for a workspace under a request's filters.
bool html_export_workspace(struct workspace *workspace, const parameter_vec *filters, buffer *out,
                           struct error *error);
