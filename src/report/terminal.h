// Where a text view goes, and what it may use there.
#pragma once

#include "base/buffer.h"

#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_WARM,
    STYLE_HOT,
    STYLE_GOOD,
    STYLE_MANAGED,
};

struct terminal {
    FILE *out;
    size_t width; // 0 when lines may have any length
    bool colour, unicode;
};

// Colour needs a terminal and no NO_COLOR. The width is $COLUMNS, else the terminal's.
struct terminal terminal_open(FILE *out);

// Writes text that is already printable.
void terminal_put(const struct terminal *terminal, enum style style, const char *text);
// Writes a line with its control characters escaped, broken at spaces to fit.
void terminal_line(const struct terminal *terminal, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
// The same, with that many spaces before its first line and before the others.
void terminal_paragraph(const struct terminal *terminal, enum style style, size_t first_indent,
                        size_t later_indent, const char *message);

// The columns that printable text takes up.
size_t display_width(const char *text);
// Adds printable text, with an ellipsis in place of its middle or end if it is wider than `width`.
void terminal_add_fitted(const struct terminal *terminal, buffer *out, const char *text,
                         size_t width, bool keep_end);
