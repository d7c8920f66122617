// Functions as Julia's own Profile and PProf.jl name them, which have a file but no binary.
#pragma once

#include "profile/raw_function.h"

// Sets the origin. Only a wrapper and code with no debug information get another name.
bool julia_adopt(struct raw_function *function, struct arena *scratch);
