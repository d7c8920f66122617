// What the machine code itself tells about frames, where tables are missing or wrong.
#pragma once

#include "unwind/row.h"
#include "unwind/tables.h"

// The code from `address` to the end of its section; no bytes outside the code.
struct bytes code_at(const struct unwind_tables *tables, uint64_t address);

enum call_kind {
    CALL_UNSEEN,       // the code is not available
    CALL_NONE,         // so this is no return address
    CALL_INDIRECT,     // to anywhere
    CALL_THROUGH_SLOT, // to the address stored at the target, as through a PLT stub
    CALL_DIRECT,
};

// How the instruction before a return address made its call. The last two kinds set `*target`.
enum call_kind code_call_before(const struct unwind_tables *tables, uint64_t address,
                                uint64_t *target);

// Whether this is where a `makecontext` function returns to.
bool code_ends_context(struct bytes code);
// The row for the instructions that return from a signal handler, if that is what these are.
bool code_signal_return_row(struct bytes code, struct unwind_row *row);

// The row for code that keeps a frame pointer. `code` is what is about to run, or no bytes in the
// middle of a call; it tells whether the frame has been built yet.
void code_frame_pointer_row(struct bytes code, struct unwind_row *row);
