// The templates of findings' sentences; finding.h lists their placeholders. A template may come
// from a file, so any text is safe to pass.
#pragma once

#include "base/buffer.h"
#include "profile/finding.h"

// Adds the sentence, cut off at a few kilobytes. What is no placeholder is copied as it is.
void sentence_fill(const char *template, const char *subject, const char *detail,
                   const int64_t amounts[FINDING_AMOUNTS], buffer *out);
// The first amount or percentage that the sentence shows, or 0.
double sentence_first_figure(const char *template, const int64_t amounts[FINDING_AMOUNTS]);
bool sentence_starts_with_figure(const char *template);
// Whether each opening brace starts a placeholder.
bool sentence_is_well_formed(const char *template);
