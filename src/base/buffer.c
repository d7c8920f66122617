#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_printf(buffer *out, const char *format, ...)
{
    for (size_t room = 64;;) {
        vec_reserve(out, out->len + room);
        room = out->cap - out->len;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)out->items + out->len, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            out->len += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

char *buffer_text(buffer *from)
{
    vec_reserve(from, from->len + 1);
    from->items[from->len] = '\0';
    return (char *)from->items;
}
