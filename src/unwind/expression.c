#include "unwind/expression.h"

#include "arch/frames.h"
#include "base/cursor.h"

#include <dwarf.h>

enum {
    MAX_VALUES = 32
};

struct machine {
    struct cursor code; // fails on any error, which ends the run
    uint64_t values[MAX_VALUES];
    size_t count;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->count == MAX_VALUES)
        cursor_fail(&machine->code);
    else
        machine->values[machine->count++] = value;
}

static uint64_t peek(struct machine *machine, size_t depth)
{
    if (depth < machine->count)
        return machine->values[machine->count - 1 - depth];
    cursor_fail(&machine->code);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->count -= machine->count > 0;
    return value;
}

static bool read_constant(struct cursor *code, uint8_t op, uint64_t *value)
{
    if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
        *value = op - DW_OP_lit0;
    } else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
        // These come in pairs, unsigned then signed, of 1, 2, 4 and 8 bytes.
        unsigned size = 1U << (op - DW_OP_const1u) / 2, unused = 64 - 8 * size;
        *value = cursor_unsigned(code, size);
        if ((op - DW_OP_const1u) % 2)
            *value = (uint64_t)((int64_t)(*value << unused) >> unused);
    } else if (op == DW_OP_constu) {
        *value = cursor_uleb(code);
    } else if (op == DW_OP_consts) {
        *value = (uint64_t)cursor_sleb(code);
    } else {
        return false;
    }
    return true;
}

static uint64_t combine(struct machine *machine, uint8_t op, uint64_t a, uint64_t b)
{
    switch (op) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    default:
        cursor_fail(&machine->code);
        return 0;
    }
}

static void run_one(struct machine *machine, const struct registers *frame,
                    struct stack_view *stack)
{
    uint8_t op = cursor_u8(&machine->code);
    uint64_t value = 0;
    if (read_constant(&machine->code, op, &value)) {
        push(machine, value);
    } else if (op >= DW_OP_breg0 && op <= DW_OP_breg31 && op - DW_OP_breg0 < REGISTER_COUNT) {
        push(machine, frame->value[op - DW_OP_breg0] + (uint64_t)cursor_sleb(&machine->code));
        if (!register_is_known(frame, op - DW_OP_breg0))
            cursor_fail(&machine->code);
    } else if (op == DW_OP_bregx) {
        if (!constant_register(cursor_uleb(&machine->code), &value))
            cursor_fail(&machine->code);
        push(machine, value + (uint64_t)cursor_sleb(&machine->code));
    } else if (op == DW_OP_deref) {
        if (!stack_view_read(stack, pop(machine), &value))
            cursor_fail(&machine->code);
        push(machine, value);
    } else if (op == DW_OP_plus_uconst) {
        value = pop(machine);
        push(machine, value + cursor_uleb(&machine->code));
    } else if (op == DW_OP_dup || op == DW_OP_over) {
        push(machine, peek(machine, op == DW_OP_over));
    } else if (op == DW_OP_drop) {
        pop(machine);
    } else if (op != DW_OP_nop) {
        value = pop(machine);
        push(machine, combine(machine, op, pop(machine), value));
    }
}

bool expression_evaluate(struct bytes expression, const struct registers *frame,
                         struct stack_view *stack, const uint64_t *initial, uint64_t *result)
{
    struct machine machine = { .code = cursor_over(expression) };
    if (initial)
        push(&machine, *initial);
    while (machine.code.left)
        run_one(&machine, frame, stack);
    *result = pop(&machine);
    return !machine.code.bad;
}
