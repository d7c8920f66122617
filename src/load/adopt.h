// Gives the named profiles of perf, PProf.jl and Julia's Profile what a recording has: the origins
// by which views fold it, and where its stacks can tell, categories.
#pragma once

#include "profile/profile.h"

// Leaves other profiles alone, and what has an origin or a category already.
void adopt_profile(struct profile *profile);
