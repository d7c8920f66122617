// Reads a thread's stack, and applies a row of the unwind table to get the caller's registers.
#pragma once

#include "arch/unwind_row.h"
#include "base/memory.h"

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
