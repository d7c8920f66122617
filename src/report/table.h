// Aligned columns of text that fit the terminal. `{0}` is an empty table.
#pragma once

#include "base/arena.h"
#include "report/terminal.h"

enum column_kind {
    COLUMN_NUMBER, // aligned right, and never cut
    COLUMN_NAME,   // loses its middle when room is short
    COLUMN_TEXT,   // loses its end
    COLUMN_DETAIL, // a name that is left out before the others grow unreadable
    COLUMN_LIST,   // loses its last items when room is short, and goes before a detail does
    COLUMN_EXTRA,  // left out when room is short
};

struct table {
    VEC(struct table_column) columns;
    VEC(struct table_cell) cells;
    struct arena arena;
};

void table_deinit(struct table *table);
#define AUTO_TABLE CLEANUP(table_deinit)

// A table whose titles are all "" has no heading.
void table_add_column(struct table *table, const char *title, enum column_kind kind);
// Fills the next cell, row by row. Control characters are escaped.
void table_add(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void table_skip(struct table *table, size_t cells);
void table_print(const struct table *table, const struct terminal *terminal);
