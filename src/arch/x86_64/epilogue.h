// Derives a row for code that has no unwind tables, such as OpenBLAS's assembly kernels, by
// following the code to a return and tracking what happens to the registers on the way.
#pragma once

#include "unwind/row.h"
#include "unwind/tables.h"

// Whether `to` comes soon after `from`, with no return between them: so in the same function.
bool runs_straight_to(const struct unwind_tables *tables, uint64_t from, uint64_t to);

// `address` is that of the next instruction to run. Fails when no return can be reached.
bool epilogue_row(const struct unwind_tables *tables, uint64_t address, struct unwind_row *row);
