// A function as a binary describes it, on its way into a profile. Symbol readers make these, and
// a language runtime may correct them; neither needs to know the other.
#pragma once

#include "base/arena.h"

struct source_text {
    const struct bytes *lines; // lines[0] is line 1
    size_t count;
};

struct raw_function {
    const char *name; // demangled
    const char *file; // "" when unknown
    // `name`, and after it what --signatures adds besides the arguments; or NULL.
    const char *signature;
    uint32_t start_line;
    uint32_t origin;
    // Not a call but a macro's expansion. Where it expands to text of the very function that it
    // sits in, the two frames become one.
    bool is_expansion;
    // What it is called depends on `line`, so that an inlined one with no line is no function.
    bool is_told_by_line;
    uint32_t true_line; // in place of a `line` that the compiler got wrong; or 0

    // The rest is only read.
    const char *module;    // the path of the binary, or "[jit]"
    const char *publisher; // the path of the library that announced or loaded it; may be ""
    const char *symbol;    // of the machine code that holds it, as the linker knew it; may be ""
    bool is_inlined;
    const char *declared_name; // in its debug information, which `name` may not be; may be NULL
    uint16_t language;         // DWARF's code, DW_LANG_*; 0 when unknown
    uint32_t line;             // a line inside the function, or 0

    // Empty for a file that cannot be read. May be NULL.
    struct source_text (*read_source)(void *context, const char *file);
    void *context;
    // Whether its binary has that symbol. May be NULL.
    bool (*module_defines)(const struct raw_function *function, const char *symbol);
    const struct module *binary; // for that alone
};

// New strings go in `scratch`.
typedef void refine_function(struct raw_function *function, struct arena *scratch);
