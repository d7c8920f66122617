// The pieces that text views share, so that they all read alike.
#pragma once

#include "query/selection.h"
#include "query/units.h"
#include "report/table.h"

// How a view writes its amounts.
struct scale {
    const char *unit;
    int64_t total;
    bool in_seconds; // every time in one unit, so that a column can be scanned
};

struct scale scale_for(const char *unit, int64_t total);
struct amount_text scale_format(const struct scale *scale, int64_t value);
enum style heat_style(int64_t value, int64_t total);

// Two columns: "flat" and "flat%".
void table_add_amount_columns(struct table *table, const char *title);
// Two cells: the amount and its percentage, or two dots for 0.
void table_add_amount(struct table *table, const struct scale *scale, int64_t value);
// One cell, for a column of kind COLUMN_EXTRA. It stays empty unless the output is in colour.
void table_add_bar(struct table *table, const struct terminal *terminal, int64_t value,
                   int64_t total);

// One column, and one cell: "dispatch 62%, allocation 30%". It stays empty for NULL.
void table_add_cause_column(struct table *table);
void table_add_causes(struct table *table, const struct causes *causes);
void causes_describe(const struct causes *causes, buffer *out);

// Two columns: the name and the source.
void table_add_frame_columns(struct table *table, const struct selection *selection);
// Two cells. `prefix` comes before the name.
void table_add_frame(struct table *table, const struct selection *selection, uint32_t frame,
                     const char *prefix, bool inlined);
// Adds "file.jl:12", or the library when the source is unknown.
void frame_add_place(const struct selection *selection, uint32_t frame, buffer *out);

// "functions", "lines" and so on.
const char *granularity_noun(enum granularity granularity, bool plural);

// The metric and its total, and how much of it passed the filters.
void print_heading(const struct terminal *terminal, const struct selection *selection);
void print_notes(const struct terminal *terminal, const struct selection *selection);
