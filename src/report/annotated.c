// The views of a listing: `list` and `disasm`.
#include "base/text.h"
#include "report/cells.h"
#include "report/views.h"

#include <inttypes.h>

enum {
    USUAL_FUNCTIONS = 10,
    TAB_WIDTH = 4
};

static void write_line(struct records *records, const struct selection *selection,
                       const struct listed_function *function, const struct listed_line *line)
{
    struct frame frame = function->frame;
    frame.line = line->number;
    records_costs(records, selection, &frame, line->flat, line->cum);
    records_text(records, line->text ? line->text : "");
}

static void write_instruction(struct records *records, const struct selection *selection,
                              const struct listed_function *function,
                              const struct listed_instruction *instruction)
{
    struct frame frame = { .name = function->frame.name,
                           .file = instruction->file,
                           .line = instruction->line };
    records_costs(records, selection, &frame, instruction->flat, instruction->cum);
    records_text(records, instruction->text);
    records_address(records, instruction->address);
}

static void write_listing(const struct view_request *request, const struct listing *listing,
                          bool instructions)
{
    struct records records =
        view_begin_records(request, listing->selection,
                           instructions ? COST_COLUMNS ",text,address" : COST_COLUMNS ",text");
    vec_for_each (function, &listing->functions) {
        for (size_t i = 0; !instructions && i < function->lines.len; i++)
            write_line(&records, listing->selection, function, &function->lines.items[i]);
        vec_for_each (instruction, &function->instructions)
            write_instruction(&records, listing->selection, function, instruction);
    }
    records_end(&records);
}

static void add_code(struct table *table, enum style style, const char *text)
{
    AUTO_VEC buffer spaced = { 0 };
    for (; *text; text++) {
        if (*text == '\t')
            buffer_printf(&spaced, "%*s", (int)(TAB_WIDTH - spaced.len % TAB_WIDTH), "");
        else
            buffer_add_byte(&spaced, (uint8_t)*text);
    }
    table_add(table, style, "%s", buffer_text(&spaced));
}

static void add_lines(struct table *table, const struct scale *scale,
                      const struct listed_function *function)
{
    vec_for_each (line, &function->lines) {
        if (line > function->lines.items && line->text && line[-1].number + 1 < line->number) {
            table_skip(table, 4);
            table_add(table, STYLE_DIM, "...");
            table_skip(table, 1);
        }
        table_add_amount(table, scale, line->flat);
        table_add_amount(table, scale, line->cum);
        if (line->number)
            table_add(table, STYLE_DIM, "%" PRIu32, line->number);
        else
            table_add(table, STYLE_DIM, "?");
        add_code(table, line->cum ? STYLE_BOLD : STYLE_PLAIN, line->text ? line->text : "");
    }
}

static void add_instructions(struct table *table, const struct scale *scale,
                             const struct listed_function *function)
{
    vec_for_each (at, &function->instructions) {
        if (at->body) {
            table_skip(table, (at > function->instructions.items ? table->columns.len : 0) + 5);
            table_add(table, STYLE_BOLD, "%s:", at->body);
        }
        if (at->line &&
            (at->body || at[-1].line != at->line || !text_equal(at[-1].file, at->file))) {
            const char *source = at->source ? at->source + strspn(at->source, " \t") : "";
            AUTO_FREE char *text = xasprintf("; %s:%" PRIu32 "%s%s", path_basename(at->file),
                                             at->line, *source ? "  " : "", source);
            table_skip(table, 5);
            add_code(table, STYLE_MANAGED, text);
        }
        table_add_amount(table, scale, at->flat);
        table_add_amount(table, scale, at->cum);
        table_add(table, STYLE_DIM, "%" PRIx64, at->address);
        table_add(table, at->cum ? STYLE_BOLD : STYLE_PLAIN, "  %s", at->text);
    }
}

static void print_function(const struct terminal *terminal, const struct selection *selection,
                           const struct listed_function *function, bool instructions)
{
    struct scale scale = scale_for(selection->unit, selection->total);
    const struct frame *frame = &function->frame;
    const char *place = *frame->file ? frame->file : frame->object;
    terminal_line(terminal, STYLE_BOLD, "%s%s%s", frame->name, *place ? " in " : "", place);
    terminal_line(
        terminal, STYLE_PLAIN, "flat %s (%.1f%%), cum %s (%.1f%%)",
        scale_format(&scale, function->flat).text, value_percent(function->flat, scale.total),
        scale_format(&scale, function->cum).text, value_percent(function->cum, scale.total));
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, "flat");
    table_add_amount_columns(&table, "cum");
    table_add_column(&table, instructions ? "address" : "line", COLUMN_NUMBER);
    table_add_column(&table, "", COLUMN_TEXT);
    (instructions ? add_instructions : add_lines)(&table, &scale, function);
    table_print(&table, terminal);
    if (instructions && function->no_code)
        terminal_line(terminal, STYLE_WARM, "Machine code is missing: %s", function->no_code);
    if (!instructions && function->no_source)
        terminal_line(terminal, STYLE_WARM, "%s", function->no_source);
}

static bool check_listing(const struct listing *listing, const struct listing_request *wanted,
                          struct error *error)
{
    if (!listing->functions.len)
        return view_no_match(listing->selection, wanted->pattern, error);
    vec_for_each (function, &listing->functions)
        if (!wanted->with_instructions || function->instructions.len)
            return true;
    const struct listed_function *first = listing->functions.items;
    return error_set(error, "cannot disassemble %.200s: %s", first->frame.name,
                     first->no_code ? first->no_code : "it has no addresses");
}

bool report_listing(const struct view_request *request, struct listing_request wanted,
                    struct error *error)
{
    wanted.limit = view_limit(request, USUAL_FUNCTIONS);
    AUTO_LISTING struct listing *listing =
        listing_create(request->profile, request->query, &wanted, error);
    if (!listing || !check_listing(listing, &wanted, error))
        return false;
    if (request->format != OUTPUT_TEXT) {
        write_listing(request, listing, wanted.with_instructions);
        return true;
    }
    print_heading(&request->terminal, listing->selection);
    vec_for_each (function, &listing->functions) {
        if (function > listing->functions.items)
            fputc('\n', request->terminal.out);
        print_function(&request->terminal, listing->selection, function, wanted.with_instructions);
    }
    view_print_remainder(request, listing->functions.len, listing->matched, "functions");
    print_notes(&request->terminal, listing->selection);
    return true;
}
