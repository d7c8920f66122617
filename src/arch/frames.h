// What machine code says about its stack frame, for when unwind tables are missing or wrong.
#pragma once

#include "arch/code.h"
#include "arch/unwind_row.h"

// The row for the instructions that return from a signal handler, if that is what these are.
bool code_signal_return_row(struct bytes code, struct unwind_row *row);

// The row for code that keeps a frame pointer. `code` is what is about to run, or no bytes in the
// middle of a call; it tells whether the frame has been built yet. With a link register, the
// frame record may lie anywhere in its frame, so the CFA is only the least that it can be.
void code_frame_pointer_row(struct bytes code, struct unwind_row *row);

// The row for a frame of Go's that has grown by `size` bytes since its function was entered.
void code_go_frame_row(uint32_t size, struct unwind_row *row);

// The row for any other code, such as OpenBLAS's assembly kernels, found by following it to a
// return. `address` is that of the next instruction to run. Fails when no return can be reached.
bool code_epilogue_row(struct code_sections sections, uint64_t address, struct unwind_row *row);

// The row before the instruction at `address`, in the function from `start` up to `limit`. It is
// for tables that hold only at calls: see ARCH_TABLES_MAY_BE_COARSE.
bool code_exact_row(struct code_sections sections, uint64_t start, uint64_t limit, uint64_t address,
                    struct unwind_row *row);

// The value of a register that tables refer to, which is no general one and does not change.
bool constant_register(uint64_t number, uint64_t *value);

#define FRAME_UNBOUNDED (INT32_MAX / 2)

// How far below its frame pointer a function keeps the stack pointer: from `least` to
// `least + slack` bytes. Realigning the stack gives some slack; alloca, or code that cannot be
// followed, gives FRAME_UNBOUNDED.
struct frame_extent {
    int32_t least, slack;
};

// The extent before the instruction at `address`, over all paths from the function's start.
struct frame_extent frame_extent_at(struct code_sections sections, uint64_t start, uint64_t limit,
                                    uint64_t address);
// For code without tables: the function starts at the last frame-building prologue before
// `address`.
struct frame_extent frame_extent_in(struct section code, uint64_t address);
