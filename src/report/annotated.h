// What `list` and `disasm` each add to the report of a listing.
#pragma once

#include "report/cells.h"
#include "report/ratio_cells.h"
#include "report/views.h"

struct annotation {
    const char *columns;  // of CSV and JSON
    const char *position; // the title of the text's column before the code
    void (*write)(struct records *records, const struct listing *listing,
                  const struct listed_function *function);
    void (*add_rows)(struct table *table, const struct listing *listing, const struct scale *scale,
                     const struct listed_function *function);
    void (*print_missing)(const struct terminal *terminal, const struct listed_function *function);
    bool has_causes; // in a column after the amounts
};

extern const struct annotation source_annotation, instruction_annotation;

// The instruction mix of a function's loops, which are named by their lines or their addresses.
void print_loops(const struct terminal *terminal, const struct selection *selection,
                 const struct listed_function *function, bool by_address);
// An object with the members `loops` and `cpu_vector_bits`.
json_t *listing_loops_json(const struct listing *listing);

// One cell, with its tabs as spaces.
void table_add_code(struct table *table, enum style style, const char *text);
// A sentence on a loop of that shape, with a space before it; or "".
const char *loop_remark(enum loop_shape shape);
