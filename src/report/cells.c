#include "report/cells.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static double in_seconds(int64_t value, const char *unit)
{
    const char *family;
    double amount = (double)value * unit_scale(unit, &family);
    return family && text_equal(family, UNIT_NANOSECONDS) ? amount / 1e9 : 0;
}

struct scale scale_for(const char *unit, int64_t total)
{
    return (struct scale){ unit, total, fabs(in_seconds(total, unit)) >= 1 };
}

struct amount_text scale_format(const struct scale *scale, int64_t value)
{
    double seconds = in_seconds(value, scale->unit);
    double total = fabs(in_seconds(scale->total, scale->unit));
    int decimals = total < 100 ? 3 : total < 1000 ? 2 : 1;
    if (!scale->in_seconds || fabs(seconds) * pow(10, decimals) < 0.5)
        return amount_format(value, scale->unit);
    struct amount_text result;
    snprintf(result.text, sizeof result.text, "%.*f s", decimals, seconds);
    return result;
}

enum style heat_style(int64_t value, int64_t total)
{
    double percent = fabs(value_percent(value, total));
    return percent >= 20 ? STYLE_HOT : percent >= 5 ? STYLE_WARM : value ? STYLE_PLAIN : STYLE_DIM;
}

void table_add_amount_columns(struct table *table, const char *title)
{
    AUTO_FREE char *percent_title = xasprintf("%s%s", title, *title ? "%" : "");
    table_add_column(table, title, COLUMN_NUMBER);
    table_add_column(table, percent_title, COLUMN_NUMBER);
}

void table_add_amount(struct table *table, const struct scale *scale, int64_t value)
{
    enum style style = heat_style(value, scale->total);
    double percent = value_percent(value, scale->total);
    table_add(table, style, "%s", value ? scale_format(scale, value).text : ".");
    if (!value)
        table_add(table, style, ".");
    else if (percent > 0 && percent < 0.05)
        table_add(table, style, "<0.1%%");
    else
        table_add(table, style, "%.1f%%", percent);
}

void table_add_bar(struct table *table, const struct terminal *terminal, int64_t value,
                   int64_t total)
{
    enum {
        WIDTH = 12
    };
    static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
    AUTO_VEC buffer bar = { 0 };
    int left = (int)lround(fmin(fabs(value_percent(value, total)), 100) * WIDTH * 8 / 100);
    for (; terminal->colour && terminal->unicode && left > 0; left -= 8)
        buffer_add_text(&bar, eighths[MIN(left, 8)]);
    table_add(table, heat_style(value, total), "%s", buffer_text(&bar));
}

void causes_describe(const struct causes *causes, buffer *out)
{
    enum {
        MOST_NAMED = 3,
        LEAST_PERCENT = 10,
        WHOLE_PERCENT = 95
    };
    double sizes[CAUSE_COUNT], total = 0;
    for (size_t i = 0; i < CAUSE_COUNT; i++)
        total += sizes[i] = causes ? (double)value_magnitude(causes->of[i]) : 0;
    for (size_t named = 0; total > 0 && named < MOST_NAMED; named++) {
        size_t largest = 0;
        for (size_t i = 1; i < CAUSE_COUNT; i++)
            largest = sizes[i] > sizes[largest] ? i : largest;
        double percent = 100 * sizes[largest] / total;
        if (percent < LEAST_PERCENT)
            break;
        buffer_printf(out, "%s%s", named ? ", " : "", cause_names[largest]);
        if (percent < WHOLE_PERCENT)
            buffer_printf(out, " %.0f%%", percent);
        sizes[largest] = 0;
    }
}

void table_add_cause_column(struct table *table)
{
    table_add_column(table, "cause", COLUMN_LIST);
}

void table_add_causes(struct table *table, const struct causes *causes)
{
    AUTO_VEC buffer text = { 0 };
    causes_describe(causes, &text);
    bool only_computes = text_equal(buffer_text(&text), cause_names[CAUSE_COMPUTING]);
    table_add(table, only_computes ? STYLE_DIM : STYLE_PLAIN, "%s", buffer_text(&text));
}

const char *granularity_noun(enum granularity granularity, bool plural)
{
    switch (granularity) {
    case GRANULARITY_FILES:
        return plural ? "files" : "file";
    case GRANULARITY_LINES:
        return plural ? "lines" : "function";
    case GRANULARITY_ADDRESSES:
        return plural ? "addresses" : "function";
    default:
        return plural ? "functions" : "function";
    }
}

void table_add_frame_columns(struct table *table, const struct selection *selection)
{
    table_add_column(table, granularity_noun(selection->granularity, false), COLUMN_NAME);
    table_add_column(table, "source",
                     selection->granularity == GRANULARITY_FUNCTIONS ? COLUMN_DETAIL : COLUMN_NAME);
}

void frame_add_place(const struct selection *selection, uint32_t frame, buffer *out)
{
    const struct frame *placed = &selection->frames.items[frame];
    const char *library = path_basename(placed->object);
    if (selection->granularity == GRANULARITY_FILES || placed->origin == ORIGIN_SYNTHETIC)
        return;
    if (selection->granularity == GRANULARITY_FILE_FUNCTIONS && *placed->file)
        buffer_add_text(out, placed->file);
    else if (*placed->file)
        buffer_add_text(out, path_basename(placed->file));
    else if (!strstr(placed->name, library))
        buffer_add_text(out, library);
    if (*placed->file && placed->line)
        buffer_printf(out, ":%" PRIu32, placed->line);
    if (placed->address)
        buffer_printf(out, "%s0x%" PRIx64, out->len ? " " : "", placed->address);
}

void table_add_frame(struct table *table, const struct selection *selection, uint32_t frame,
                     const char *prefix, bool inlined)
{
    const struct frame *added = &selection->frames.items[frame];
    enum style style = added->is_label                   ? STYLE_BOLD
                       : added->origin == ORIGIN_MANAGED ? STYLE_MANAGED
                                                         : STYLE_PLAIN;
    inlined = inlined && selection->granularity != GRANULARITY_FILES;
    table_add(table, style, "%s%s%s", prefix, added->name, inlined ? " (inline)" : "");
    AUTO_VEC buffer place = { 0 };
    frame_add_place(selection, frame, &place);
    table_add(table, STYLE_DIM, "%s", buffer_text(&place));
}

void print_heading(const struct terminal *terminal, const struct selection *selection)
{
    struct scale scale = scale_for(selection->unit, selection->total);
    struct amount_text total = scale_format(&scale, selection->total);
    if (selection->selected == selection->total)
        terminal_line(terminal, STYLE_BOLD, "%s: %s in total", selection->metric_name, total.text);
    else
        terminal_line(terminal, STYLE_BOLD, "%s: %s (%.1f%%) of %s", selection->metric_name,
                      scale_format(&scale, selection->selected).text,
                      value_percent(selection->selected, selection->total), total.text);
    fputc('\n', terminal->out);
}

void print_notes(const struct terminal *terminal, const struct selection *selection)
{
    if (selection->notes.len && selection->entries.len)
        fputc('\n', terminal->out);
    vec_for_each (note, &selection->notes)
        terminal_line(terminal, STYLE_PLAIN, "%s", *note);
}
