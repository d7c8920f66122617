#include "report/json.h"

#include "base/text.h"

json_t *json_text(const char *text)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    return json_string(buffer_text(&printable));
}

void json_add_text(buffer *out, const char *text)
{
    // Printable text has no control characters, so only these two need escaping.
    static const char special[] = "\"\\";
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    buffer_add_byte(out, '"');
    for (const char *at = buffer_text(&printable); *at;) {
        size_t plain = strcspn(at, special);
        buffer_add(out, at, plain);
        at += plain;
        if (*at) {
            buffer_add_byte(out, '\\');
            buffer_add_byte(out, (uint8_t)*at++);
        }
    }
    buffer_add_byte(out, '"');
}
