// How far below its frame pointer a function keeps the stack pointer, by following its code.
#pragma once

#include "unwind/tables.h"

#define FRAME_UNBOUNDED (INT32_MAX / 2)

// From `least` to `least + slack` bytes. Realigning the stack gives some slack; alloca, or code
// that cannot be followed, gives FRAME_UNBOUNDED.
struct frame_extent {
    int32_t least, slack;
};

// The extent before the instruction at `address`, over all paths from the function's start.
struct frame_extent frame_extent_at(const struct unwind_tables *tables, uint64_t start,
                                    uint64_t limit, uint64_t address);
// For code without tables: the function starts at the last frame-building prologue before
// `address`.
struct frame_extent frame_extent_in(struct section code, uint64_t address);
