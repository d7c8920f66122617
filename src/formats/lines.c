#include "formats/lines.h"

#include <math.h>

static void add_utf8(buffer *out, uint32_t code_point)
{
    static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
    unsigned more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_add_byte(out, (uint8_t)(lead[more] | code_point >> 6 * more));
    while (more--)
        buffer_add_byte(out, (uint8_t)(0x80 | (code_point >> 6 * more & 0x3f)));
}

static struct bytes from_utf16(struct bytes data, bool big_endian, buffer *out)
{
    uint32_t high = 0;
    for (size_t at = 0; at + 1 < data.size; at += 2) {
        uint32_t unit = (uint32_t)data.data[at + !big_endian] << 8 | data.data[at + big_endian];
        bool is_high = unit >> 10 == 0x36, is_low = unit >> 10 == 0x37;
        if (is_low && high)
            add_utf8(out, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
        else if (!is_high && unit != 0xfeff)
            add_utf8(out, unit);
        high = is_high ? unit : 0;
    }
    return buffer_bytes(out);
}

struct bytes text_as_utf8(struct bytes data, buffer *storage)
{
    const uint8_t *at = data.data;
    if (data.size < 4)
        return data;
    if (memcmp(at, "\xef\xbb\xbf", 3) == 0)
        return (struct bytes){ at + 3, data.size - 3 };
    if (memcmp(at, "\xff\xfe", 2) == 0 || (at[0] && !at[1] && at[2] && !at[3]))
        return from_utf16(data, false, storage);
    if (memcmp(at, "\xfe\xff", 2) == 0 || (!at[0] && at[1] && !at[2] && at[3]))
        return from_utf16(data, true, storage);
    return data;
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
