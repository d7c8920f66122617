// Samples do not count calls, so every call is written as if it had happened once.
#include "base/text.h"
#include "export/export.h"
#include "export/text.h"
#include "query/rows.h"

#include <inttypes.h>

// The format numbers each kind of name by itself, and spells a name only at its first use.
struct callgrind {
    const struct selection *selection;
    struct strtab objects, files, functions;
    buffer *out;
};

static void add_name(buffer *out, const char *key, struct strtab *known, const char *name)
{
    size_t before = known->texts.len;
    name = *name ? name : "???";
    buffer_printf(out, "%s=(%" PRIu32 ")", key, strtab_add(known, name));
    if (known->texts.len > before) {
        buffer_add_byte(out, ' ');
        text_add_printable(out, name);
    }
    buffer_add_byte(out, '\n');
}

static void add_function(struct callgrind *file, const struct frame *frame, bool is_callee)
{
    add_name(file->out, is_callee ? "cob" : "ob", &file->objects, frame->object);
    add_name(file->out, is_callee ? "cfl" : "fl", &file->files, frame->file);
    add_name(file->out, is_callee ? "cfn" : "fn", &file->functions, frame->name);
}

static void add_call(struct callgrind *file, const struct call *call)
{
    const struct frame *frames = file->selection->frames.items;
    const struct frame *caller = &frames[call->caller], *callee = &frames[call->callee];
    // Readers add up a function's calls, so a call to itself would count its cost again.
    if (text_equal(caller->name, callee->name) && text_equal(caller->file, callee->file))
        return;
    add_function(file, callee, true);
    buffer_printf(file->out, "calls=1 %" PRIu32 "\n%" PRIu32 " %" PRId64 "\n", callee->line,
                  caller->line, call->value);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct row *)a)->frame, ((const struct row *)b)->frame);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return a->caller != b->caller ? COMPARE(a->caller, b->caller) : COMPARE(a->callee, b->callee);
}

static void add_header(const struct selection *selection, buffer *out)
{
    buffer_add_text(out, "# callgrind format\nversion: 1\ncreator: auger " AUGER_VERSION "\ncmd: ");
    export_add_title(out, selection, SYNTAX_FOLDED);
    buffer_add_text(out, "\npositions: line\nevents: ");
    AUTO_FREE char *event = xasprintf("%s_%s", selection->metric_name, selection->unit);
    for (const char *at = event; *at; at++) {
        bool is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        buffer_add_byte(out, is_letter || (*at >= '0' && *at <= '9') ? (uint8_t)*at : '_');
    }
    buffer_printf(out, "\nsummary: %" PRId64 "\n", selection->selected);
}

void export_callgrind(const struct selection *selection,
                      const struct query *query __attribute__((unused)), buffer *out)
{
    AUTO_FREE bool *every_frame = xmalloc(selection->frames.len);
    memset(every_frame, true, selection->frames.len);
    AUTO_VEC row_vec rows = rows_compute(selection, false);
    AUTO_VEC call_vec calls = calls_between(selection, every_frame);
    vec_sort(&rows, compare_rows);
    vec_sort(&calls, compare_calls);

    struct callgrind file = { selection, .out = out };
    strtab_init(&file.objects);
    strtab_init(&file.files);
    strtab_init(&file.functions);
    add_header(selection, out);
    size_t next_call = 0;
    vec_for_each (row, &rows) {
        const struct frame *frame = &selection->frames.items[row->frame];
        buffer_add_byte(out, '\n');
        add_function(&file, frame, false);
        buffer_printf(out, "%" PRIu32 " %" PRId64 "\n", frame->line, row->flat);
        for (; next_call < calls.len && calls.items[next_call].caller <= row->frame; next_call++)
            add_call(&file, &calls.items[next_call]);
    }
    strtab_deinit(&file.objects);
    strtab_deinit(&file.files);
    strtab_deinit(&file.functions);
}
