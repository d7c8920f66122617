// Text as the readers see it: UTF-8 lines with no ending, whatever editor or system saved it.
#pragma once

#include "formats/stream.h"
#include "profile/profile.h"

enum {
    LINE_MAX_SIZE = 32 << 20
};

// Whether it starts with UTF-16's byte order mark.
bool is_utf16(struct bytes start);
// The UTF-8 of `source`, which must start with such a mark, and outlive the result.
struct stream utf16_stream(struct stream *source);
void skip_byte_order_mark(struct bytes *text);

// Set either `stream` or `rest`. A line that is too long makes the stream fail.
struct lines {
    struct stream *stream;
    struct bytes rest;
    size_t number; // of the line just read, from 1
    bool follows_blank;
    size_t skipped, first_skipped;
    buffer current;
};

#define AUTO_LINES CLEANUP(lines_deinit)
void lines_deinit(struct lines *lines);

// The whole lines that the stream has in view, and at least one. It consumes nothing.
struct bytes lines_peek(struct stream *stream);

// The next line that is not blank, trimmed, or NULL. The caller may change it.
char *lines_next(struct lines *lines);
// That line with its indentation.
static inline char *lines_whole(const struct lines *lines)
{
    return (char *)lines->current.items;
}

// Counts the line just read as not understood.
void lines_skip(struct lines *lines);
void lines_report_skipped(const struct lines *lines, const char *name, const char *expected,
                          struct profile *profile);

// These step over leading blanks. Only on success do they move `*at`, past what they read.
bool scan_literal(const char **at, const char *literal);
bool scan_decimal(const char **at, uint64_t *value);
// With or without "0x".
bool scan_hex(const char **at, uint64_t *value);

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

// Adds the size of `value` to `*total`. False when that leaves 63 bits, so that sums would wrap.
bool add_within_range(int64_t *total, int64_t value);
#define OUT_OF_RANGE "the values add up to more than 2^63 - 1; write them in a larger unit"

// Rounds a series of fractions so that its sums stay right. `*carry` starts at 0.
int64_t round_with_carry(double value, double *carry);
void report_rounding(struct profile *profile, const char *name);

// Fails when a stack of the line just read is deeper than the limit.
bool lines_check_depth(const struct lines *lines, size_t depth, struct error *error);
