// The view of a function's callers and callees: `peek`.
#include "query/rows.h"
#include "report/cells.h"
#include "report/views.h"

enum {
    USUAL_PEEKS = 10
};

// The frames to peek at, and the calls from and to them.
struct peek {
    const struct selection *selection;
    row_vec rows;
    call_vec calls;
    const struct causes *flat_causes, *cum_causes; // by frame, or NULL
};

// The frame at the other end, if the call is one of `frame`'s in that direction; else 0.
static uint32_t neighbour(const struct call *call, uint32_t frame, bool callers)
{
    if ((callers ? call->callee : call->caller) != frame)
        return 0;
    return callers ? call->caller : call->callee;
}

static void write_relation(struct records *records, const struct selection *selection, uint32_t of,
                           const char *relation, uint32_t frame, int64_t value,
                           const struct causes *causes)
{
    const struct frame *subject = &selection->frames.items[of],
                       *other = &selection->frames.items[frame];
    records_text(records, subject->name);
    records_text(records, relation);
    records_text(records, other->name);
    records_integer(records, value);
    records_percent(records, value, selection->total);
    records_place(records, other->file, other->line);
    records_causes(records, causes_at(causes, frame));
}

static void write_peek(const struct view_request *request, const struct peek *peek)
{
    const struct selection *selection = peek->selection;
    struct records records = view_begin_records(
        request, selection, "function,relation,name,value,percent,file,line," CAUSE_COLUMNS);
    vec_for_each (row, &peek->rows) {
        write_relation(&records, selection, row->frame, "cum", row->frame, row->cum,
                       peek->cum_causes);
        write_relation(&records, selection, row->frame, "flat", row->frame, row->flat,
                       peek->flat_causes);
        vec_for_each (call, &peek->calls) {
            if (call->callee == row->frame)
                write_relation(&records, selection, row->frame, "caller", call->caller, call->value,
                               NULL);
            if (call->caller == row->frame)
                write_relation(&records, selection, row->frame, "callee", call->callee, call->value,
                               NULL);
        }
    }
    records_end(&records);
}

static void add_relation(struct table *table, const struct selection *selection,
                         const struct row *row, const char *relation, int64_t value)
{
    struct scale scale = scale_for(selection->unit, selection->total);
    table_add(table, STYLE_DIM, "%s", relation);
    table_add_amount(table, &scale, value);
    table_add(table, STYLE_PLAIN, "%.1f%%", value_percent(value, row->cum));
}

static void add_neighbours(struct table *table, const struct peek *peek, const struct row *row,
                           bool callers)
{
    const char *title = callers ? "called by" : "calls";
    vec_for_each (call, &peek->calls) {
        uint32_t frame = neighbour(call, row->frame, callers);
        if (!frame)
            continue;
        add_relation(table, peek->selection, row, title, call->value);
        table_add_frame(table, peek->selection, frame, "  ", call->inlined && !callers);
        table_skip(table, 1);
        title = "";
    }
}

static void print_peek(const struct view_request *request, const struct peek *peek)
{
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "", COLUMN_NUMBER);
    table_add_amount_columns(&table, "cum");
    table_add_column(&table, "share", COLUMN_NUMBER);
    table_add_frame_columns(&table, peek->selection);
    table_add_cause_column(&table);
    vec_for_each (row, &peek->rows) {
        table_skip(&table, row == peek->rows.items ? 0 : table.columns.len);
        add_neighbours(&table, peek, row, true);
        add_relation(&table, peek->selection, row, "total", row->cum);
        table_add_frame(&table, peek->selection, row->frame, "", row->inlined);
        table_add_causes(&table, causes_at(peek->cum_causes, row->frame));
        add_relation(&table, peek->selection, row, "flat", row->flat);
        table_skip(&table, 2);
        table_add_causes(&table, causes_at(peek->flat_causes, row->frame));
        add_neighbours(&table, peek, row, false);
    }
    table_print(&table, &request->terminal);
}

bool report_peek(const struct view_request *request, const struct pattern *pattern,
                 struct error *error)
{
    AUTO_SELECTION struct selection *selection =
        selection_create_showing(request->profile, request->query, pattern, error);
    if (!selection)
        return false;
    AUTO_VEC row_vec rows = rows_compute(selection, true);
    rows_trim(&rows, selection, request->query->node_fraction, 0);
    AUTO_FREE bool *wanted = xcalloc(selection->frames.len, 1);
    size_t count = 0, limit = view_limit(request, USUAL_PEEKS);
    vec_for_each (row, &rows) {
        if (frame_name_matches(&selection->frames.items[row->frame], pattern)) {
            wanted[row->frame] = count < limit;
            rows.items[count++] = *row;
        }
    }
    if (!pattern_check(pattern, error) || (!count && !view_no_match(selection, pattern, error)))
        return false;
    rows.len = MIN(count, limit);
    AUTO_VEC call_vec calls = calls_around(selection, wanted);
    uint64_t cutoff = selection_cutoff(selection, request->query->edge_fraction);
    while (calls.len && value_magnitude(vec_last(&calls).value) < cutoff)
        calls.len--;
    AUTO_FREE struct causes *of_flat = causes_by_key(selection, NULL, selection->frames.len, false);
    AUTO_FREE struct causes *of_cum = causes_by_key(selection, NULL, selection->frames.len, true);
    struct peek peek = { selection, rows, calls, of_flat, of_cum };
    if (request->format != OUTPUT_TEXT) {
        write_peek(request, &peek);
        return true;
    }
    print_heading(&request->terminal, selection);
    print_peek(request, &peek);
    view_print_remainder(request, rows.len, count, "matches");
    print_notes(&request->terminal, selection);
    return true;
}
