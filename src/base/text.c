#include "base/text.h"

#include <errno.h>
#include <math.h>

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void path_normalize(char *path)
{
    char *root = path + (path[0] == '/'), *out = root;
    size_t removable = 0;
    for (const char *at = root; *at; at += *at == '/') {
        size_t length = strcspn(at, "/");
        bool is_parent = length == 2 && at[0] == '.' && at[1] == '.';
        if (is_parent && removable) {
            while (out > root && *--out != '/')
                continue;
            removable--;
        } else if (length > 1 || (length == 1 && at[0] != '.')) {
            if (out > root)
                *out++ = '/';
            memmove(out, at, length);
            out += length;
            removable += !is_parent;
        }
        at += length;
    }
    *out = 0;
}

size_t text_decode_utf8(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const uint8_t *at = (const uint8_t *)text;
    *code_point = at[0];
    if (at[0] < 0x80)
        return at[0] ? 1 : 0;
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return 0;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *code_point = code;
    return length;
}

static bool is_control(uint32_t code)
{
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

void text_add_printable(buffer *out, const char *text)
{
    while (*text) {
        uint32_t code;
        size_t length = text_decode_utf8(text, &code);
        if (length && !is_control(code)) {
            buffer_add(out, text, length);
            text += length;
        } else {
            buffer_printf(out, "\\x%02x", (uint8_t)*text++);
        }
    }
}

bool text_parse_i64(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

bool text_parse_double(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}
