// The terminal that the user reads.
#pragma once

#include "base/memory.h"

// Whether this process's session has one, wherever its output goes.
bool console_exists(void);
// Whether `fd` is a terminal, which then obeys ANSI escape sequences.
bool console_is_terminal(int fd);
// 0 when unknown, or when `fd` is no terminal.
size_t console_columns(int fd);
// False for a background job, which must not write over what the user is doing.
bool console_is_in_foreground(int fd);

// Whether the user's locale encodes text as UTF-8.
bool console_is_utf8(void);
// The columns that a character takes, whatever the locale. 1 when unknown.
size_t console_character_width(uint32_t code_point);
