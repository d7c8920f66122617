// What each line of a listed function has of a label's values, such as the types that it allocates.
#pragma once

#include "report/listing.h"

#include <jansson.h>

// An array of {line, name, value}, by line and then largest first. As in a line's total, what the
// line calls counts too.
json_t *line_labels_json(const struct listing *listing, const char *key);
