// Keeps the names from a profile text, in whatever syntax they are written into.
#pragma once

#include "query/selection.h"

enum syntax {
    SYNTAX_PLAIN,
    SYNTAX_FOLDED,
    SYNTAX_DOT, // within double quotes, like the next
    SYNTAX_XML,
};

// Control characters and malformed UTF-8 are written as \xNN.
void export_add_text(buffer *out, const char *text, enum syntax syntax);
// The same for what selection_describe gives.
void export_add_frame(buffer *out, const struct selection *selection, uint32_t frame,
                      enum syntax syntax);
// "1.25 s (12.50%)"
void export_add_amount(buffer *out, const struct selection *selection, int64_t value,
                       enum syntax syntax);
// The metric, and the command or program that was profiled.
void export_add_title(buffer *out, const struct selection *selection, enum syntax syntax);

// Stands for the frames of a sample that has none.
#define FRAME_NO_STACK "[no stack]"
