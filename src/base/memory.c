#include "base/memory.h"

#include "base/fatal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local const char *current_input;

void memory_blame(const char *input)
{
    current_input = input;
}

static void *checked(void *block)
{
    if (!block)
        fatal("%s%sout of memory; raise the limit (ulimit -v) or use a smaller input",
              current_input ?: "", current_input ? ": " : "");
    return block;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *block, size_t count, size_t size)
{
    size_t total;
    bool overflows = __builtin_mul_overflow(count, size, &total);
    return checked(overflows ? NULL : realloc(block, total ? total : 1));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    length = strnlen(text, length);
    char *copy = memcpy(xmalloc(length + 1), text, length);
    copy[length] = 0;
    return copy;
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
