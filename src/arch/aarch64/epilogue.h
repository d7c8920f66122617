#pragma once

#include "arch/frames.h"

// As code_epilogue_row, by a short way that has no call in it. A call may never return, so only
// such a way is sure enough to overrule a table.
bool nearby_epilogue_row(struct code_sections sections, uint64_t address, struct unwind_row *row);

// Whether the jump at that address is the last of glibc's resolver for lazy binding.
bool ends_resolver(struct code_sections sections, uint64_t jump);
