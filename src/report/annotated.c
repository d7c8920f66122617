// The report of a listing, a function at a time.
#include "report/annotated.h"

enum {
    USUAL_FUNCTIONS = 10,
    TAB_WIDTH = 4
};

static void write_listing(const struct view_request *request, const struct listing *listing,
                          const struct annotation *annotation)
{
    AUTO_FREE char *columns = columns_with_ratios(annotation->columns, &listing->line_ratios);
    struct records records =
        view_begin_records_with(request, listing->selection, columns, listing_loops_json(listing));
    vec_for_each (function, &listing->functions)
        annotation->write(&records, listing, function);
    records_end(&records);
}

void table_add_code(struct table *table, enum style style, const char *text)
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

static void print_function(const struct terminal *terminal, const struct listing *listing,
                           const struct listed_function *function,
                           const struct annotation *annotation)
{
    const struct selection *selection = listing->selection;
    struct scale scale = scale_for(selection->unit, selection->total);
    const struct frame *frame = &function->frame;
    const char *place = *frame->file ? frame->file : frame->object;
    terminal_line(terminal, STYLE_BOLD, "%s%s%s", frame->name, *place ? " in " : "", place);
    AUTO_VEC buffer causes = { 0 };
    causes_describe(&function->causes, &causes);
    ratios_describe(&listing->function_ratios, (size_t)(function - listing->functions.items) + 1,
                    &causes);
    terminal_line(
        terminal, STYLE_PLAIN, "flat %s (%.1f%%), cum %s (%.1f%%)%s%s",
        scale_format(&scale, function->flat).text, value_percent(function->flat, scale.total),
        scale_format(&scale, function->cum).text, value_percent(function->cum, scale.total),
        causes.len ? ": " : "", buffer_text(&causes));
    AUTO_TABLE struct table table = { 0 };
    table_add_amount_columns(&table, "flat");
    table_add_amount_columns(&table, "cum");
    table_add_ratio_columns(&table, &listing->line_ratios);
    if (annotation->has_causes)
        table_add_cause_column(&table);
    table_add_column(&table, annotation->position, COLUMN_NUMBER);
    table_add_column(&table, "", COLUMN_TEXT);
    annotation->add_rows(&table, listing, &scale, function);
    table_print(&table, terminal);
    print_loops(terminal, selection, function, annotation == &instruction_annotation);
    annotation->print_missing(terminal, function);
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
    wanted.with_loops = request->format != OUTPUT_CSV;
    wanted.with_ratios = !wanted.with_instructions && !request->is_difference;
    AUTO_LISTING struct listing *listing =
        listing_create(request->profile, request->query, &wanted, error);
    if (!listing || !check_listing(listing, &wanted, error))
        return false;
    const struct annotation *annotation =
        wanted.with_instructions ? &instruction_annotation : &source_annotation;
    if (request->format != OUTPUT_TEXT) {
        write_listing(request, listing, annotation);
        return true;
    }
    print_heading(&request->terminal, listing->selection);
    vec_for_each (function, &listing->functions) {
        if (function > listing->functions.items)
            fputc('\n', request->terminal.out);
        print_function(&request->terminal, listing, function, annotation);
    }
    view_print_remainder(request, listing->functions.len, listing->matched, "functions");
    print_ratio_legend(&request->terminal, &listing->line_ratios, "cum");
    print_notes(&request->terminal, listing->selection);
    return true;
}
