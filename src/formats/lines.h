// Text as the readers see it: UTF-8 lines with no ending, whatever editor or system saved it.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

// Steps over a byte order mark. If that says UTF-16, `*text` becomes its conversion in `storage`.
bool text_as_utf8(struct bytes *text, buffer *storage, struct error *error);

struct lines {
    struct bytes rest;
    size_t number; // of the line just read, from 1
    bool indented_by_tab;
    size_t skipped, first_skipped;
    buffer current;
};

#define AUTO_LINES CLEANUP(lines_deinit)
void lines_deinit(struct lines *lines);

// The next line that is not blank, trimmed, or NULL. The caller may change it.
char *lines_next(struct lines *lines);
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

// Rounds a series of fractions so that its sums stay right. `*carry` starts at 0.
int64_t round_with_carry(double value, double *carry);

// Fails when a stack of the line just read is deeper than the limit.
bool lines_check_depth(const struct lines *lines, size_t depth, struct error *error);
