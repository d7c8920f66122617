#include "report/summary.h"

#include "base/text.h"
#include "os/clock.h"
#include "query/events.h"
#include "query/groups.h"
#include "query/rows.h"
#include "report/cells.h"
#include "report/explanation.h"
#include "report/overview.h"
#include "report/own_lines.h"
#include "report/task_summary.h"
#include "runtimes/runtimes.h"

enum {
    HOTTEST_ROWS = 10,
    SITE_ROWS = 5,
    EVENT_ROWS = 3
};

static void hide_plumbing(struct query *query, enum plumbing kind)
{
    AUTO_FREE char *pattern = runtimes_plumbing_pattern(kind);
    struct error unused;
    query_set(query, "hide", pattern, &unused);
}

// Only the objects of a runtime with a garbage collector have types.
static bool has_typed_objects(const struct profile *profile)
{
    str_id key = strtab_find(&profile->strings, LABEL_TYPE);
    vec_for_each (label, &profile->labels)
        if (key && label->key == key)
            return true;
    return false;
}

static struct scale summary_scale(const struct selection *selection)
{
    struct scale scale = scale_for(selection->unit, selection->total);
    scale.in_seconds = true;
    return scale;
}

// Moves each function's line from its first to the one with the most flat value.
static void point_at_hottest_lines(struct selection *functions, const struct query *query)
{
    struct query by_line = *query;
    by_line.granularity = GRANULARITY_LINES;
    AUTO_SELECTION struct selection *lines =
        overview_select(functions->profile, METRIC_CPU, &by_line);
    AUTO_VEC row_vec rows = rows_compute(lines, false);
    AUTO_VEC row_vec hottest = rows_compute(functions, false);
    for (size_t i = 0; i < MIN(hottest.len, HOTTEST_ROWS); i++) {
        struct frame *function = &functions->frames.items[hottest.items[i].frame];
        vec_for_each (row, &rows) {
            const struct frame *line = &lines->frames.items[row->frame];
            if (line->line && line->start_line == function->start_line &&
                text_equal(line->name, function->name) && text_equal(line->file, function->file)) {
                function->line = line->line;
                break;
            }
        }
    }
}

static void print_hottest(const struct terminal *terminal, const struct selection *selection,
                          size_t limit, bool with_cum)
{
    AUTO_VEC row_vec rows = rows_compute(selection, false);
    struct scale scale = summary_scale(selection);
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, with_cum ? "flat" : "");
    table_add_amount_columns(&table, with_cum ? "cum" : "");
    table_add_column(&table, with_cum ? "function" : "", COLUMN_NAME);
    table_add_column(&table, with_cum ? "source" : "", COLUMN_NAME);
    table_add_column(&table, "", COLUMN_EXTRA);
    for (size_t i = 0; i < MIN(rows.len, limit) && rows.items[i].flat; i++) {
        const struct row *row = &rows.items[i];
        table_add_amount(&table, &scale, row->flat);
        if (with_cum)
            table_add_amount(&table, &scale, row->cum);
        else
            table_skip(&table, 2);
        table_add_frame(&table, selection, row->frame, "", false);
        table_add_bar(&table, terminal, row->flat, selection->total);
    }
    table_print(&table, terminal);
}

static void print_categories(const struct terminal *terminal, const struct selection *selection)
{
    AUTO_FREE int64_t *totals = category_totals(selection);
    struct scale scale = summary_scale(selection);
    AUTO_VEC buffer line = { 0 };
    for (size_t i = 0; i < selection->categories.len; i++)
        if (totals[i] && *selection->categories.items[i])
            buffer_printf(&line, "%s%s %s (%.1f%%)", line.len ? ", " : "",
                          selection->categories.items[i], scale_format(&scale, totals[i]).text,
                          value_percent(totals[i], selection->total));
    if (line.len)
        terminal_line(terminal, STYLE_PLAIN, "%s", buffer_text(&line));
}

// Leaves out the briefest, such as the child in which Julia tries out libstdc++ as it starts.
static size_t count_busy_processes(const struct selection *selection)
{
    AUTO_GROUPING struct grouping processes = grouping_create(selection->profile, LABEL_PID);
    grouping_add_values(&processes, selection);
    AUTO_VEC u32_vec ranked = grouping_ranked(&processes);
    int64_t negligible_ns = MAX(selection->total / 50, 10 * NS_PER_MS);
    for (; ranked.len; ranked.len--) {
        int64_t cpu_ns = processes.groups.items[vec_last(&ranked)].value;
        negligible_ns = value_difference(negligible_ns, cpu_ns);
        if (cpu_ns >= 10 * NS_PER_MS || negligible_ns < 0)
            break;
    }
    return ranked.len;
}

static void print_cpu(const struct terminal *terminal, const struct profile *profile)
{
    struct query query = QUERY_DEFAULTS;
    // An inlined `+` or `getindex` tells less than the line that uses it.
    query.no_inlines = true;
    AUTO_SELECTION struct selection *selection = overview_select(profile, METRIC_CPU, &query);
    if (!selection)
        return;
    point_at_hottest_lines(selection, &query);
    struct scale scale = summary_scale(selection);
    size_t processes = count_busy_processes(selection);
    AUTO_VEC buffer title = { 0 };
    buffer_printf(&title, "CPU time: %s",
                  selection->total ? scale_format(&scale, selection->total).text : "none sampled");
    if (profile->duration_ns)
        buffer_printf(&title, " in a run of %s",
                      amount_format(profile->duration_ns, UNIT_NANOSECONDS).text);
    int64_t paused_ns = profile_tally(profile, TALLY_PAUSED_NS);
    if (paused_ns)
        buffer_printf(&title, ", paused for %s", amount_format(paused_ns, UNIT_NANOSECONDS).text);
    if (processes > 1)
        buffer_printf(&title, ", over %zu processes", processes);
    fputc('\n', terminal->out);
    terminal_line(terminal, STYLE_BOLD, "%s", buffer_text(&title));
    print_categories(terminal, selection);
    if (selection->entries.len)
        fputc('\n', terminal->out);
    if (print_own_lines(terminal, profile, METRIC_CPU, &scale))
        fputc('\n', terminal->out);
    if (print_main_findings(terminal, profile))
        fputc('\n', terminal->out);
    print_hottest(terminal, selection, HOTTEST_ROWS, true);
}

static void print_waits(const struct terminal *terminal, const struct profile *profile)
{
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    struct error unused;
    query.granularity = GRANULARITY_LINES;
    query.relative_percentages = query.no_inlines = true;
    query_set(&query, "tag", LABEL_CATEGORY "=^" CATEGORY_WAIT_PREFIX, &unused);
    AUTO_SELECTION struct selection *selection = overview_select(profile, METRIC_WALL, &query);
    if (!selection)
        return;
    struct scale scale = summary_scale(selection);
    AUTO_VEC buffer title = { 0 };
    buffer_printf(&title, "Waiting: %s",
                  selection->total ? scale_format(&scale, selection->total).text : "none");
    if (selection->hidden_idle)
        buffer_printf(&title, ", besides %s of idle threads",
                      scale_format(&scale, selection->hidden_idle).text);
    fputc('\n', terminal->out);
    terminal_line(terminal, STYLE_BOLD, "%s", buffer_text(&title));
    print_categories(terminal, selection);
    // Waiting for a core falls on the lines that use the CPU, which are listed already.
    query_set(&query, "tag-ignore", LABEL_CATEGORY "=" CATEGORY_WAIT_CPU, &unused);
    // A thread with no task has the wait of whichever ran last. The tasks are listed after this.
    AUTO_FREE char *parking = runtimes_plumbing_pattern(PLUMBING_OF_PARKING);
    if (profile_metric_total(profile, METRIC_TASK_WALL))
        query_set(&query, "ignore", parking, &unused);
    hide_plumbing(&query, PLUMBING_OF_WAITS);
    AUTO_SELECTION struct selection *blocked = overview_select(profile, METRIC_WALL, &query);
    blocked->total = selection->total;
    print_hottest(terminal, blocked, SITE_ROWS, false);
}

static void print_heap(const struct terminal *terminal, const struct profile *profile,
                       const char *title, const char *space_metric, const char *count_metric)
{
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    query.granularity = GRANULARITY_LINES;
    query.no_inlines = true;
    if (has_typed_objects(profile))
        hide_plumbing(&query, PLUMBING_OF_ALLOCATIONS);
    AUTO_SELECTION struct selection *space = overview_select(profile, space_metric, &query);
    if (!space)
        return;
    int64_t count = count_metric ? profile_metric_total(profile, count_metric) : 0;
    AUTO_VEC buffer line = { 0 };
    // With no allocation sampled, "0 B" would pass for a measurement. A warning gives the cause.
    if (!profile_metric_total(profile, METRIC_ALLOC_SPACE) && !space->total)
        buffer_printf(&line, "%s: no allocation was sampled", title);
    else
        buffer_printf(&line, "%s: %s%s", title, amount_format(space->total, space->unit).text,
                      space->total ? "" : " B");
    // Sampling misses memory worth three intervals with a probability of exp(-3), or 5%.
    int64_t interval = strtoll(profile_fact(profile, FACT_HEAP_INTERVAL) ?: "", NULL, 10);
    if (!space->total && interval > 1 && interval < INT64_MAX / 3 &&
        profile_metric_total(profile, METRIC_ALLOC_SPACE))
        buffer_printf(&line, " (sampling can miss up to about %s)",
                      amount_format(3 * interval, UNIT_BYTES).text);
    if (count)
        buffer_printf(&line, " in %s object%s", amount_format(count, UNIT_COUNT).text,
                      count == 1 ? "" : "s");
    fputc('\n', terminal->out);
    terminal_line(terminal, STYLE_BOLD, "%s", buffer_text(&line));
    print_hottest(terminal, space, SITE_ROWS, false);
}

static void print_event(const struct terminal *terminal, const struct profile *profile,
                        const char *metric)
{
    struct query query = QUERY_DEFAULTS;
    query.granularity = GRANULARITY_LINES;
    query.no_inlines = true;
    AUTO_SELECTION struct selection *selection = overview_select(profile, metric, &query);
    fputc('\n', terminal->out);
    terminal_line(terminal, STYLE_BOLD, "%s: %s%s", metric,
                  event_is_scaled(profile, metric) ? "about " : "",
                  amount_format(selection->total, selection->unit).text);
    print_hottest(terminal, selection, EVENT_ROWS, false);
}

void report_recording_summary(const struct profile *profile, FILE *out)
{
    struct terminal terminal = terminal_open(out);
    print_cpu(&terminal, profile);
    print_waits(&terminal, profile);
    summary_print_tasks(&terminal, profile);
    print_heap(&terminal, profile, "Allocated", METRIC_ALLOC_SPACE, METRIC_ALLOC_OBJECTS);
    // With no peak, no block was followed to its free, and nothing is known of what was held.
    if (profile_metric_total(profile, METRIC_PEAK_SPACE)) {
        print_heap(&terminal, profile, "Peak", METRIC_PEAK_SPACE, NULL);
        print_heap(&terminal, profile, "Held at exit", METRIC_INUSE_SPACE, METRIC_INUSE_OBJECTS);
    }
    vec_for_each (metric, &profile->metrics)
        if (profile_is_event(profile, profile_text(profile, metric->name)))
            print_event(&terminal, profile, profile_text(profile, metric->name));
    overview_print_warnings(&terminal, profile);
    fputc('\n', out);
}
