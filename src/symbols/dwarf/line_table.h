// One unit's DWARF line table, versions 2 to 5.
//
// libdw expands a table to some 60 bytes a row and sorts it, which for Julia's code generator
// alone takes more time and memory than all the rest of a recording's naming. This keeps a
// bookmark every few dozen rows, and replays the program from the nearest one.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct line_sections {
    struct bytes lines, line_strings, strings;
};

struct line_entry {
    uint64_t address, limit;
    uint32_t file, line;
};

struct line_table;

// `folder` is the unit's compilation folder. NULL when the header is malformed.
struct line_table *line_table_create(const struct line_sections *sections, uint64_t offset,
                                     const char *folder);
void line_table_destroy(struct line_table *table);

bool line_table_find(struct line_table *table, uint64_t address, struct line_entry *found);
// A normalized path that lasts as long as the table, or "".
const char *line_table_file(struct line_table *table, uint64_t index);
