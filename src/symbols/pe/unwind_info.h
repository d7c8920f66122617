// Unwind rules from the tables of x86-64 Windows. .pdata lists the functions, in order, and each
// points to a record in .xdata that says how to undo its prologue. A function may be in several
// pieces, whose records are chained to its first.
//
// Epilogues are not in the tables. They have a fixed form instead, and are read from the code.
#pragma once

#include "arch/unwind_row.h"
#include "symbols/pe/pe_file.h"

struct pe_function {
    uint32_t start, limit; // of the piece
    uint32_t entry;        // the start of the function's first piece
};

// False for an address in no listed function, as a leaf's is. `*found` is then the gap around it.
bool pe_function_at(const struct pe_file *pe, uint64_t address, struct pe_function *found);

// With `is_return`, `address` is one before a return address. False outside the listed functions,
// and for a damaged record.
bool pe_unwind_row(const struct pe_file *pe, uint64_t address, bool is_return,
                   struct unwind_row *row);
// The row of a function that has not touched the stack.
void pe_leaf_row(struct unwind_row *row);
