// One HTML file that shows a profile, or a comparison, with no server and no network.
#pragma once

#include "export/export.h"
#include "web/workspace.h"

// Its name and extension. It has no writer, since the page must know the filters by their names.
extern const struct export_format html_format;

// Adds that page for a workspace under a request's filters.
bool html_export_workspace(struct workspace *workspace, const parameter_vec *filters, buffer *out,
                           struct error *error);
