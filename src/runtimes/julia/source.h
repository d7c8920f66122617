// Finds where a definition or a closure begins in Julia source text, by its indentation.
//
// Julia's debug information does not say where an inlined method starts, nor whose text a macro
// expanded. The layout of the source does.
#pragma once

#include "profile/raw_function.h"

struct julia_definition {
    uint32_t line; // 0 when none was found
    struct bytes name;
    bool is_macro;
};

// The innermost named function or macro around `line`. With a `name`, one that has it or whose
// name is computed.
struct julia_definition julia_find_definition(struct source_text source, uint32_t line,
                                              const char *name);
// If `line` is in a `quote` of the function `owner`, and a macro of this source calls that to make
// its code, the macro. Otherwise `owner`.
struct julia_definition julia_find_quoting_macro(struct source_text source, uint32_t line,
                                                 struct julia_definition owner);
// If the top-level statement that begins at `first` calls a macro and does not hold `line`, the
// line of that call, or `first` among several. Otherwise 0.
uint32_t julia_find_stray_macro_call(struct source_text source, uint32_t first, uint32_t line);
// The first line of the innermost anonymous function around `line`, or 0.
uint32_t julia_find_closure(struct source_text source, uint32_t line);
