// The costliest lines of the user's own code, with their text: the start of a recording's summary.
#pragma once

#include "report/cells.h"

// Prints nothing if no such line has a share worth a look. Returns whether it printed any.
bool print_own_lines(const struct terminal *terminal, const struct profile *profile,
                     const char *metric, const struct scale *scale);
