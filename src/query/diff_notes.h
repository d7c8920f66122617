// What the reader of a comparison should know about its runs.
#pragma once

#include "query/diff.h"

// Fills the notes of `diff->both`, and `diff->faults`. `inputs` are those of its runs.
void diff_add_notes(struct diff *diff, const struct diff_input *inputs);
