// Names, files and origins for Julia's functions, as a person wrote them and not as lowering and
// the code generator spell them.
#pragma once

#include "profile/raw_function.h"

// Returns whether the function is compiled Julia code or glue.
bool julia_refine_compiled(struct raw_function *function, struct arena *scratch);
// Makes julia_YY.12_345 into julia_YY., in place.
void julia_drop_counters(char *name);
