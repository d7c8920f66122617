#include "report/json.h"

#include "base/text.h"

json_t *json_text(const char *text)
{
    AUTO_VEC buffer printable = { 0 };
    text_add_printable(&printable, text);
    return json_string(buffer_text(&printable));
}

static int add_to_buffer(const char *text, size_t size, void *out)
{
    buffer_add(out, text, size);
    return 0;
}

void json_add_compact(buffer *out, json_t *value)
{
    json_dump_callback(value, add_to_buffer, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}
