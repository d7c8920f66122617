// Small operations on C strings.
#pragma once

#include "base/buffer.h"

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_start_with(struct bytes data, const char *prefix)
{
    return data.size >= strlen(prefix) && memcmp(data.data, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
// What follows the last slash.
const char *path_basename(const char *path);
// Drops "." and empty components, and each ".." with the name before it. Looks at no file.
void path_normalize(char *path);

// The length of the well-formed UTF-8 character at `text`, or 0 when it is malformed or the end.
size_t text_decode_utf8(const char *text, uint32_t *code_point);
// The length of `text`, or `most` if that is less, without a last character that is cut short.
size_t text_whole_length(const char *text, size_t most);
bool text_is_utf8(struct bytes text);
// Adds `text` with the bytes of malformed UTF-8 written as \xNN.
void text_add_as_utf8(buffer *out, struct bytes text);
// Adds `text` with control characters and malformed UTF-8 written as \xNN, fit for a terminal.
void text_add_printable(buffer *out, const char *text);

// These accept a whole string and nothing less.
bool text_parse_i64(const char *text, int64_t *value);
bool text_parse_double(const char *text, double *value);
