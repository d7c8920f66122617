// The view of a difference between two profiles.
#include "query/rows.h"
#include "report/cells.h"
#include "report/views.h"

#include <math.h>

enum {
    USUAL_ROWS = 20
};

static void write_sides(struct records *records, const int64_t values[2])
{
    records_integer(records, values[DIFF_OLD]);
    records_integer(records, values[DIFF_NEW]);
}

static int64_t as_amount(double value)
{
    return (int64_t)fmin(round(value), 0x1p62);
}

static void write_if_known(struct records *records, double value)
{
    if (value < 0)
        records_absent(records);
    else
        records_integer(records, as_amount(value));
}

static json_t *json_if_known(double value)
{
    return value < 0 ? json_null() : json_integer(as_amount(value));
}

// The changes that the rows are ranked by.
struct change {
    const int64_t *values;
    const struct noise *noise;
};

static struct change change_of(const struct diff_row *row, bool by_cum)
{
    return by_cum ? (struct change){ row->cum, &row->cum_noise }
                  : (struct change){ row->flat, &row->flat_noise };
}

static void write_noise(struct records *records, struct change change)
{
    write_if_known(records, change.noise->error);
    write_if_known(records, change.noise->spread);
    write_if_known(records, change.noise->margin);
    if (change.noise->margin < 0)
        records_absent(records);
    else
        records_flag(records, is_noise(change.noise, diff_change(change.values)));
}

static json_t *heading_of(const struct diff *diff)
{
    const struct noise *noise = &diff->noise;
    json_t *verdict = noise->margin < 0
                          ? json_null()
                          : json_boolean(is_noise(noise, diff_change(diff->selected)));
    return json_pack("{sI sI sf sI sI so so so so}", "old", (json_int_t)diff->selected[DIFF_OLD],
                     "new", (json_int_t)diff->selected[DIFF_NEW], "scale", diff->scale, "old_runs",
                     (json_int_t)diff->run_count[DIFF_OLD], "new_runs",
                     (json_int_t)diff->run_count[DIFF_NEW], "error", json_if_known(noise->error),
                     "spread", json_if_known(noise->spread), "margin", json_if_known(noise->margin),
                     "noise", verdict);
}

static void write_diff(const struct view_request *request, const struct diff *diff, size_t count)
{
    struct selection of_old = *diff->both;
    of_old.total = diff->total[DIFF_OLD];
    of_old.selected = diff_change(diff->selected);
    struct records records = view_begin_records_with(
        request, &of_old,
        COST_COLUMNS ",old_flat,new_flat,old_cum,new_cum,error,spread,margin,noise",
        heading_of(diff));
    for (size_t i = 0; i < count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        records_costs(&records, &of_old, &of_old.frames.items[row->frame], diff_change(row->flat),
                      diff_change(row->cum));
        write_sides(&records, row->flat);
        write_sides(&records, row->cum);
        write_noise(&records, change_of(row, request->query->sort_by_cum));
    }
    records_end(&records);
}

static void add_if_known(struct table *table, const struct scale *scale, double value)
{
    table_add(table, STYLE_DIM, "%s", value < 0 ? "" : scale_format(scale, as_amount(value)).text);
}

static void add_change(struct table *table, const struct scale *scale, struct change of_row)
{
    int64_t change = diff_change(of_row.values);
    bool is_chance = is_noise(of_row.noise, change);
    enum style style = is_chance ? STYLE_DIM : change > 0 ? STYLE_HOT : STYLE_GOOD;
    table_add(table, style, "%s%s", change > 0 ? "+" : "", scale_format(scale, change).text);
    table_add(table, style, "%+.1f%%", value_percent(change, scale->total));
    table_add(table, STYLE_PLAIN, "%s", scale_format(scale, of_row.values[DIFF_OLD]).text);
    table_add(table, STYLE_PLAIN, "%s", scale_format(scale, of_row.values[DIFF_NEW]).text);
    add_if_known(table, scale, of_row.noise->spread);
    add_if_known(table, scale, of_row.noise->margin);
    table_add(table, STYLE_DIM, "%s", is_chance ? "noise" : "");
}

static void print_totals(const struct terminal *terminal, const struct diff *diff,
                         const struct scale *scale)
{
    int64_t old = diff->selected[DIFF_OLD], change = diff_change(diff->selected);
    AUTO_VEC buffer margin = { 0 };
    if (diff->noise.margin >= 0 && old)
        buffer_printf(&margin, ", margin %.1f%%%s",
                      value_percent(as_amount(diff->noise.margin), old),
                      is_noise(&diff->noise, change) ? ": noise" : "");
    terminal_line(terminal, STYLE_BOLD, "%s: from %s to %s (%+.1f%%%s)", diff->both->metric_name,
                  scale_format(scale, old).text, scale_format(scale, diff->selected[DIFF_NEW]).text,
                  value_percent(change, old), buffer_text(&margin));
    if (diff->runs.len > 2)
        terminal_line(terminal, STYLE_PLAIN,
                      "Means of %zu old and %zu new runs, with a spread of %s.",
                      diff->run_count[DIFF_OLD], diff->run_count[DIFF_NEW],
                      scale_format(scale, as_amount(diff->noise.spread)).text);
    if (diff->scale != 1)
        terminal_line(terminal, STYLE_PLAIN, "New values are multiplied by %.4g.", diff->scale);
    fputc('\n', terminal->out);
}

static void explain_margin(const struct terminal *terminal, const struct diff *diff)
{
    if (diff->noise.margin < 0)
        terminal_line(
            terminal, STYLE_DIM,
            "The sampling error of these profiles is unknown; --runs measures the noise.");
    else if (diff->runs.len == 2)
        terminal_line(
            terminal, STYLE_DIM,
            "The margin (%d%%) is that of sampling alone. Runs differ too; --runs measures that.",
            NOISE_CONFIDENCE_PERCENT);
}

static void print_diff(const struct view_request *request, const struct diff *diff, size_t limit)
{
    const struct terminal *terminal = &request->terminal;
    const struct selection *both = diff->both;
    bool by_cum = request->query->sort_by_cum;
    struct scale scale = scale_for(both->unit, diff->total[DIFF_OLD]);
    print_totals(terminal, diff, &scale);
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "change", COLUMN_NUMBER);
    table_add_column(&table, "of total", COLUMN_NUMBER);
    table_add_column(&table, by_cum ? "old cum" : "old flat", COLUMN_NUMBER);
    table_add_column(&table, by_cum ? "new cum" : "new flat", COLUMN_NUMBER);
    table_add_column(&table, "spread", COLUMN_NUMBER);
    table_add_column(&table, "margin", COLUMN_NUMBER);
    table_add_column(&table, "", COLUMN_NUMBER);
    if (request->query->grouped) {
        table_add_column(&table, request->query->root_labels.items[0], COLUMN_NAME);
        table_add_column(&table, "", COLUMN_DETAIL);
    } else {
        table_add_frame_columns(&table, both);
    }
    size_t changed = 0;
    for (size_t i = 0; i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        struct change change = change_of(row, by_cum);
        if (diff_change(change.values) && changed++ < limit) {
            add_change(&table, &scale, change);
            table_add_frame(&table, both, row->frame, "", false);
        }
    }
    table_print(&table, terminal);
    if (!changed)
        terminal_line(terminal, STYLE_PLAIN, "No %s value changed.",
                      by_cum ? "cumulative" : "flat");
    view_print_remainder(request, limit, changed, "changes");
    explain_margin(terminal, diff);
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
