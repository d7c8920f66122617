// Runs a function's DWARF call frame instructions (CFI), which describe its unwind table row by
// row.
#pragma once

#include "unwind/fde.h"
#include "unwind/row.h"

// The row that holds at `address`. Fails on a damaged or unknown instruction.
bool cfi_row(const struct fde *fde, uint64_t address, struct unwind_row *row);
// Whether this is a whole function's table that restores no register. It may then describe only the
// finished frame, and not the prologue, the epilogues or the ways that pass them by.
bool cfi_may_be_coarse(const struct fde *fde);
