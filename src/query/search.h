// Finds frames by what a view shows of them: their name, and their file's name without its folder.
// Case does not matter. `--focus` differs: it also sees folders, libraries and folded frames.
#pragma once

#include "query/selection.h"

// These set `matches[frame]` for every frame. "FILE:LINE" as a text also finds that line.
void search_text(const struct selection *selection, const char *text, bool *matches);
bool search_regex(const struct selection *selection, const char *regex, bool *matches,
                  struct error *error);
