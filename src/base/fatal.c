#include "base/fatal.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

static int exit_code = 1;

void fatal(const char *format, ...)
{
    char message[4352];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    // In place, since memory may have run out.
    for (char *at = message; *at;) {
        uint32_t code;
        size_t length = text_decode_utf8(at, &code);
        if (!length || iscntrl((unsigned char)*at))
            *at = '?';
        at += MAX(length, 1);
    }
    fprintf(stderr, "auger: %s\n", message);
    _Exit(exit_code);
}

void fatal_set_exit_code(int code)
{
    exit_code = code;
}

int fatal_exit_code(void)
{
    return exit_code;
}
