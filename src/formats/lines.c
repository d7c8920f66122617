#include "formats/lines.h"

#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <math.h>

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"
#define UTF8_REPLACEMENT "\xef\xbf\xbd"

static bool convert_utf16(struct bytes data, const char *encoding, buffer *out, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set(error, "it is in %s, which this system cannot convert; save it as UTF-8",
                         encoding);
    // A unit of two bytes gives at most three.
    vec_reserve(out, data.size / 2 * 3);
    char *from = (char *)data.data, *to = (char *)out->items;
    size_t left = data.size, room = data.size / 2 * 3;
    // Any other failure is a last character that was cut off.
    while (iconv(converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ) {
        memcpy(to, UTF8_REPLACEMENT, sizeof UTF8_REPLACEMENT - 1); // for a lone surrogate
        to += 3, room -= 3;
        from += 2, left -= 2;
    }
    iconv_close(converter);
    out->len = (size_t)(to - (char *)out->items);
    return true;
}

static void skip_byte_order_mark(struct bytes *text)
{
    size_t length = strlen(UTF8_BYTE_ORDER_MARK);
    if (bytes_start_with(*text, UTF8_BYTE_ORDER_MARK))
        *text = (struct bytes){ text->data + length, text->size - length };
}

bool text_as_utf8(struct bytes *text, buffer *storage, struct error *error)
{
    const char *encoding = bytes_start_with(*text, "\xff\xfe")   ? "UTF-16LE"
                           : bytes_start_with(*text, "\xfe\xff") ? "UTF-16BE"
                                                                 : NULL;
    if (encoding && !convert_utf16(*text, encoding, storage, error))
        return false;
    if (encoding)
        *text = buffer_bytes(storage);
    skip_byte_order_mark(text);
    return true;
}

void lines_deinit(struct lines *lines)
{
    vec_free(&lines->current);
}

// Takes a line that ends in LF, CRLF or CR.
static struct bytes take_line(struct lines *lines)
{
    const uint8_t *start = lines->rest.data;
    size_t size = lines->rest.size, length = 0;
    while (length < size && start[length] != '\n' && start[length] != '\r')
        length++;
    size_t taken = length;
    taken += taken < size && start[taken] == '\r';
    taken += taken < size && start[taken] == '\n';
    lines->rest = (struct bytes){ start + taken, size - taken };
    lines->number++;
    return (struct bytes){ start, length };
}

char *lines_next(struct lines *lines)
{
    while (lines->rest.size) {
        struct bytes line = take_line(lines);
        skip_byte_order_mark(&line); // where files were joined
        lines->indented_by_tab = line.size && line.data[0] == '\t';
        while (line.size && is_blank((char)line.data[line.size - 1]))
            line.size--;
        if (!line.size)
            continue;
        lines->current.len = 0;
        buffer_add(&lines->current, line.data, line.size);
        return (char *)skip_blanks(buffer_text(&lines->current));
    }
    return NULL;
}

void lines_skip(struct lines *lines)
{
    if (!lines->skipped++)
        lines->first_skipped = lines->number;
}

static const struct finding_kind LINES_SKIPPED = {
    "lines-skipped", SEVERITY_WARNING,
    "{subject}: skipped {0} {0|line|lines}, from line {1} on; expected {detail}."
};

void lines_report_skipped(const struct lines *lines, const char *name, const char *expected,
                          struct profile *profile)
{
    if (lines->skipped)
        profile_add_finding(profile, (struct finding){ &LINES_SKIPPED,
                                                       name,
                                                       expected,
                                                       { (int64_t)lines->skipped,
                                                         (int64_t)lines->first_skipped } });
}

bool lines_check_depth(const struct lines *lines, size_t depth, struct error *error)
{
    return depth <= PROFILE_MAX_DEPTH ||
           error_set(error, "line %zu: a stack is deeper than the limit of %d frames",
                     lines->number, PROFILE_MAX_DEPTH);
}

bool scan_literal(const char **at, const char *literal)
{
    const char *start = skip_blanks(*at);
    size_t length = strlen(literal);
    if (strncmp(start, literal, length) != 0)
        return false;
    *at = start + length;
    return true;
}

bool scan_decimal(const char **at, uint64_t *value)
{
    const char *start = skip_blanks(*at), *end = start;
    uint64_t sum = 0;
    for (; *end >= '0' && *end <= '9'; end++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *end - '0', &sum))
            return false;
    if (end == start)
        return false;
    *at = end;
    *value = sum;
    return true;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

bool scan_hex(const char **at, uint64_t *value)
{
    const char *start = skip_blanks(*at);
    start += start[0] == '0' && (start[1] | 0x20) == 'x' ? 2 : 0;
    const char *end = start;
    uint64_t sum = 0;
    for (int digit; (digit = hex_digit(*end)) >= 0; end++)
        sum = sum << 4 | (unsigned)digit;
    if (end == start || end - start > 16)
        return false;
    *at = end;
    *value = sum;
    return true;
}

int64_t round_with_carry(double value, double *carry)
{
    if (value == 0)
        return 0;
    if (!(fabs(value) < 0x1p62))
        return value < 0 ? -(INT64_C(1) << 62) : INT64_C(1) << 62;
    double rounded = floor(value + *carry + 0.5);
    *carry += value - rounded;
    return (int64_t)rounded;
}
