// A line on a terminal for a step that takes over a second. Elsewhere it prints nothing.
#pragma once

#include "base/memory.h"

// For a local: `AUTO_PROGRESS struct progress *progress = progress_begin("reading");`
#define AUTO_PROGRESS CLEANUP(progress_end) __attribute__((unused))

// `doing` is a constant. Returns NULL when there is no terminal, or another step is being shown.
struct progress *progress_begin(const char *doing);
// Erases the line. It may be called again.
void progress_end(struct progress **progress);

// From any thread: one more of the step's `total` files is done.
void progress_count_file(size_t total);
// From any thread: what the step is busy with, shown in its place; NULL when that is done.
void progress_set_detail(const char *text);
