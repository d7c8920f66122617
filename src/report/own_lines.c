#include "report/own_lines.h"

#include "base/text.h"
#include "query/rows.h"
#include "report/annotated.h"
#include "report/overview.h"
#include "runtimes/runtimes.h"

enum {
    MOST_LINES = 5,
    LEAST_PERCENT = 1,
    LONGEST_TEXT = 200
};

static void add_line(struct table *table, const struct selection *selection, const struct row *row,
                     const struct causes *causes, const struct scale *scale,
                     struct source_finder *sources)
{
    const struct frame *frame = &selection->frames.items[row->frame];
    AUTO_VEC buffer place = { 0 };
    frame_add_place(selection, row->frame, &place);
    table_add_amount(table, scale, row->flat);
    table_add(table, STYLE_BOLD, "%s", buffer_text(&place));
    table_add_causes(table, causes_at(causes, row->frame));
    struct bytes line = source_file_line(source_finder_find(sources, frame->file), frame->line);
    if (!line.data) {
        table_add(table, STYLE_DIM, "in %s", frame->name);
        return;
    }
    AUTO_FREE char *text = xstrndup((const char *)line.data, line.size);
    char *start = text + strspn(text, " \t");
    start[text_whole_length(start, LONGEST_TEXT)] = '\0';
    table_add_code(table, STYLE_PLAIN, start);
}

// One line may be in several functions, such as a closure and the method around it.
static uint32_t *find_first_frames(const struct selection *selection)
{
    size_t count = selection->frames.len;
    uint32_t *first_of_line = xcalloc(count, sizeof *first_of_line);
    CLEANUP(u64_map_deinit) struct u64_map firsts = { 0 };
    for (uint32_t id = 1; id < count; id++) {
        const struct frame *frame = &selection->frames.items[id];
        uint64_t file = selection->profile->functions.items[frame->function].file;
        if (!file || !frame->line)
            continue;
        uint64_t *first = u64_map_slot(&firsts, file << 32 | frame->line);
        first_of_line[id] = (uint32_t)(*first = *first ? *first : id);
    }
    return first_of_line;
}

static row_vec rows_by_line(const struct selection *selection, const uint32_t *first_of_line)
{
    size_t count = selection->frames.len;
    row_vec rows = { rows_by_key(selection, first_of_line, count), 0, count };
    for (size_t id = 1; id < count; id++)
        if (value_percent(rows.items[id].flat, selection->total) >= LEAST_PERCENT)
            rows.items[rows.len++] = rows.items[id];
    rows_sort(&rows, selection, false);
    rows.len = MIN(rows.len, MOST_LINES);
    return rows;
}

bool print_own_lines(const struct terminal *terminal, const struct profile *profile,
                     const char *metric, const struct scale *scale)
{
    struct query query = QUERY_DEFAULTS;
    query.granularity = GRANULARITY_LINES;
    query.only_mine = true;
    query.mine.is_library = runtimes_is_library_file;
    AUTO_SELECTION struct selection *selection = overview_select(profile, metric, &query);
    if (!selection)
        return false;
    struct source_finder *sources = source_finder_create(profile, &(struct source_options){ 0 });
    AUTO_FREE uint32_t *first_of_line = find_first_frames(selection);
    AUTO_VEC row_vec rows = rows_by_line(selection, first_of_line);
    AUTO_FREE struct causes *causes =
        causes_by_key(selection, first_of_line, selection->frames.len, false);
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "time", COLUMN_NUMBER);
    table_add_column(&table, "share", COLUMN_NUMBER);
    table_add_column(&table, "your line", COLUMN_NAME);
    table_add_cause_column(&table);
    table_add_column(&table, "", COLUMN_TEXT);
    vec_for_each (row, &rows)
        add_line(&table, selection, row, causes, scale, sources);
    source_finder_destroy(sources);
    table_print(&table, terminal);
    return rows.len;
}
