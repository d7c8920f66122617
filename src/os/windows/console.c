#include "os/console.h"

#include "os/windows/win32.h"

#include <stdio.h>
#include <unistd.h>

// As they were found. A code page of 0 means that nothing is changed.
static UINT found_code_page;
static DWORD found_modes[STDERR_FILENO + 1];

void console_prepare(void)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        HANDLE console = handle_of_descriptor(fd);
        DWORD mode;
        if (!GetConsoleMode(console, &mode))
            continue;
        if (!found_code_page) {
            found_code_page = GetConsoleOutputCP();
            SetConsoleOutputCP(CP_UTF8);
        }
        DWORD wanted = mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
        if (wanted != mode && SetConsoleMode(console, wanted))
            found_modes[fd] = mode;
    }
}

void console_restore(void)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (found_modes[fd])
            SetConsoleMode(handle_of_descriptor(fd), found_modes[fd]);
        found_modes[fd] = 0;
    }
    if (found_code_page)
        SetConsoleOutputCP(found_code_page);
    found_code_page = 0;
}

bool console_exists(void)
{
    return GetConsoleCP() != 0;
}

// `isatty` would take NUL for a terminal.
bool console_is_terminal(int fd)
{
    DWORD mode;
    return GetConsoleMode(handle_of_descriptor(fd), &mode);
}

size_t console_columns(int fd)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(handle_of_descriptor(fd), &screen))
        return 0;
    return (size_t)screen.srWindow.Right - (size_t)screen.srWindow.Left + 1;
}

bool console_is_in_foreground(int fd)
{
    (void)fd;
    return true;
}

// A shell decodes a pipe by the console's own code page, which console_prepare may have changed.
bool console_is_utf8(void)
{
    return GetConsoleOutputCP() == CP_UTF8;
}

size_t console_character_width(uint32_t code_point)
{
    if (code_point < 0x300)
        return 1;
    // Beyond the first plane, Windows has no table: emoji and ideographs are the wide ones.
    if (code_point > 0xffff)
        return (code_point >= 0x1f300 && code_point <= 0x1faff) || code_point >> 17 == 1 ? 2 : 1;
    WORD type = 0;
    GetStringTypeW(CT_CTYPE3, &(wchar_t){ (wchar_t)code_point }, 1, &type);
    bool is_hangul = code_point >= 0xac00 && code_point <= 0xd7a3;
    if (type & C3_NONSPACING)
        return 0;
    if (type & C3_HALFWIDTH)
        return 1;
    return is_hangul || type & (C3_FULLWIDTH | C3_IDEOGRAPH | C3_HIRAGANA | C3_KATAKANA) ? 2 : 1;
}
