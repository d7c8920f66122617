#include "report/table.h"

#include "base/text.h"

#include <stdarg.h>

enum {
    GAP = 2,
    NARROWEST_COLUMN = 8,
    READABLE_COLUMN = 18,
    // Without a width to fit, a longer cell pushes its neighbours instead of widening every row.
    WIDEST_PADDING = 64
};

struct table_column {
    enum column_kind kind;
};

struct table_cell {
    const char *text;
    uint32_t width;
    enum style style;
};

void table_deinit(struct table *table)
{
    vec_free(&table->columns);
    vec_free(&table->cells);
    arena_deinit(&table->arena);
}

void table_add_column(struct table *table, const char *title, enum column_kind kind)
{
    vec_push(&table->columns, (struct table_column){ kind });
    table_add(table, STYLE_DIM, "%s", title);
}

void table_add(struct table *table, enum style style, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text ? text : "");
    const char *shown = arena_text(&table->arena, buffer_text(&printable), printable.len);
    vec_push(&table->cells, (struct table_cell){ shown, (uint32_t)display_width(shown), style });
}

void table_skip(struct table *table, size_t cells)
{
    while (cells--)
        vec_push(&table->cells, (struct table_cell){ .text = "" });
}

static size_t total_width(const size_t *widths, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += widths[i] ? widths[i] + (total ? GAP : 0) : 0;
    return total;
}

static void leave_out(const struct table *table, size_t room, size_t *widths, enum column_kind kind)
{
    size_t count = table->columns.len;
    for (size_t i = count; i-- && total_width(widths, count) > room;)
        if (table->columns.items[i].kind == kind)
            widths[i] = 0;
}

// The width of a list's items that fit in `room`, or of its first if none does.
static size_t list_width(const char *list, size_t room)
{
    size_t width = strcspn(list, ",");
    while (list[width] && width + 1 + strcspn(list + width + 1, ",") <= room)
        width += 1 + strcspn(list + width + 1, ",");
    return width;
}

static void shorten_lists(const struct table *table, size_t room, size_t *widths)
{
    size_t count = table->columns.len;
    for (size_t i = 0; i < count; i++) {
        size_t total = total_width(widths, count), width = 0;
        if (table->columns.items[i].kind != COLUMN_LIST || !widths[i] || total <= room)
            continue;
        size_t allowed = widths[i] - MIN(widths[i], total - room);
        for (size_t cell = i; cell < table->cells.len; cell += count)
            width = MAX(width, list_width(table->cells.items[cell].text, allowed));
        widths[i] = width;
    }
}

static bool can_shrink(enum column_kind kind)
{
    return kind != COLUMN_NUMBER && kind != COLUMN_LIST;
}

static void shrink(const struct table *table, size_t room, size_t *widths, size_t least)
{
    size_t count = table->columns.len;
    while (total_width(widths, count) > room) {
        size_t *widest = NULL;
        for (size_t i = 0; i < count; i++)
            if (can_shrink(table->columns.items[i].kind) && (!widest || widths[i] >= *widest))
                widest = &widths[i];
        if (!widest || *widest <= least)
            break;
        --*widest;
    }
}

// Leaves out the columns of that kind if the names would otherwise grow unreadable.
static void keep_names_readable(const struct table *table, size_t room, size_t *widths,
                                enum column_kind kind)
{
    size_t count = table->columns.len;
    AUTO_FREE size_t *readable = xmemdup(widths, count * sizeof *widths);
    shrink(table, room, readable, READABLE_COLUMN);
    if (total_width(readable, count) > room)
        leave_out(table, room, widths, kind);
}

static void fit_widths(const struct table *table, size_t room, size_t *widths)
{
    size_t count = table->columns.len;
    for (size_t i = 0; i < count; i++)
        widths[i] = MIN(widths[i], room);
    leave_out(table, room, widths, COLUMN_EXTRA);
    shorten_lists(table, room, widths);
    keep_names_readable(table, room, widths, COLUMN_LIST);
    keep_names_readable(table, room, widths, COLUMN_DETAIL);
    shrink(table, room, widths, NARROWEST_COLUMN);
}

static void print_row(const struct table *table, const struct table_cell *cells,
                      const size_t *widths, const struct terminal *terminal)
{
    AUTO_VEC buffer text = { 0 };
    size_t owed = 0; // spaces, written only when something follows them
    for (size_t i = 0; i < table->columns.len; i++) {
        enum column_kind kind = table->columns.items[i].kind;
        if (!widths[i])
            continue;
        text.len = 0;
        if (kind == COLUMN_LIST)
            buffer_add(&text, cells[i].text, list_width(cells[i].text, widths[i]));
        else
            terminal_add_fitted(terminal, &text, cells[i].text,
                                terminal->width ? widths[i] : SIZE_MAX, kind != COLUMN_TEXT);
        size_t width = display_width(buffer_text(&text));
        size_t padding = widths[i] - MIN(width, widths[i]);
        owed += kind == COLUMN_NUMBER ? padding : 0;
        if (text.len) {
            fprintf(terminal->out, "%*s", (int)owed, "");
            terminal_put(terminal, cells[i].style, buffer_text(&text));
            owed = 0;
        }
        owed += (kind == COLUMN_NUMBER ? 0 : padding) + GAP;
    }
    fputc('\n', terminal->out);
}

void table_print(const struct table *table, const struct terminal *terminal)
{
    size_t count = table->columns.len;
    AUTO_FREE size_t *widths = xcalloc(count, sizeof *widths);
    bool has_heading = false;
    for (size_t i = count; i < table->cells.len; i++) {
        size_t width = table->cells.items[i].width;
        width = terminal->width ? width : MIN(width, WIDEST_PADDING);
        widths[i % count] = MAX(widths[i % count], width);
    }
    // A column with only a title is left out.
    for (size_t i = 0; i < count; i++) {
        widths[i] = widths[i] ? MAX(widths[i], table->cells.items[i].width) : 0;
        has_heading = has_heading || (widths[i] && table->cells.items[i].width);
    }
    if (terminal->width)
        fit_widths(table, terminal->width, widths);
    for (size_t i = has_heading ? 0 : count; i + count <= table->cells.len; i += count)
        print_row(table, table->cells.items + i, widths, terminal);
}
