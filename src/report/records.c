#include "report/records.h"

#include "base/text.h"

#include <inttypes.h>

json_t *records_heading(const struct selection *selection)
{
    json_t *notes = json_array();
    vec_for_each (note, &selection->notes)
        json_array_append_new(notes, json_text(*note));
    return json_pack("{so so sI sI sI so}", "metric", json_text(selection->metric_name), "unit",
                     json_text(selection->unit), "total", (json_int_t)selection->total, "selected",
                     (json_int_t)selection->selected, "hidden_idle",
                     (json_int_t)selection->hidden_idle, "notes", notes);
}

struct records records_begin(FILE *out, enum output_format format, const char *columns,
                             json_t *heading)
{
    if (format == OUTPUT_CSV) {
        fprintf(out, "%s\n", columns);
    } else {
        fputc('{', out);
        json_dumpf(heading, out, JSON_EMBED | JSON_REAL_PRECISION(9));
        fputs(",\n\"rows\": [", out);
    }
    json_decref(heading);
    return (struct records){ out, format, columns, columns, 0 };
}

// Writes a field that is already in the format's syntax.
static void put_field(struct records *records, const char *text)
{
    const char *column = records->next_column;
    int length = (int)strcspn(column, ",");
    bool first = column == records->columns, last = !column[length];
    if (records->format == OUTPUT_CSV) {
        fputs(text, records->out);
        fputc(last ? '\n' : ',', records->out);
    } else {
        const char *opening = records->row_count ? ",\n{" : "\n{";
        fprintf(records->out, "%s\"%.*s\": %s%s", first ? opening : ", ", length, column, text,
                last ? "}" : "");
    }
    records->row_count += last;
    records->next_column = last ? records->columns : column + length + 1;
}

// Operators such as Julia's `+` and `==` have no operand, so a spreadsheet cannot run them.
static bool looks_like_formula(const char *text)
{
    text += strspn(text, " ");
    return *text && strchr("=+-@", *text) && text[strspn(text, "=+-")];
}

static void add_csv_field(buffer *out, const char *text)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    text = buffer_text(&printable);
    const char *quote = strpbrk(text, ",;\"") ? "\"" : "";
    buffer_add_text(out, quote);
    int64_t number;
    if (looks_like_formula(text) && !text_parse_i64(text, &number))
        buffer_add_byte(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            buffer_add_byte(out, '"');
        buffer_add_byte(out, (uint8_t)*text);
    }
    buffer_add_text(out, quote);
}

void records_text(struct records *records, const char *text)
{
    AUTO_VEC buffer field = { 0 };
    if (records->format == OUTPUT_CSV)
        add_csv_field(&field, text);
    else
        json_add_text(&field, text);
    put_field(records, buffer_text(&field));
}

void records_integer(struct records *records, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    put_field(records, text);
}

void records_real(struct records *records, double value)
{
    char text[40];
    snprintf(text, sizeof text, "%.4g", value);
    put_field(records, text);
}

void records_percent(struct records *records, int64_t value, int64_t total)
{
    char text[40];
    snprintf(text, sizeof text, "%.2f", value_percent(value, total));
    put_field(records, text);
}

void records_flag(struct records *records, bool value)
{
    put_field(records, value ? "true" : "false");
}

void records_absent(struct records *records)
{
    put_field(records, records->format == OUTPUT_CSV ? "" : "null");
}

void records_address(struct records *records, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    records_text(records, text);
}

void records_place(struct records *records, const char *file, uint32_t line)
{
    records_text(records, file);
    records_integer(records, line);
}

void records_costs(struct records *records, const struct selection *selection,
                   const struct frame *frame, int64_t flat, int64_t cum)
{
    records_text(records, frame->name);
    records_integer(records, flat);
    records_integer(records, cum);
    records_percent(records, flat, selection->total);
    records_percent(records, cum, selection->total);
    records_place(records, frame->file, frame->line);
}

void records_causes(struct records *records, const struct causes *causes)
{
    for (size_t i = 0; i < CAUSE_COUNT; i++) {
        if (causes)
            records_integer(records, causes->of[i]);
        else
            records_absent(records);
    }
}

void records_end(struct records *records)
{
    if (records->format == OUTPUT_JSON)
        fputs("\n]}\n", records->out);
}
