// The C library writes a byte at a time where a stream has no buffer. That would split a console's
// characters, and mix the messages of two processes. So the linker sends these calls here.
#include "os/console.h"
#include "os/windows/win32.h"

#include <stdio.h>

size_t plain_fwrite(const void *data, size_t size, size_t count,
                    FILE *out) __asm__("__real_fwrite");
size_t whole_fwrite(const void *data, size_t size, size_t count,
                    FILE *out) __asm__("__wrap_fwrite");
int whole_fputs(const char *text, FILE *out) __asm__("__wrap_fputs");
int whole_vfprintf(FILE *out, const char *format,
                   va_list arguments) __asm__("__wrap___mingw_vfprintf");

static bool is_console(FILE *out)
{
    static _Atomic int answers[2]; // 0 before the first question, then 1 or -1
    if (out != stdout && out != stderr)
        return false;
    _Atomic int *answer = &answers[out == stderr];
    if (!*answer)
        *answer = console_is_terminal(fileno(out)) ? 1 : -1;
    return *answer > 0;
}

size_t whole_fwrite(const void *data, size_t size, size_t count, FILE *out)
{
    if (!is_console(out))
        return plain_fwrite(data, size, count, out);
    fflush(out);
    AUTO_FREE char *text = xstrndup(data, size * count);
    AUTO_FREE wchar_t *wide = wide_from_utf8(text);
    WriteConsoleW(handle_of_descriptor(fileno(out)), wide, (DWORD)wcslen(wide), &(DWORD){ 0 },
                  NULL);
    return count;
}

int whole_fputs(const char *text, FILE *out)
{
    size_t length = strlen(text);
    return whole_fwrite(text, 1, length, out) == length ? 0 : EOF;
}

int whole_vfprintf(FILE *out, const char *format, va_list arguments)
{
    char small[512];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, arguments);
    AUTO_FREE char *large = length >= (int)sizeof small ? malloc((size_t)length + 1) : NULL;
    if (large)
        vsnprintf(large, (size_t)length + 1, format, again);
    va_end(again);
    return length < 0 || whole_fputs(large ?: small, out) == EOF ? -1 : length;
}
