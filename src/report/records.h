// Rows for programs to read: CSV, or a JSON object whose `rows` have the same fields.
#pragma once

#include "query/selection.h"
#include "report/json.h"

#include <stdio.h>

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_CSV,
    OUTPUT_JSON
};

struct records {
    FILE *out;
    enum output_format format;
    const char *columns; // separated by commas
    const char *next_column;
    size_t row_count;
};

// The JSON object's other members: the metric, its unit, the totals and the notes.
json_t *records_heading(const struct selection *selection);

// Takes over `heading`.
struct records records_begin(FILE *out, enum output_format format, const char *columns,
                             json_t *heading);
// These fill the next field, row by row.
void records_text(struct records *records, const char *text);
void records_integer(struct records *records, int64_t value);
void records_real(struct records *records, double value);
void records_percent(struct records *records, int64_t value, int64_t total);
void records_flag(struct records *records, bool value);
void records_address(struct records *records, uint64_t address);
void records_absent(struct records *records);
// Two fields: file and line.
void records_place(struct records *records, const char *file, uint32_t line);
// The fields of COST_COLUMNS.
#define COST_COLUMNS "name,flat,cum,flat_percent,cum_percent,file,line"
void records_costs(struct records *records, const struct selection *selection,
                   const struct frame *frame, int64_t flat, int64_t cum);
// The fields of CAUSE_COLUMNS, which are absent for NULL.
void records_causes(struct records *records, const struct causes *causes);
void records_end(struct records *records);
