#include "unwind/row.h"

#include "unwind/expression.h"

bool stack_view_read_outside(struct stack_view *view, uint64_t address, uint64_t *value)
{
    if (view->move && view->move(view, address) && stack_view_holds(view, address)) {
        __builtin_memcpy(value, view->bytes.data + (address - view->start), sizeof *value);
        return true;
    }
    view->missed = true;
    return false;
}

static bool reads_memory(const struct recovery *recovery)
{
    return recovery->kind == RECOVER_AT_CFA || recovery->kind == RECOVER_AT_REGISTER ||
           recovery->kind == RECOVER_AT_EXPRESSION;
}

// The value itself, or for a recovery that reads memory, its address.
static bool evaluate(const struct recovery *recovery, const struct registers *frame,
                     struct stack_view *stack, const uint64_t *cfa, uint64_t *result)
{
    switch (recovery->kind) {
    case RECOVER_AT_CFA:
    case RECOVER_IS_CFA:
        *result = cfa ? *cfa + (uint64_t)recovery->offset : 0;
        return cfa != NULL;
    case RECOVER_AT_REGISTER:
    case RECOVER_IS_REGISTER:
        if (recovery->base >= REGISTER_COUNT || !register_is_known(frame, recovery->base))
            return false;
        *result = frame->value[recovery->base] + (uint64_t)recovery->offset;
        return true;
    case RECOVER_AT_EXPRESSION:
    case RECOVER_IS_EXPRESSION:
        return expression_evaluate(
            (struct bytes){ recovery->expression, recovery->expression_size }, frame, stack, cfa,
            result);
    default:
        return false;
    }
}

bool row_cfa(const struct unwind_row *row, const struct registers *frame, struct stack_view *stack,
             uint64_t *cfa)
{
    if (!evaluate(&row->cfa, frame, stack, NULL, cfa) ||
        (reads_memory(&row->cfa) && !stack_view_read(stack, *cfa, cfa)))
        return false;
    *cfa += (uint64_t)row->cfa_addend;
    return true;
}

bool row_step(const struct unwind_row *row, const struct registers *frame, struct stack_view *stack,
              struct registers *caller)
{
    uint64_t cfa;
    if (!row_cfa(row, frame, stack, &cfa))
        return false;
    *caller = *frame;
    caller->value[REGISTER_SP] = cfa;
    caller->known = (frame->known & PRESERVED_REGISTERS) | REGISTER_BIT(REGISTER_SP);
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        const struct recovery *recovery = &row->registers[i];
        if (recovery->kind == RECOVER_SAME)
            continue;
        uint64_t value = 0;
        bool known = evaluate(recovery, frame, stack, &cfa, &value);
        if (known && reads_memory(recovery)) {
            // An epilogue has already popped what lies just below the stack pointer.
            uint64_t depth = frame->value[REGISTER_SP] - value;
            if (i != REGISTER_PC && depth && depth <= ARCH_RED_ZONE)
                continue;
            known = stack_view_read(stack, value, &value);
        }
        caller->value[i] = value;
        caller->known = (caller->known & ~REGISTER_BIT(i)) | (register_set)known << i;
    }
    caller->value[REGISTER_PC] = arch_return_address(caller->value[REGISTER_PC]);
    return (caller->known & ESSENTIAL_REGISTERS) == ESSENTIAL_REGISTERS;
}
