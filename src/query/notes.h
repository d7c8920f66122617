// What the reader of a view should know: what was left out, and why a result is empty.
#pragma once

#include "query/name_filter.h"

// `candidates` is how many samples passed the filters on labels and time.
void add_notes(struct selection *selection, const struct name_filter *filter, size_t candidates);
// Points from the waits of threads to those of tasks. It needs the categories.
void note_other_tasks(struct selection *selection);
