// How to get from a frame to its caller at one instruction: a row of DWARF's call frame table.
// Rows come from unwind tables (unwind/cfi.h) or from the machine code itself (arch/frames.h).
#pragma once

#include "arch/arch.h"

// The canonical frame address (CFA) is the caller's stack pointer. `base` is a register of the
// current frame.
enum recovery_kind {
    RECOVER_SAME,
    RECOVER_UNDEFINED,
    RECOVER_AT_CFA,        // memory at CFA + offset
    RECOVER_IS_CFA,        // CFA + offset
    RECOVER_AT_REGISTER,   // memory at base + offset
    RECOVER_IS_REGISTER,   // base + offset
    RECOVER_AT_EXPRESSION, // memory at the result of a DWARF expression
    RECOVER_IS_EXPRESSION,
};

struct recovery {
    uint8_t kind, base;
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression;
    };
};

struct unwind_row {
    struct recovery cfa;
    int64_t cfa_addend;
    struct recovery registers[REGISTER_COUNT]; // REGISTER_PC's is the return address
    uint64_t function_start;                   // 0 when unknown
    bool is_signal_frame;
};
