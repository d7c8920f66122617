// Runs a function's DWARF call frame instructions (CFI), which describe its unwind table row by
// row.
#pragma once

#include "unwind/fde.h"
#include "unwind/row.h"

// The row that holds at `address`. Fails on a damaged or unknown instruction.
bool cfi_row(const struct fde *fde, uint64_t address, struct unwind_row *row);
