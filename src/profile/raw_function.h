// A function as a binary describes it, on its way into a profile. Symbol readers make these, and
// a language runtime may correct them; neither needs to know the other.
#pragma once

#include "base/arena.h"

struct raw_function {
    const char *name; // demangled
    const char *file; // "" when unknown
    uint32_t start_line;
    uint32_t origin;

    const char *module; // the path of the binary, or "[jit]"
    const char *symbol; // of the machine code that holds it, as the linker knew it; may be ""
    bool is_inlined;
    bool is_julia; // its debug information says so
};

// Changes the first four fields. New strings go in `scratch`.
typedef void refine_function(struct raw_function *function, struct arena *scratch);
