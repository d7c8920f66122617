// What debug information says about an address.
#pragma once

#include "base/vec.h"

// Strings are never NULL, and last until the reader that gave them is closed.
struct source_frame {
    const char *name, *linkage_name;
    const char *file; // of `line`
    uint32_t line;
    uint32_t start_line; // 0 when unknown, or in another file
    uint16_t language;   // DWARF's code, DW_LANG_*; 0 when unknown
    bool lacks_line;     // it is inlined, and the tables do not even give it a line of -1
};

// A compiler may write -1 for code that has no line.
static inline uint32_t known_line(uint32_t line)
{
    return line <= INT32_MAX ? line : 0;
}

// The innermost inlined call first.
typedef VEC(struct source_frame) frame_vec;

// Holds up to the next row's address.
struct line_row {
    uint64_t address;
    const char *file;
    uint32_t line;
    uint16_t language;
};

typedef VEC(struct line_row) row_vec;
