// The rows of `list`.
#include "report/annotated.h"

#include <inttypes.h>

static void write_lines(struct records *records, const struct listing *listing,
                        const struct listed_function *function)
{
    const struct selection *selection = listing->selection;
    struct frame frame = function->frame;
    vec_for_each (line, &function->lines) {
        frame.line = line->number;
        records_costs(records, selection, &frame, line->flat, line->cum);
        records_text(records, line->text ? line->text : "");
        records_causes(records, selection->cause_of_set ? &line->causes : NULL);
        records_ratios(records, &listing->line_ratios, line->key);
    }
}

static void add_lines(struct table *table, const struct listing *listing, const struct scale *scale,
                      const struct listed_function *function)
{
    vec_for_each (line, &function->lines) {
        if (line > function->lines.items && line->text && line[-1].number + 1 < line->number) {
            table_skip(table, 5 + listing->line_ratios.len);
            table_add(table, STYLE_DIM, "...");
            table_skip(table, 1);
        }
        table_add_amount(table, scale, line->flat);
        table_add_amount(table, scale, line->cum);
        table_add_ratios(table, &listing->line_ratios, line->key);
        table_add_causes(table, &line->causes);
        if (line->number)
            table_add(table, STYLE_DIM, "%" PRIu32, line->number);
        else
            table_add(table, STYLE_DIM, "?");
        table_add_code(table, line->cum ? STYLE_BOLD : STYLE_PLAIN, line->text ? line->text : "");
    }
}

static void print_missing(const struct terminal *terminal, const struct listed_function *function)
{
    if (function->no_source)
        terminal_line(terminal, STYLE_WARM, "%s", function->no_source);
    if (function->doubt)
        terminal_line(terminal, STYLE_WARM, "%s", function->doubt);
}

const struct annotation source_annotation = {
    .columns = COST_COLUMNS ",text," CAUSE_COLUMNS,
    .position = "line",
    .write = write_lines,
    .add_rows = add_lines,
    .print_missing = print_missing,
    .has_causes = true,
};
