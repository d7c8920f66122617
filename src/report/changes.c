// The view of a difference between two profiles.
#include "query/rows.h"
#include "report/cells.h"
#include "report/views.h"

enum {
    USUAL_ROWS = 20
};

static void write_sides(struct records *records, const int64_t values[2])
{
    records_integer(records, values[DIFF_OLD]);
    records_integer(records, values[DIFF_NEW]);
}

static void write_diff(const struct view_request *request, const struct diff *diff, size_t count)
{
    struct selection of_old = *diff->both;
    of_old.total = diff->total[DIFF_OLD];
    of_old.selected = diff_change(diff->selected);
    struct records records = view_begin_records_with(
        request, &of_old, COST_COLUMNS ",old_flat,new_flat,old_cum,new_cum",
        json_pack("{sI sI sf}", "old", (json_int_t)diff->selected[DIFF_OLD], "new",
                  (json_int_t)diff->selected[DIFF_NEW], "scale", diff->scale));
    for (size_t i = 0; i < count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        records_costs(&records, &of_old, &of_old.frames.items[row->frame], diff_change(row->flat),
                      diff_change(row->cum));
        write_sides(&records, row->flat);
        write_sides(&records, row->cum);
    }
    records_end(&records);
}

static void add_change(struct table *table, const struct scale *scale, const int64_t values[2])
{
    int64_t change = diff_change(values);
    enum style style = change > 0 ? STYLE_HOT : change < 0 ? STYLE_GOOD : STYLE_DIM;
    table_add(table, style, "%s%s", change > 0 ? "+" : "", scale_format(scale, change).text);
    table_add(table, style, "%+.1f%%", value_percent(change, scale->total));
    table_add(table, STYLE_PLAIN, "%s", scale_format(scale, values[DIFF_OLD]).text);
    table_add(table, STYLE_PLAIN, "%s", scale_format(scale, values[DIFF_NEW]).text);
}

static void print_diff(const struct view_request *request, const struct diff *diff, size_t limit)
{
    const struct terminal *terminal = &request->terminal;
    const struct selection *both = diff->both;
    bool by_cum = request->query->sort_by_cum;
    struct scale scale = scale_for(both->unit, diff->total[DIFF_OLD]);
    terminal_line(terminal, STYLE_BOLD, "%s: from %s to %s (%+.1f%%)", both->metric_name,
                  scale_format(&scale, diff->selected[DIFF_OLD]).text,
                  scale_format(&scale, diff->selected[DIFF_NEW]).text,
                  value_percent(diff_change(diff->selected), diff->selected[DIFF_OLD]));
    if (diff->scale != 1)
        terminal_line(terminal, STYLE_PLAIN, "New values are multiplied by %.4g.", diff->scale);
    fputc('\n', terminal->out);
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "change", COLUMN_NUMBER);
    table_add_column(&table, "of total", COLUMN_NUMBER);
    table_add_column(&table, by_cum ? "old cum" : "old flat", COLUMN_NUMBER);
    table_add_column(&table, by_cum ? "new cum" : "new flat", COLUMN_NUMBER);
    table_add_frame_columns(&table, both);
    size_t changed = 0;
    for (size_t i = 0; i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        const int64_t *values = by_cum ? row->cum : row->flat;
        if (diff_change(values) && changed++ < limit) {
            add_change(&table, &scale, values);
            table_add_frame(&table, both, row->frame, "", false);
        }
    }
    table_print(&table, terminal);
    if (!changed)
        terminal_line(terminal, STYLE_PLAIN, "No %s value changed.",
                      by_cum ? "cumulative" : "flat");
    view_print_remainder(request, limit, changed, "changes");
    print_notes(terminal, both);
}

void report_diff(const struct view_request *request, struct diff *diff)
{
    uint64_t cutoff = selection_cutoff(diff->sides[DIFF_OLD], request->query->node_fraction);
    size_t kept = 0, limit = view_limit(request, USUAL_ROWS);
    vec_for_each (row, &diff->rows)
        if (MAX(value_magnitude(diff_change(row->cum)), value_magnitude(diff_change(row->flat))) >=
            cutoff)
            diff->rows.items[kept++] = *row;
    diff->rows.len = kept;
    if (request->format == OUTPUT_TEXT)
        print_diff(request, diff, limit);
    else
        write_diff(request, diff, MIN(limit, kept));
}
