// The rows of `disasm`.
#include "base/text.h"
#include "report/annotated.h"

#include <inttypes.h>

static void write_instructions(struct records *records, const struct listing *listing,
                               const struct listed_function *function)
{
    vec_for_each (at, &function->instructions) {
        struct frame frame = { .name = function->frame.name, .file = at->file, .line = at->line };
        records_costs(records, listing->selection, &frame, at->flat, at->cum);
        records_text(records, at->text);
        records_address(records, at->address);
    }
}

static void add_instructions(struct table *table, const struct listing *listing,
                             const struct scale *scale, const struct listed_function *function)
{
    (void)listing;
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
            table_add_code(table, STYLE_MANAGED, text);
        }
        table_add_amount(table, scale, at->flat);
        table_add_amount(table, scale, at->cum);
        table_add(table, STYLE_DIM, "%" PRIx64, at->address);
        table_add(table, at->cum ? STYLE_BOLD : STYLE_PLAIN, "  %s", at->text);
    }
}

static void print_missing(const struct terminal *terminal, const struct listed_function *function)
{
    if (function->no_code)
        terminal_line(terminal, STYLE_WARM, "Machine code is missing: %s", function->no_code);
}

const struct annotation instruction_annotation = { COST_COLUMNS ",text,address",
                                                   "address",
                                                   write_instructions,
                                                   add_instructions,
                                                   print_missing,
                                                   false };
