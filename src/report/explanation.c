#include "report/explanation.h"

#include "base/text.h"
#include "query/units.h"
#include "report/annotated.h"
#include "symbols/source/sources.h"

#include <inttypes.h>

enum {
    MAIN_FINDINGS = 3,
    LONGEST_SOURCE = 200,
    INDENT = 3,
    USUAL_WIDTH = 100, // prose is hard to read in longer lines
};

static json_t *text_or_null(const char *text)
{
    return text && *text ? json_text(text) : json_null();
}

static json_t *evidence_json(const struct evidence *evidence)
{
    json_t *object = json_pack("{ss ss so}", "kind", evidence_names[evidence->kind], "metric",
                               evidence->metric, "by", text_or_null(evidence->by));
    if (evidence->kind == EVIDENCE_TIME_RANGE)
        json_object_update_new(object,
                               json_pack("{sI sI}", "from_ns", (json_int_t)evidence->from_ns,
                                         "to_ns", (json_int_t)evidence->to_ns));
    return object;
}

static json_t *diagnosis_json(const struct diagnosis *finding)
{
    return json_pack("{ss so sI so sI ss sf ss sf so so so so}", "code", finding->code, "file",
                     json_text(finding->file), "line", (json_int_t)finding->line, "function",
                     json_text(finding->function), "value", (json_int_t)finding->value, "unit",
                     finding->unit, "share", finding->share, "share_of", finding->whole, "saving",
                     finding->saving, "text", json_text(finding->text), "advice",
                     json_text(finding->advice), "command", json_text(finding->command), "evidence",
                     evidence_json(&finding->evidence));
}

json_t *explanation_json(const struct explanation *explanation, size_t limit)
{
    json_t *findings = json_array(), *unchecked = json_array(), *notes = json_array();
    for (size_t i = 0; i < MIN(explanation->findings.len, limit); i++)
        json_array_append_new(findings, diagnosis_json(&explanation->findings.items[i]));
    vec_for_each (rule, &explanation->unchecked)
        json_array_append_new(unchecked,
                              json_pack("{ss ss}", "code", rule->code, "remedy", rule->remedy));
    vec_for_each (note, &explanation->notes)
        json_array_append_new(notes, json_text(*note));
    return json_pack("{so so so}", "findings", findings, "unchecked", unchecked, "notes", notes);
}

// Adds "solver.jl:12 in solve!", or what is known of that.
static void add_place(buffer *out, const struct diagnosis *finding)
{
    buffer_add_text(out, path_basename(finding->file));
    if (*finding->file && finding->line)
        buffer_printf(out, ":%" PRIu32, finding->line);
    if (*finding->function)
        buffer_printf(out, "%sin %s", *finding->file ? " " : "", finding->function);
}

static void print_source(const struct terminal *terminal, const struct diagnosis *finding,
                         struct source_finder *sources)
{
    struct bytes line = source_file_line(
        *finding->file ? source_finder_find(sources, finding->file) : NULL, finding->line);
    if (!line.data)
        return;
    AUTO_FREE char *text = xstrndup((const char *)line.data, line.size);
    char *start = text + strspn(text, " \t");
    start[text_whole_length(start, LONGEST_SOURCE)] = '\0';
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "", COLUMN_TEXT);
    AUTO_FREE char *indented = xasprintf("%*s%s", 2 * INDENT, "", start);
    table_add_code(&table, STYLE_MANAGED, indented);
    table_print(&table, terminal);
}

static void print_finding(const struct terminal *terminal, const struct diagnosis *finding,
                          size_t number, struct source_finder *sources)
{
    AUTO_VEC buffer place = { 0 };
    add_place(&place, finding);
    terminal_line(terminal, STYLE_BOLD, "%zu. %s%s%s: %s, %.0f%% of %s", number, finding->code,
                  *finding->file ? " at "
                  : place.len    ? " "
                                 : "",
                  buffer_text(&place), amount_format(finding->value, finding->unit).text,
                  100 * finding->share, finding->whole);
    print_source(terminal, finding, sources);
    struct terminal prose = *terminal;
    prose.width = MIN(terminal->width ?: USUAL_WIDTH, USUAL_WIDTH);
    AUTO_FREE char *advice = xasprintf("Try: %s", finding->advice);
    terminal_paragraph(&prose, STYLE_PLAIN, INDENT, INDENT, finding->text);
    terminal_paragraph(&prose, STYLE_PLAIN, INDENT, INDENT + strlen("Try: "), advice);
    // A command is to be pasted, so it stays in one line.
    prose.width = 0;
    AUTO_FREE char *command = xasprintf("See: %s", finding->command);
    terminal_paragraph(&prose, STYLE_DIM, INDENT, INDENT, command);
}

static void print_unchecked(const struct terminal *terminal, const struct explanation *explanation)
{
    const struct unchecked *rules = explanation->unchecked.items;
    for (size_t first = 0; first < explanation->unchecked.len; first++) {
        AUTO_VEC buffer codes = { 0 };
        bool is_told = false;
        for (size_t i = 0; i < explanation->unchecked.len; i++) {
            if (text_equal(rules[i].remedy, rules[first].remedy)) {
                is_told |= i < first;
                buffer_printf(&codes, "%s%s", codes.len ? ", " : "", rules[i].code);
            }
        }
        if (!is_told)
            terminal_line(terminal, STYLE_DIM, "To check for %s, %s.", buffer_text(&codes),
                          rules[first].remedy);
    }
}

void print_explanation(const struct terminal *terminal, const struct explanation *explanation,
                       size_t limit, struct source_finder *sources)
{
    size_t count = explanation->findings.len, shown = MIN(count, limit);
    if (explanation->is_empty)
        terminal_line(terminal, STYLE_BOLD, "There is no sample here that the rules can judge.");
    else if (!count)
        terminal_line(terminal, STYLE_BOLD, "In this profile, nothing stands out.");
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? "\n" : "", terminal->out);
        print_finding(terminal, &explanation->findings.items[i], i + 1, sources);
    }
    if (shown < count || explanation->notes.len || explanation->unchecked.len)
        fputc('\n', terminal->out);
    if (shown < count)
        terminal_line(terminal, STYLE_DIM, "%zu of %zu findings; --limit 0 shows all.", shown,
                      count);
    vec_for_each (note, &explanation->notes)
        terminal_line(terminal, STYLE_WARM, "%s", *note);
    print_unchecked(terminal, explanation);
}

bool print_main_findings(const struct terminal *terminal, const struct profile *profile)
{
    struct query query = QUERY_DEFAULTS;
    struct error unused;
    AUTO_EXPLANATION struct explanation explanation;
    if (!explain(&explanation, profile, &query, &(struct explain_options){ 0 }, &unused))
        return false;
    AUTO_TABLE struct table table = { 0 };
    table_add_column(&table, "cost", COLUMN_NUMBER);
    table_add_column(&table, "share", COLUMN_NUMBER);
    table_add_column(&table, "finding", COLUMN_NAME);
    table_add_column(&table, "'auger explain' says what to try", COLUMN_NAME);
    for (size_t i = 0; i < MIN(explanation.findings.len, MAIN_FINDINGS); i++) {
        const struct diagnosis *finding = &explanation.findings.items[i];
        AUTO_VEC buffer place = { 0 };
        add_place(&place, finding);
        table_add(&table, STYLE_PLAIN, "%s", amount_format(finding->value, finding->unit).text);
        table_add(&table, STYLE_PLAIN, "%.1f%%", 100 * finding->share);
        table_add(&table, STYLE_WARM, "%s", finding->code);
        table_add(&table, STYLE_BOLD, "%s", buffer_text(&place));
    }
    table_print(&table, terminal);
    vec_for_each (note, &explanation.notes)
        terminal_line(terminal, STYLE_PLAIN, "%s", *note);
    return explanation.findings.len || explanation.notes.len;
}
