// The columns of ratios between events, in `top` and `list`. With no ratios, these add nothing.
#pragma once

#include "query/events.h"
#include "report/records.h"
#include "report/table.h"

void table_add_ratio_columns(struct table *table, const ratio_vec *ratios);
void table_add_ratios(struct table *table, const ratio_vec *ratios, size_t key);
// Adds ", IPC 1.52" and so on, for those that the key has.
void ratios_describe(const ratio_vec *ratios, size_t key, buffer *out);
// Says what the columns mean. `basis` is "flat" or "cum".
void print_ratio_legend(const struct terminal *terminal, const ratio_vec *ratios,
                        const char *basis);

// `columns`, and then one for each ratio. The caller frees it.
char *columns_with_ratios(const char *columns, const ratio_vec *ratios);
void records_ratios(struct records *records, const ratio_vec *ratios, size_t key);
