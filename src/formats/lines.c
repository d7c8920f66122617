#include "formats/lines.h"

#include "base/text.h"

#include <math.h>

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

static void add_as_utf8(buffer *out, uint32_t code)
{
    static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_byte(out, (uint8_t)(leads[tail] | code >> 6 * tail));
    while (tail--)
        buffer_add_byte(out, (uint8_t)(0x80 | (code >> 6 * tail & 0x3f)));
}

// By hand, since Windows has no iconv. `high` is the place of a unit's high byte.
static bool produce_utf8(struct stream *stream, size_t room, size_t high)
{
    struct bytes source = stream_peek(stream->below, 4);
    size_t size = MIN(source.size, room / 2), at = 0; // two bytes give at most three
    for (const uint8_t *bytes = source.data; at + 2 <= size; at += 2) {
        uint32_t code = (uint32_t)bytes[at + high] << 8 | bytes[at + !high];
        if (code >> 10 == 0x36) { // the first of two surrogates
            if (at + 4 > size)
                break;
            uint32_t second = (uint32_t)bytes[at + 2 + high] << 8 | bytes[at + 2 + !high];
            if (second >> 10 == 0x37) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (second & 0x3ff));
                at += 2;
            }
        }
        add_as_utf8(&stream->held, code >> 11 == 0x1b ? 0xfffd : code); // a lone surrogate
    }
    stream_skip(stream->below, at);
    return at > 0; // else the end, or a last character that was cut off
}

static bool produce_from_little_endian(struct stream *stream, size_t room)
{
    return produce_utf8(stream, room, 1);
}

static bool produce_from_big_endian(struct stream *stream, size_t room)
{
    return produce_utf8(stream, room, 0);
}

bool is_utf16(struct bytes start)
{
    return bytes_start_with(start, "\xff\xfe") || bytes_start_with(start, "\xfe\xff");
}

struct stream utf16_stream(struct stream *source)
{
    bool is_big_endian = bytes_start_with(stream_peek(source, 2), "\xfe");
    return (struct stream){ .failure = source->failure,
                            .produce = is_big_endian ? produce_from_big_endian
                                                     : produce_from_little_endian,
                            .below = source };
}

void skip_byte_order_mark(struct bytes *text)
{
    size_t length = strlen(UTF8_BYTE_ORDER_MARK);
    if (bytes_start_with(*text, UTF8_BYTE_ORDER_MARK))
        *text = (struct bytes){ text->data + length, text->size - length };
}

void lines_deinit(struct lines *lines)
{
    vec_free(&lines->current);
}

// Where the first LF or CR from `at` on is, or the size. It looks through a window, since a file
// may have none of one kind.
static size_t find_ending(struct bytes text, size_t at)
{
    enum {
        WINDOW = 512
    };
    for (; at < text.size; at += WINDOW) {
        const uint8_t *start = text.data + at;
        size_t size = MIN(text.size - at, WINDOW);
        const uint8_t *feed = memchr(start, '\n', size);
        const uint8_t *carriage = memchr(start, '\r', feed ? (size_t)(feed - start) : size);
        if (feed || carriage)
            return (size_t)((carriage ? carriage : feed) - text.data);
    }
    return text.size;
}

// Brings the next line into view, and returns its length.
static size_t peek_line(struct stream *stream, size_t number)
{
    size_t length = find_ending(stream->view, 0);
    // The byte after the ending must be there too, to tell CR from CRLF.
    while (!stream->ended && length + 1 >= stream->view.size && length <= LINE_MAX_SIZE)
        length = find_ending(stream_peek(stream, stream->view.size + 1), length);
    if (length > LINE_MAX_SIZE)
        error_format(stream->failure,
                     "line %zu is longer than the limit of %d MiB; check that this is a profile",
                     number, LINE_MAX_SIZE >> 20);
    return length;
}

struct bytes lines_peek(struct stream *stream)
{
    peek_line(stream, 1);
    struct bytes text = stream_failed(stream) ? (struct bytes){ 0 } : stream->view;
    while (!stream->ended && text.size && text.data[text.size - 1] != '\n' &&
           text.data[text.size - 1] != '\r')
        text.size--;
    return text;
}

// Takes a line that ends in LF, CRLF or CR.
static bool take_line(struct lines *lines, struct bytes *line)
{
    struct stream *stream = lines->stream;
    struct bytes *rest = stream ? &stream->view : &lines->rest;
    size_t length = stream ? peek_line(stream, lines->number + 1) : find_ending(*rest, 0);
    if (!rest->size || (stream && stream_failed(stream)))
        return false;
    lines->number++;
    size_t taken = length;
    taken += taken < rest->size && rest->data[taken] == '\r';
    taken += taken < rest->size && rest->data[taken] == '\n';
    *line = (struct bytes){ rest->data, length };
    *rest = (struct bytes){ rest->data + taken, rest->size - taken };
    return true;
}

char *lines_next(struct lines *lines)
{
    lines->follows_blank = false;
    for (struct bytes line; take_line(lines, &line); lines->follows_blank = true) {
        skip_byte_order_mark(&line); // where files were joined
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

bool add_within_range(int64_t *total, int64_t value)
{
    return value != INT64_MIN && !__builtin_add_overflow(*total, value < 0 ? -value : value, total);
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

static const struct finding_kind COUNTS_ROUNDED = {
    "counts-rounded", SEVERITY_WARNING,
    "{subject}: fractional counts were rounded. Write them in a smaller unit to keep their "
    "precision."
};

void report_rounding(struct profile *profile, const char *name)
{
    profile_add_finding(profile, (struct finding){ &COUNTS_ROUNDED, .subject = name });
}
