// The view of the costliest functions, files, lines or addresses: `top`.
#include "query/groups.h"
#include "query/rows.h"
#include "report/cells.h"
#include "report/ratio_cells.h"
#include "report/views.h"

enum {
    USUAL_ROWS = 20,
    ROWS_PER_GROUP = 5
};

#define TOP_COLUMNS COST_COLUMNS ",address,inlined," CAUSE_COLUMNS

static void write_rows(const struct view_request *request, const struct selection *selection,
                       const row_vec *rows, const ratio_vec *ratios)
{
    AUTO_FREE char *columns = columns_with_ratios(TOP_COLUMNS, ratios);
    struct records records = view_begin_records(request, selection, columns);
    vec_for_each (row, rows) {
        const struct frame *frame = &selection->frames.items[row->frame];
        records_costs(&records, selection, frame, row->flat, row->cum);
        if (frame->address)
            records_address(&records, frame->address);
        else
            records_absent(&records);
        records_flag(&records, row->inlined);
        records_causes(&records, causes_at(selection->total_causes, row->frame));
        records_ratios(&records, ratios, row->frame);
    }
    records_end(&records);
}

static void add_columns(struct table *table, const struct selection *selection,
                        const ratio_vec *ratios)
{
    table_add_amount_columns(table, "flat");
    table_add_amount_columns(table, "cum");
    table_add_ratio_columns(table, ratios);
    table_add_frame_columns(table, selection);
    table_add_cause_column(table);
    table_add_column(table, "", COLUMN_EXTRA);
}

// A row `in_group` has the columns of its group's ratios, but none of its own.
static void add_row(struct table *table, const struct view_request *request,
                    const struct selection *selection, const struct row *row,
                    const ratio_vec *ratios, bool in_group)
{
    struct scale scale = scale_for(selection->unit, selection->total);
    table_add_amount(table, &scale, row->flat);
    table_add_amount(table, &scale, row->cum);
    if (in_group)
        table_skip(table, ratios->len);
    else
        table_add_ratios(table, ratios, row->frame);
    table_add_frame(table, selection, row->frame, in_group ? "  " : "", row->inlined);
    table_add_causes(table, causes_at(selection->total_causes, row->frame));
    table_add_bar(table, &request->terminal, request->query->sort_by_cum ? row->cum : row->flat,
                  selection->total);
}

static void report_frames(const struct view_request *request, const struct selection *selection)
{
    AUTO_VEC row_vec rows = rows_unsorted(selection);
    rows_trim(&rows, selection, request->query->node_fraction, 0);
    size_t count = rows.len;
    rows_sort_first(&rows, selection, request->query->sort_by_cum, view_limit(request, USUAL_ROWS));
    bool by_cum = request->query->sort_by_cum;
    AUTO_RATIOS ratio_vec ratios = { 0 };
    if (!request->is_difference)
        ratios = ratios_by_key(selection, request->query, NULL, selection->frames.len, by_cum);
    if (request->format != OUTPUT_TEXT) {
        write_rows(request, selection, &rows, &ratios);
        return;
    }
    AUTO_TABLE struct table table = { 0 };
    add_columns(&table, selection, &ratios);
    vec_for_each (row, &rows)
        add_row(&table, request, selection, row, &ratios, false);
    print_heading(&request->terminal, selection);
    table_print(&table, &request->terminal);
    view_print_remainder(request, rows.len, count, granularity_noun(selection->granularity, true));
    print_ratio_legend(&request->terminal, &ratios, by_cum ? "cum" : "flat");
    print_notes(&request->terminal, selection);
}

// By group; NULL when the selection has no causes.
static struct causes *causes_by_group(const struct selection *selection,
                                      const struct grouping *grouping)
{
    if (!selection->cause_of_set)
        return NULL;
    struct causes *causes = xcalloc(grouping->groups.len, sizeof *causes);
    vec_for_each (entry, &selection->entries) {
        uint32_t set = entry_label_set(selection, entry);
        causes_add(&causes[grouping->group_of_set[set]], selection->cause_of_set[set],
                   entry->value);
    }
    return causes;
}

static void write_groups(const struct view_request *request, const struct selection *selection,
                         const struct grouping *grouping, const u32_vec *ranked,
                         const ratio_vec *ratios)
{
    AUTO_FREE char *columns = columns_with_ratios(TOP_COLUMNS, ratios);
    struct records records = view_begin_records(request, selection, columns);
    AUTO_FREE struct causes *causes = causes_by_group(selection, grouping);
    vec_for_each (index, ranked) {
        const struct group *group = &grouping->groups.items[*index];
        struct frame frame = { .name = group->name, .file = "" };
        records_costs(&records, selection, &frame, group->value, group->value);
        records_absent(&records);
        records_flag(&records, false);
        records_causes(&records, causes_at(causes, *index));
        records_ratios(&records, ratios, *index);
    }
    records_end(&records);
}

static void print_groups(const struct view_request *request, const struct selection *selection,
                         const struct grouping *grouping, const u32_vec *ranked,
                         const ratio_vec *ratios)
{
    AUTO_VEC group_cost_vec costs = grouping_costs(grouping, selection, NULL);
    AUTO_FREE size_t *end_of_group = xcalloc(grouping->groups.len, sizeof *end_of_group);
    for (size_t i = 0; i < costs.len; i++)
        end_of_group[costs.items[i].group] = i + 1;
    struct scale scale = scale_for(selection->unit, selection->total);
    bool by_cum = request->query->sort_by_cum;
    AUTO_TABLE struct table table = { 0 };
    add_columns(&table, selection, ratios);
    AUTO_FREE struct causes *causes = causes_by_group(selection, grouping);
    vec_for_each (index, ranked) {
        const struct group *group = &grouping->groups.items[*index];
        table_skip(&table, index == ranked->items ? 0 : table.columns.len);
        table_add_amount(&table, &scale, group->value);
        table_add_amount(&table, &scale, group->value);
        table_add_ratios(&table, ratios, *index);
        table_add(&table, STYLE_BOLD, "%s", group->name);
        table_skip(&table, 1);
        table_add_causes(&table, causes_at(causes, *index));
        table_add_bar(&table, &request->terminal, group->value, selection->total);
        AUTO_VEC row_vec rows = { 0 };
        for (size_t i = end_of_group[*index]; i-- && costs.items[i].group == *index;) {
            struct group_cost cost = costs.items[i];
            if (by_cum || cost.flat)
                vec_push(&rows, (struct row){ cost.flat, cost.cum, cost.frame, false });
        }
        rows_sort(&rows, selection, by_cum);
        for (size_t i = 0; i < MIN(rows.len, ROWS_PER_GROUP); i++)
            add_row(&table, request, selection, &rows.items[i], ratios, true);
    }
    table_print(&table, &request->terminal);
}

// A row for each value of the label; in text, with its hottest frames under it.
static void report_groups(const struct view_request *request, const struct selection *selection,
                          const char *key)
{
    AUTO_GROUPING struct grouping grouping = grouping_create(request->profile, key);
    grouping_add_values(&grouping, selection);
    AUTO_VEC u32_vec ranked = grouping_ranked(&grouping);
    uint64_t cutoff = selection_cutoff(selection, request->query->node_fraction);
    while (ranked.len && value_magnitude(grouping.groups.items[vec_last(&ranked)].value) < cutoff)
        ranked.len--;
    size_t count = ranked.len, limit = view_limit(request, USUAL_ROWS);
    ranked.len = MIN(count, limit);
    AUTO_RATIOS ratio_vec ratios = { 0 };
    if (!request->is_difference)
        ratios = ratios_by_group(selection, request->query, &grouping);
    if (request->format != OUTPUT_TEXT) {
        write_groups(request, selection, &grouping, &ranked, &ratios);
        return;
    }
    print_heading(&request->terminal, selection);
    print_groups(request, selection, &grouping, &ranked, &ratios);
    view_print_remainder(request, ranked.len, count, "groups");
    print_ratio_legend(&request->terminal, &ratios, "whole groups");
    print_notes(&request->terminal, selection);
}

bool report_top(const struct view_request *request, struct error *error)
{
    struct query query = *request->query;
    const char *key =
        query.grouped && query.root_labels.len == 1 ? query.root_labels.items[0] : NULL;
    if (key && !profile_check_label(request->profile, key, error))
        return false;
    query.root_labels.len = key ? 0 : query.root_labels.len;
    AUTO_SELECTION struct selection *selection =
        key ? selection_create(request->profile, &query, error)
            : selection_create_without_tree(request->profile, &query, error);
    if (selection && key)
        report_groups(request, selection, key);
    else if (selection)
        report_frames(request, selection);
    return selection;
}
