#include "base/text.h"

#include "base/windows_path.h"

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
    char *root = path + (path[0] == '/');
    if (path_is_of_windows(path)) {
        root = path + (path_has_drive(path) ? strlen("C:/") : strlen("//"));
        path_turn_backslashes(path);
    }
    char *out = root;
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

size_t text_whole_length(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    for (size_t present = 1; present <= MIN(length, 3); present++) {
        uint8_t byte = (uint8_t)text[length - present];
        if ((byte & 0xc0) == 0x80)
            continue;
        size_t needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        return needed > present ? length - present : length;
    }
    return length;
}

// How many bytes at the start of `text` are well-formed.
static size_t well_formed_length(struct bytes text)
{
    size_t at = 0;
    for (size_t length = 1; length && at < text.size; at += length) {
        length = 1;
        if (text.data[at] < 0x80)
            continue;
        char character[5] = ""; // since `text` need not end in a NUL
        memcpy(character, text.data + at, MIN(text.size - at, 4));
        uint32_t code;
        length = text_decode_utf8(character, &code);
    }
    return at;
}

bool text_is_utf8(struct bytes text)
{
    return well_formed_length(text) == text.size;
}

void text_add_as_utf8(buffer *out, struct bytes text)
{
    for (size_t at = 0; at < text.size;) {
        size_t length = well_formed_length((struct bytes){ text.data + at, text.size - at });
        buffer_add(out, text.data + at, length);
        at += length;
        if (at < text.size)
            buffer_printf(out, "\\x%02x", text.data[at++]);
    }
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
