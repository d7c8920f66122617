// One HTML file that shows a profile with no server and no network.
#pragma once

#include "export/export.h"
#include "web/workspace.h"

// A flame graph, the table of functions, the summary and the hottest source.
extern const struct export_format html_format;

// Adds that page for a workspace under a request's filters.
bool html_export_workspace(struct workspace *workspace, const parameter_vec *filters, buffer *out,
                           struct error *error);
