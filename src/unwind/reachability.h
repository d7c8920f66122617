// Whether a function can be reached other than by a call instruction that names it. If not, a
// return address that follows any other call cannot be that function's.
#pragma once

#include "unwind/walk.h"

// True only if nothing in the function's module jumps to it, takes its address or exports it.
// `site` is in the function, and `bias` is its runtime address minus its link-time one.
bool is_only_called_by_name(struct walk_target *target, const struct site *site, uint64_t bias);
