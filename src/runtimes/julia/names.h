// Names, files and origins for Julia's functions, as a person wrote them and not as lowering and
// the code generator spell them.
#pragma once

#include "profile/raw_function.h"

#define JULIA_TOP_LEVEL "top-level scope"

// Lowering makes names with '#' and counters. Gives the part that a person wrote, as in the
// keyword body #solve!#12, or "" for a closure: #12, #12#13, or since 1.12 #outer##0.
const char *julia_written_name(const char *name, struct arena *scratch);
// Returns whether the function is compiled Julia code or glue.
bool julia_refine_compiled(struct raw_function *function, struct arena *scratch);
// Makes julia_YY.12_345 into julia_YY., in place.
void julia_drop_counters(char *name);
