// Replaces functions of glibc for every file of the process, loaded now or later.
#pragma once

#include <stdbool.h>

struct hook {
    const char *name;
    void *replacement;
    void *real;            // points to the function pointer that gets the original
    bool spares_sanitizer; // whose own call of the function is not replaced
};
#define HOOK_WITH(function, spares)                                                  \
    {                                                                                \
        .name = #function, (void *)hook_##function, (void *)&real_##function, spares \
    }
#define HOOK(function) HOOK_WITH(function, false)
// A sanitizer must be the first to run in a new thread.
#define THREAD_HOOK(function) HOOK_WITH(function, true)

// Each list ends with an entry that has no name, and `lists` with NULL.
void hooks_install(const struct hook *const *lists);
