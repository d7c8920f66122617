// Bytes or text under construction. `{0}` is an empty buffer; free it with vec_free or AUTO_VEC.
#pragma once

#include "base/vec.h"

typedef VEC(uint8_t) buffer;

static inline void buffer_add(buffer *out, const void *data, size_t size)
{
    vec_append(out, data, size);
}

static inline void buffer_add_byte(buffer *out, uint8_t byte)
{
    vec_push(out, byte);
}

static inline void buffer_add_text(buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text));
}

static inline struct bytes buffer_bytes(const buffer *from)
{
    return (struct bytes){ from->items, from->len };
}

void buffer_printf(buffer *out, const char *format, ...) PRINTF_LIKE(2, 3);
// The content as a C string, valid until the buffer changes.
char *buffer_text(buffer *from);
