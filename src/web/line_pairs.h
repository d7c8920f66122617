// Aligns a function's old and new source, to show them side by side.
#pragma once

#include "web/workspace.h"

#include <jansson.h>

// Takes the `lines` of two answers of the source route. Each result has the indices `old` and
// `new`, of which one is null for a line that the other side lacks, and whether the change is
// `noise`.
json_t *line_pairs_json(const struct web_view *view, const json_t *old, const json_t *new);
