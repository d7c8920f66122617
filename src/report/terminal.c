#include "report/terminal.h"

#include "base/text.h"
#include "os/console.h"

#include <stdarg.h>

enum {
    NARROWEST = 40
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct terminal terminal_open(FILE *out)
{
    int fd = fileno(out);
    bool is_terminal = fd >= 0 && console_is_terminal(fd);
    const char *kind = variable("TERM"), *columns = variable("COLUMNS");
    int64_t width = 0;
    if (!columns || !text_parse_i64(columns, &width))
        width = is_terminal ? (int64_t)console_columns(fd) : 0;
    return (struct terminal){
        .out = out,
        .width = width > 0 ? (size_t)MAX(width, NARROWEST) : 0,
        .colour = is_terminal && !variable("NO_COLOR") && !(kind && text_equal(kind, "dumb")),
        .unicode = console_is_utf8(),
    };
}

void terminal_put(const struct terminal *terminal, enum style style, const char *text)
{
    static const char *const codes[] = {
        [STYLE_DIM] = "2",  [STYLE_BOLD] = "1",  [STYLE_WARM] = "33",
        [STYLE_HOT] = "31", [STYLE_GOOD] = "34", [STYLE_MANAGED] = "36",
    };
    if (terminal->colour && style != STYLE_PLAIN && *text)
        fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, terminal->out);
}

// Steps over one character and returns its width.
static size_t take_character(const char **text)
{
    uint32_t code;
    size_t length = text_decode_utf8(*text, &code);
    *text += MAX(length, 1);
    return length < 2 ? 1 : console_character_width(code);
}

size_t display_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += take_character(&text);
    return width;
}

// The end of the longest beginning of `text` that fits.
static const char *fitting_end(const char *text, size_t width)
{
    for (const char *next = text; *text; text = next) {
        size_t taken = take_character(&next);
        if (taken > width)
            break;
        width -= taken;
    }
    return text;
}

void terminal_add_fitted(const struct terminal *terminal, buffer *out, const char *text,
                         size_t width, bool keep_end)
{
    size_t whole = display_width(text);
    const char *ellipsis = terminal->unicode ? "…" : "...";
    if (whole <= width || width < display_width(ellipsis)) {
        buffer_add(out, text, (size_t)(fitting_end(text, width) - text));
        return;
    }
    width -= display_width(ellipsis);
    size_t tail_width = keep_end ? width / 2 : 0;
    buffer_add(out, text, (size_t)(fitting_end(text, width - tail_width) - text));
    buffer_add_text(out, ellipsis);
    while (whole > tail_width)
        whole -= take_character(&text);
    buffer_add_text(out, keep_end ? text : "");
}

void terminal_line(const struct terminal *terminal, enum style style, const char *format, ...)
{
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    terminal_paragraph(terminal, style, 0, 2, message);
}

void terminal_paragraph(const struct terminal *terminal, enum style style, size_t first_indent,
                        size_t later_indent, const char *message)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, message);
    const char *text = buffer_text(&printable);
    for (size_t indent = first_indent; *text; indent = later_indent) {
        const char *end = fitting_end(text, terminal->width ? terminal->width - indent : SIZE_MAX);
        const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : NULL;
        end = space && space > text ? space : end;
        AUTO_FREE char *line = xasprintf("%*s%.*s", (int)indent, "", (int)(end - text), text);
        terminal_put(terminal, style, line);
        fputc('\n', terminal->out);
        text = end + (*end == ' ');
    }
}
