// How to get from a frame to its caller at one instruction, in full generality.
#pragma once

#include "arch/arch.h"
#include "base/memory.h"

// The CFA is the caller's stack pointer. Registers on the right are those of the current frame.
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
    struct recovery registers[REGISTER_COUNT]; // R_IP's is the return address
    uint64_t function_start;                   // 0 when unknown
    bool is_signal_frame;
};

// The stack memory that a walk may read.
struct stack_view {
    uint64_t start;
    struct bytes bytes;
    // Moves the view so that it holds `address`. NULL when there is nothing more to be had.
    bool (*move)(struct stack_view *view, uint64_t address);
    bool missed; // a read failed
};

bool stack_view_read_outside(struct stack_view *view, uint64_t address, uint64_t *value);

static inline bool stack_view_holds(const struct stack_view *view, uint64_t address)
{
    uint64_t offset = address - view->start;
    return offset < view->bytes.size && view->bytes.size - offset >= sizeof(uint64_t);
}

static inline bool stack_view_read(struct stack_view *view, uint64_t address, uint64_t *value)
{
    if (!stack_view_holds(view, address))
        return stack_view_read_outside(view, address, value);
    __builtin_memcpy(value, view->bytes.data + (address - view->start), sizeof *value);
    return true;
}

bool row_cfa(const struct unwind_row *row, const struct registers *frame, struct stack_view *stack,
             uint64_t *cfa);
// Fails unless the caller's stack pointer and return address were both recovered.
bool row_step(const struct unwind_row *row, const struct registers *frame, struct stack_view *stack,
              struct registers *caller);
