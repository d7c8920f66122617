// The view of where the memory went: `memory`.
#include "report/memory.h"

#include "base/text.h"
#include "report/cells.h"
#include "runtimes/collector.h"

enum {
    USUAL_ROWS = 8,
    USUAL_SPLITS = 3, // processes whose parts the text shows
    CURVE_WIDTH = 40,
    // The text leaves out a row under this part of the largest.
    SMALLEST_PART = 200,
};

static struct amount_text bytes_text(int64_t bytes)
{
    return bytes ? amount_format(bytes, UNIT_BYTES) : (struct amount_text){ "0 B" };
}

// Each column is the highest point of its part of the process's life.
static void add_curve(const struct terminal *terminal, const struct resident *resident, buffer *out)
{
    static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const plain[] = { "_", ".", ",", "-", "=", "+", "*", "#" };
    if (!resident->curve.len || !resident->peak.resident)
        return;
    const struct curve_point *point = resident->curve.items, *end = point + resident->curve.len;
    double start_ns = (double)point->time_ns, level = 0;
    double span_ns = (double)MAX(end[-1].time_ns, resident->end.time_ns) - start_ns;
    for (int column = 1; column <= CURVE_WIDTH; column++) {
        double highest = -1;
        for (; point < end && (double)point->time_ns <= start_ns + span_ns * column / CURVE_WIDTH;
             point++) {
            level = point->value;
            highest = MAX(highest, level);
        }
        size_t steps = ARRAY_LEN(blocks);
        double share = (highest < 0 ? level : highest) / (double)resident->peak.resident;
        size_t step = (size_t)MIN(share * (double)steps, (double)steps - 1);
        buffer_add_text(out, (terminal->unicode ? blocks : plain)[step]);
    }
}

static void print_processes(const struct view_request *request, const struct memory_report *report)
{
    const struct residents *residents = &report->residents;
    size_t shown = MIN(residents->processes.len,
                       view_limit(request, MIN(USUAL_ROWS, residents_count_large(residents))));
    terminal_line(&request->terminal, STYLE_BOLD, "Resident memory");
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "peak", COLUMN_NUMBER);
    table_add_column(&table, "at", COLUMN_NUMBER);
    table_add_column(&table, "end", COLUMN_NUMBER);
    table_add_column(&table, "process", COLUMN_NAME);
    table_add_column(&table, "over time", COLUMN_EXTRA);
    for (const struct resident *resident = residents->processes.items;
         resident < residents->processes.items + shown; resident++) {
        AUTO_VEC buffer name = { 0 }, curve = { 0 };
        resident_describe(request->profile, resident, &name);
        add_curve(&request->terminal, resident, &curve);
        table_add(&table, STYLE_BOLD, "%s", bytes_text(resident->peak.resident).text);
        table_add(&table, STYLE_DIM, "%s",
                  amount_format(resident->peak.time_ns, UNIT_NANOSECONDS).text);
        table_add(&table, STYLE_PLAIN, "%s", bytes_text(resident->end.resident).text);
        table_add(&table, STYLE_PLAIN, "%s", buffer_text(&name));
        table_add(&table, STYLE_DIM, "%s", buffer_text(&curve));
    }
    table_print(&table, &request->terminal);
    view_print_remainder(request, shown, residents->processes.len, "processes");
}

// `end` may be NULL.
static void print_parts(const struct terminal *terminal, const struct memory_record *peak,
                        const struct memory_record *end)
{
    struct scale of_peak = scale_for(UNIT_BYTES, peak->resident),
                 of_end = scale_for(UNIT_BYTES, end ? end->resident : 0);
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, "peak");
    if (end)
        table_add_amount_columns(&table, "end");
    table_add_column(&table, "part", COLUMN_TEXT);
    table_add_column(&table, "", COLUMN_EXTRA);
    for (int part = 0; part <= MEMORY_PART_COUNT; part++) {
        int64_t at_peak = memory_part_bytes(peak, part),
                at_end = end ? memory_part_bytes(end, part) : 0;
        if (!at_peak && !at_end && part != MEMORY_PART_COUNT)
            continue;
        table_add_amount(&table, &of_peak, at_peak);
        if (end)
            table_add_amount(&table, &of_end, at_end);
        if (part == MEMORY_GC_LIVE)
            table_add(&table, STYLE_PLAIN, "live %s", runtimes_collector()->objects);
        else
            table_add(&table, STYLE_PLAIN, "%s", memory_part_names[part].title);
        table_add_bar(&table, terminal, at_peak, peak->resident);
    }
    table_print(&table, terminal);
}

static void print_splits(const struct view_request *request, const struct memory_report *report)
{
    const struct terminal *terminal = &request->terminal;
    const struct residents *residents = &report->residents;
    if (residents_have_tree(residents)) {
        fputc('\n', terminal->out);
        terminal_line(terminal, STYLE_BOLD,
                      "All processes together: %s at their peak, with shared pages counted once",
                      bytes_text(residents->tree.resident).text);
        if (memory_explained(residents->tree.parts))
            print_parts(terminal, &residents->tree, NULL);
    }
    size_t shown = MIN(residents->processes.len,
                       view_limit(request, MIN(USUAL_SPLITS, residents_count_large(residents))));
    for (const struct resident *resident = residents->processes.items;
         resident < residents->processes.items + shown; resident++) {
        if (!resident_has_parts(resident))
            continue;
        AUTO_VEC buffer name = { 0 };
        resident_describe(request->profile, resident, &name);
        fputc('\n', terminal->out);
        terminal_line(terminal, STYLE_BOLD, "The memory of %s", buffer_text(&name));
        print_parts(terminal, &resident->peak, &resident->end);
    }
}

static bool has_typed_lines(const struct keepers *keepers)
{
    vec_for_each (line, &keepers->of_kind[KEEPER_LINE])
        if (line->type)
            return true;
    return false;
}

static void add_keeper(struct table *table, const struct keepers *keepers,
                       const struct keeper *keeper, bool with_types)
{
    struct scale of_peak = scale_for(UNIT_BYTES, keepers->peak_total);
    struct scale of_end = scale_for(keepers->selection->unit, keepers->selection->total);
    if (keepers->has_peak)
        table_add_amount(table, &of_peak, keeper->at_peak);
    table_add_amount(table, &of_end, keeper->at_end);
    if (keepers->has_growth && keeper->bytes_per_second)
        table_add(table, STYLE_HOT, "+%s/s", bytes_text(keeper->bytes_per_second).text);
    else if (keepers->has_growth)
        table_skip(table, 1);
    if (keeper->frame)
        table_add_frame(table, keepers->selection, keeper->frame, "", false);
    else
        table_add(table, STYLE_PLAIN, "%s", keeper->name);
    if (with_types && keepers->has_growth)
        table_add(table, STYLE_PLAIN, "%s", keeper->holder ? keeper->holder : "");
    if (with_types)
        table_add(table, STYLE_DIM, "%s", keeper->type ? keeper->type : "");
}

static void print_keepers(const struct view_request *request, const struct keepers *keepers,
                          enum keeper_kind kind)
{
    static const char *const nouns[][2] = { [KEEPER_LINE] = { "line", "lines" },
                                            [KEEPER_TYPE] = { "type", "types" },
                                            [KEEPER_HOLDER] = { "holder", "holders" } };
    const keeper_vec *rows = &keepers->of_kind[kind];
    if (!rows->len)
        return;
    bool with_types = kind == KEEPER_LINE && has_typed_lines(keepers);
    AUTO_TABLE struct table table = { 0 };
    if (keepers->has_peak)
        table_add_amount_columns(&table, "peak");
    table_add_amount_columns(&table, "end");
    if (keepers->has_growth)
        table_add_column(&table, "growing", COLUMN_NUMBER);
    if (kind == KEEPER_LINE)
        table_add_frame_columns(&table, keepers->selection);
    else
        table_add_column(&table, nouns[kind][0], COLUMN_NAME);
    if (with_types && keepers->has_growth)
        table_add_column(&table, "holder", COLUMN_NAME);
    if (with_types)
        table_add_column(&table, "type", COLUMN_DETAIL);
    size_t shown = 0, limit = view_limit(request, USUAL_ROWS);
    uint64_t least =
        request->query->limit < 0 ? value_magnitude(keeper_most(rows->items)) / SMALLEST_PART : 0;
    vec_for_each (keeper, rows) {
        if ((shown >= limit || value_magnitude(keeper_most(keeper)) < least) &&
            !(keeper->bytes_per_second && request->query->limit < 0))
            continue;
        add_keeper(&table, keepers, keeper, with_types);
        shown++;
    }
    fputc('\n', request->terminal.out);
    terminal_line(&request->terminal, STYLE_BOLD, "The %s that keep most", nouns[kind][1]);
    table_print(&table, &request->terminal);
    view_print_remainder(request, shown, rows->len, nouns[kind][1]);
}

static void note_estimate(const struct profile *profile, const char *tally, const char *rest,
                          string_vec *notes)
{
    int64_t bytes = profile_tally(profile, tally);
    if (bytes > profile_metric_total(profile, METRIC_INUSE_SPACE) / SMALLEST_PART)
        vec_push(notes, xasprintf("%s of %s %s", bytes_text(bytes).text,
                                  runtimes_collector()->objects, rest));
}

static void note_missing_heap(const struct profile *profile, string_vec *notes)
{
    vec_for_each (metric, &profile->metrics)
        if (text_equal(profile_text(profile, metric->unit), UNIT_BYTES))
            vec_push(notes,
                     xasprintf(
                         "It does not say what stayed in use, but 'auger top' shows its metric %s.",
                         profile_text(profile, metric->name)));
    vec_push(notes, xstrdup("'auger record --heap' would add what the memory is made of, and the "
                            "lines, types and globals that keep it."));
}

// What makes the figures of the end less telling than those of the peak.
static void note_ending(const struct profile *profile, string_vec *notes)
{
    const char *status = profile_failure(profile);
    if (status && text_equal(status, "137"))
        vec_push(notes, xstrdup("The exit status 137 means SIGKILL, which is how a limit on memory "
                                "ends a job. The end is the last reading before that."));
    else if (status)
        vec_push(notes, xasprintf("The program failed with status %.100s, and may have let go of "
                                  "its data before the end. Go by the peak.",
                                  status));
    const struct finding_record *cut = profile_find_finding(profile, FINDING_SEARCH_CUT);
    if (cut)
        vec_push(notes, finding_sentence(profile, cut));
}

static void add_notes(const struct profile *profile, struct memory_report *report)
{
    const struct selection *selection = report->keepers.selection;
    bool is_recording = profile_fact(profile, FACT_ENGINE);
    string_vec *notes = &report->notes;
    const char *why = is_recording
                          ? "No process's resident memory is in this profile: the run was too "
                            "short, the filters leave none, or an earlier Auger recorded it."
                          : "This profile does not say how much memory was resident.";
    if (!report->residents.processes.len)
        vec_push(notes, xstrdup(why));
    else
        note_ending(profile, notes);
    if (!selection)
        note_missing_heap(profile, notes);
    else if (is_recording && !report->keepers.has_growth)
        vec_push(notes, xstrdup("An earlier Auger recorded this profile, so it has no parts, "
                                "holders or growth. Record it again for those."));
    bool holds_any = profile_metric_total(profile, METRIC_INUSE_SPACE);
    if (selection && !holds_any)
        vec_push(notes, xstrdup("No sampled allocation was still held at the end."));
    for (size_t i = 0; selection && holds_any && i < selection->notes.len; i++)
        vec_push(notes, xstrdup(selection->notes.items[i]));
    note_estimate(
        profile, TALLY_LIVE_ESTIMATED,
        "were too new to judge. They count as live, since others from the same lines were.", notes);
    note_estimate(profile, TALLY_HOLDER_ESTIMATED,
                  "were not reached in time. They have the holder of others from the same lines.",
                  notes);
}

bool memory_report_init(struct memory_report *report, const struct profile *profile,
                        const struct query *query, struct error *error)
{
    *report = (struct memory_report){ 0 };
    if (!residents_compute(&report->residents, profile, query, error) ||
        !keepers_find(&report->keepers, profile, query, error))
        return false;
    add_notes(profile, report);
    return true;
}

void memory_report_deinit(struct memory_report *report)
{
    residents_deinit(&report->residents);
    keepers_deinit(&report->keepers);
    string_vec_free(&report->notes);
}

bool report_memory(const struct view_request *request, struct error *error)
{
    CLEANUP(memory_report_deinit) struct memory_report report;
    if (!memory_report_init(&report, request->profile, request->query, error))
        return false;
    if (request->format != OUTPUT_TEXT) {
        memory_write_records(request, &report);
        return true;
    }
    if (report.residents.processes.len) {
        print_processes(request, &report);
        print_splits(request, &report);
    }
    for (int kind = 0; kind < KEEPER_KINDS; kind++)
        print_keepers(request, &report.keepers, kind);
    if (report.notes.len)
        fputc('\n', request->terminal.out);
    vec_for_each (note, &report.notes)
        terminal_line(&request->terminal, STYLE_PLAIN, "%s", *note);
    return true;
}
