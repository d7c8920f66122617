// Ends the process when it lacks what it cannot work without, such as memory or a thread.
#pragma once

#include "base/memory.h"

// Prints "auger: MESSAGE" and exits at once, from any thread. It allocates nothing.
_Noreturn void fatal(const char *format, ...) PRINTF_LIKE(1, 2);

// The exit code for Auger's own failures, which is 1 until a command sets another. A command sets
// it before it starts any thread.
void fatal_set_exit_code(int code);
int fatal_exit_code(void);
