#include "unwind/cfi.h"

#include <dwarf.h>

enum {
    MAX_REMEMBERED = 8
};

struct interpreter {
    const struct fde *fde;
    struct cursor program;
    uint64_t location;
    struct unwind_row row, initial;
    struct unwind_row remembered[MAX_REMEMBERED];
    size_t remembered_count;
    bool has_restored;
};

// Vector registers play no part in finding a caller.
static void set(struct interpreter *in, uint64_t column, struct recovery recovery)
{
    if (column < REGISTER_COUNT)
        in->row.registers[column] = recovery;
}

static void restore(struct interpreter *in, uint64_t column)
{
    in->has_restored = true;
    if (column < REGISTER_COUNT)
        in->row.registers[column] = in->initial.registers[column];
}

static int64_t factored(struct interpreter *in, bool is_signed)
{
    uint64_t count = is_signed ? (uint64_t)cursor_sleb(&in->program) : cursor_uleb(&in->program);
    return (int64_t)(count * (uint64_t)in->fde->data_alignment);
}

static uint8_t read_register(struct interpreter *in)
{
    uint64_t number = cursor_uleb(&in->program);
    return (uint8_t)MIN(number, REGISTER_COUNT);
}

static struct recovery read_expression(struct interpreter *in, enum recovery_kind kind)
{
    struct cursor block = cursor_take(&in->program, cursor_uleb(&in->program));
    return (struct recovery){ .kind = kind,
                              .expression_size = (uint32_t)block.left,
                              .expression = block.at };
}

static bool define_cfa(struct interpreter *in, uint8_t op)
{
    struct unwind_row *row = &in->row;
    if (op == DW_CFA_def_cfa_expression) {
        row->cfa = read_expression(in, RECOVER_IS_EXPRESSION);
        return true;
    }
    bool has_register =
        op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register;
    if (has_register)
        row->cfa = (struct recovery){ .kind = RECOVER_IS_REGISTER, .base = read_register(in) };
    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
        row->cfa_addend = (int64_t)cursor_uleb(&in->program);
    else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
        row->cfa_addend = factored(in, true);
    else
        return has_register;
    return true;
}

static bool define_register(struct interpreter *in, uint8_t op)
{
    uint64_t column = cursor_uleb(&in->program);
    switch (op) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set(in, column,
            (struct recovery){ .kind = RECOVER_AT_CFA,
                               .offset = factored(in, op == DW_CFA_offset_extended_sf) });
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set(in, column,
            (struct recovery){ .kind = RECOVER_IS_CFA,
                               .offset = factored(in, op == DW_CFA_val_offset_sf) });
        return true;
    case DW_CFA_restore_extended:
        restore(in, column);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        set(in, column,
            (struct recovery){ .kind = op == DW_CFA_undefined ? RECOVER_UNDEFINED : RECOVER_SAME });
        return true;
    case DW_CFA_register:
        set(in, column,
            (struct recovery){ .kind = RECOVER_IS_REGISTER, .base = read_register(in) });
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        set(in, column,
            read_expression(in, op == DW_CFA_expression ? RECOVER_AT_EXPRESSION
                                                        : RECOVER_IS_EXPRESSION));
        return true;
    default:
        return op == DW_CFA_GNU_args_size; // its one operand has just been read
    }
}

static bool run_one(struct interpreter *in)
{
    uint8_t op = cursor_u8(&in->program), operand = op & 0x3f;
    switch (op & 0xc0 ? op & 0xc0 : op) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        in->location += operand * in->fde->code_alignment;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        in->location += cursor_unsigned(&in->program, 1U << (op - DW_CFA_advance_loc1)) *
                        in->fde->code_alignment;
        return true;
    case DW_CFA_offset:
        set(in, operand,
            (struct recovery){ .kind = RECOVER_AT_CFA, .offset = factored(in, false) });
        return true;
    case DW_CFA_restore:
        restore(in, operand);
        return true;
    case DW_CFA_remember_state:
        if (in->remembered_count == MAX_REMEMBERED)
            return false;
        in->remembered[in->remembered_count++] = in->row;
        return true;
    case DW_CFA_restore_state:
        if (!in->remembered_count)
            return false;
        in->row = in->remembered[--in->remembered_count];
        return true;
    default:
        return arch_cfi_is_ignored(op) || define_cfa(in, op) || define_register(in, op);
    }
}

static bool run(struct interpreter *in, struct cursor program, uint64_t address)
{
    in->program = program;
    while (in->program.left && in->location <= address)
        if (!run_one(in))
            return false;
    return !in->program.bad;
}

// Where calls leave the return address in a register, the table describes that register, and not
// the program counter.
static void find_return_address(struct unwind_row *row, uint8_t column)
{
    row->registers[REGISTER_PC] =
        row->registers[column].kind == RECOVER_SAME
            ? (struct recovery){ .kind = RECOVER_IS_REGISTER, .base = column }
            : row->registers[column];
    // The call overwrote the caller's own value.
    row->registers[column] = (struct recovery){ .kind = RECOVER_SAME };
}

// glibc's lazy binding on AArch64 leaves out of its frame what the PLT pushed before it, which is
// the return address and a word below that.
static void take_in_return_slot(struct unwind_row *row)
{
    enum {
        PUSHED = 16
    };
    const struct recovery *slot = &row->registers[REGISTER_PC];
    if (slot->kind != RECOVER_AT_CFA || slot->offset != PUSHED / 2)
        return;
    row->cfa_addend = (int64_t)((uint64_t)row->cfa_addend + PUSHED);
    for (struct recovery *each = row->registers; each < row->registers + REGISTER_COUNT; each++)
        if (each->kind == RECOVER_AT_CFA)
            each->offset = (int64_t)((uint64_t)each->offset - PUSHED);
}

bool cfi_row(const struct fde *fde, uint64_t address, struct unwind_row *row)
{
    struct interpreter in = { .fde = fde, .location = fde->start };
    if (fde->return_column >= REGISTER_COUNT || !run(&in, fde->common_program, UINT64_MAX))
        return false;
    in.initial = in.row;
    if (!run(&in, fde->program, address))
        return false;
    *row = in.row;
    if (fde->return_column != REGISTER_PC)
        find_return_address(row, (uint8_t)fde->return_column);
    if (ARCH_HAS_LINK_REGISTER)
        take_in_return_slot(row);
    // An expression gives the whole CFA. The offset was kept only for a later change of register.
    if (row->cfa.kind == RECOVER_IS_EXPRESSION)
        row->cfa_addend = 0;
    row->function_start = fde->start;
    row->is_signal_frame = fde->is_signal_frame;
    return true;
}

bool cfi_may_be_coarse(const struct fde *fde)
{
    struct interpreter in = { .fde = fde, .location = fde->start };
    if (fde->is_signal_frame || !run(&in, fde->common_program, UINT64_MAX) ||
        !run(&in, fde->program, fde->start))
        return false;
    // The cold part of a function begins with its frame built.
    bool begins_at_entry = in.row.cfa.kind == RECOVER_IS_REGISTER &&
                           in.row.cfa.base == REGISTER_SP && !in.row.cfa_addend;
    return begins_at_entry && run(&in, in.program, UINT64_MAX) && !in.has_restored;
}
