// What the seccomp filters of this process do, which its children inherit.
#pragma once

#include <stdbool.h>

// Whether the system call would end the process, as under systemd's SystemCallFilter. Where there
// is a filter, a child tries it with invalid arguments, so no other thread may be reaping children.
bool seccomp_kills(long number);
