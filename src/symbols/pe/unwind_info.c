#include "symbols/pe/unwind_info.h"

#include "base/cursor.h"

enum {
    ENTRY_SIZE = 12,
    IS_CHAINED = 4,
    LONGEST_CHAIN = 32,
    WORD_SIZE = 8,
    WHOLE_PROLOGUE = 0xff,
};

enum unwind_operation {
    PUSH_REGISTER,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME_REGISTER,
    SAVE_REGISTER,
    SAVE_REGISTER_FAR,
    DESCRIBE_EPILOGUE,
    SPARE_OPERATION,
    SAVE_VECTOR,
    SAVE_VECTOR_FAR,
    PUSH_MACHINE_FRAME,
};

// From a register's number in machine code, which the tables use, to DWARF's.
static const uint8_t dwarf_number[16] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

struct entry {
    uint32_t start, limit, record;
};

struct record {
    uint8_t version, prologue_size, frame_register;
    int64_t frame_offset;
    struct cursor codes;
    bool is_chained;
    struct entry parent;
};

static struct entry read_entry(struct cursor *in)
{
    struct entry entry;
    entry.start = cursor_u32(in);
    entry.limit = cursor_u32(in);
    entry.record = cursor_u32(in);
    return entry;
}

static struct entry entry_number(const struct pe_file *pe, size_t index)
{
    struct cursor in = cursor_over(pe->functions);
    cursor_skip(&in, index * ENTRY_SIZE);
    return read_entry(&in);
}

// Outside the entries it gives the gap.
static bool find_entry(const struct pe_file *pe, uint64_t address, struct entry *entry)
{
    size_t count = pe->functions.size / ENTRY_SIZE, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entry_number(pe, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    *entry = low ? entry_number(pe, low - 1) : (struct entry){ 0 };
    if (address < entry->limit)
        return true;
    *entry =
        (struct entry){ entry->limit, low < count ? entry_number(pe, low).start : UINT32_MAX, 0 };
    return false;
}

static bool read_record(const struct pe_file *pe, struct entry entry, struct record *record)
{
    struct cursor in = cursor_over(pe_bytes_at(pe, entry.record & ~1U));
    // The low bit marks a piece with no record of its own, which points to another entry.
    *record = (struct record){ .is_chained = true };
    if (!(entry.record & 1)) {
        uint8_t first = cursor_u8(&in), prologue_size = cursor_u8(&in), count = cursor_u8(&in);
        uint8_t frame = cursor_u8(&in);
        *record = (struct record){ .version = first & 7,
                                   .prologue_size = prologue_size,
                                   .frame_register = frame & 15,
                                   .frame_offset = frame & 0xf0,
                                   .codes = cursor_take(&in, (uint64_t)count * 2),
                                   .is_chained = first >> 3 & IS_CHAINED };
        if (record->version != 1 && record->version != 2)
            return false;
        cursor_skip(&in, record->is_chained ? count % 2 * 2 : 0);
    }
    if (record->is_chained)
        record->parent = read_entry(&in);
    return !in.bad;
}

bool pe_function_at(const struct pe_file *pe, uint64_t address, struct pe_function *found)
{
    struct entry entry;
    bool is_listed = find_entry(pe, address, &entry);
    *found = (struct pe_function){ entry.start, entry.limit, entry.start };
    struct record record;
    for (size_t i = 0;
         is_listed && i < LONGEST_CHAIN && read_record(pe, entry, &record) && record.is_chained;
         i++) {
        entry = record.parent;
        found->entry = entry.start;
    }
    return is_listed;
}

// One step of a prologue.
struct code {
    uint8_t end; // of its instruction, from the function's start
    uint8_t operation, operand;
    int64_t amount; // in bytes
};

static struct code read_code(struct cursor *in, uint8_t version)
{
    uint16_t slot = cursor_u16(in);
    struct code code = { slot & 0xff, slot >> 8 & 15, slot >> 12, 0 };
    switch (code.operation) {
    case ALLOCATE_SMALL:
        code.amount = (code.operand + 1) * WORD_SIZE;
        break;
    case ALLOCATE_LARGE:
        code.amount = code.operand ? cursor_u32(in) : (uint32_t)cursor_u16(in) * WORD_SIZE;
        break;
    case SAVE_REGISTER:
    case SAVE_VECTOR:
        code.amount = cursor_u16(in) * WORD_SIZE;
        break;
    case SAVE_REGISTER_FAR:
    case SAVE_VECTOR_FAR:
    case SPARE_OPERATION:
        code.amount = cursor_u32(in);
        break;
    case DESCRIBE_EPILOGUE:
        cursor_skip(in, version == 1 ? 2 : 0);
        break;
    default:
        if (code.operation > PUSH_MACHINE_FRAME)
            cursor_fail(in);
    }
    return code;
}

// While a frame is undone, `row->cfa.base` plus `row->cfa_addend` is its stack pointer so far.
static void begin_row(struct unwind_row *row)
{
    *row = (struct unwind_row){ .cfa = { .kind = RECOVER_IS_REGISTER, .base = REGISTER_SP } };
}

static struct recovery at_stack_pointer(const struct unwind_row *row, int64_t offset)
{
    return (struct recovery){ .kind = RECOVER_AT_REGISTER,
                              .base = row->cfa.base,
                              .offset = row->cfa_addend + offset };
}

static void pop(struct unwind_row *row, unsigned number)
{
    row->registers[number] = at_stack_pointer(row, 0);
    row->cfa_addend += WORD_SIZE;
}

static void finish_row(struct unwind_row *row)
{
    if (!row->is_signal_frame)
        pop(row, REGISTER_PC);
    for (struct recovery *each = row->registers; each < row->registers + REGISTER_COUNT; each++)
        if (each->kind == RECOVER_AT_REGISTER && each->base == row->cfa.base)
            *each = (struct recovery){ .kind = RECOVER_AT_CFA,
                                       .offset = each->offset - row->cfa_addend };
}

void pe_leaf_row(struct unwind_row *row)
{
    begin_row(row);
    finish_row(row);
}

// Saved registers are counted from the stack pointer that the prologue leaves. Only the frame
// register knows that place after an alloca.
static struct recovery base_of_saves(const struct record *record, uint32_t done,
                                     const struct unwind_row *row)
{
    bool has_frame = record->frame_register;
    for (struct cursor in = record->codes; has_frame && in.left;) {
        struct code code = read_code(&in, record->version);
        has_frame = code.operation != SET_FRAME_REGISTER || code.end <= done;
    }
    return has_frame ? (struct recovery){ .kind = RECOVER_AT_REGISTER,
                                          .base = dwarf_number[record->frame_register],
                                          .offset = -record->frame_offset }
                     : at_stack_pointer(row, 0);
}

// Undoes the first `done` bytes of a prologue. The codes come last step first.
static bool undo_prologue(const struct record *record, uint32_t done, struct unwind_row *row)
{
    struct recovery saves = base_of_saves(record, done, row);
    struct cursor in = record->codes;
    while (in.left) {
        struct code code = read_code(&in, record->version);
        if (code.end > done)
            continue;
        switch (code.operation) {
        case PUSH_REGISTER:
            pop(row, dwarf_number[code.operand]);
            break;
        case ALLOCATE_SMALL:
        case ALLOCATE_LARGE:
            row->cfa_addend += code.amount;
            break;
        case SET_FRAME_REGISTER:
            row->cfa.base = dwarf_number[record->frame_register];
            row->cfa_addend = -record->frame_offset;
            break;
        case SAVE_REGISTER:
        case SAVE_REGISTER_FAR:
            row->registers[dwarf_number[code.operand]] = saves;
            row->registers[dwarf_number[code.operand]].offset += code.amount;
            break;
        case PUSH_MACHINE_FRAME:
            // As the CPU pushes it: perhaps an error code, then rip, cs, the flags and rsp.
            row->cfa_addend += code.operand ? WORD_SIZE : 0;
            row->registers[REGISTER_PC] = at_stack_pointer(row, 0);
            row->registers[REGISTER_SP] = at_stack_pointer(row, (int64_t)3 * WORD_SIZE);
            row->is_signal_frame = true;
            break;
        default:
            break;
        }
    }
    return !in.bad;
}

static bool undo_prologues(const struct pe_file *pe, struct entry entry, uint64_t next_instruction,
                           struct unwind_row *row)
{
    struct record record;
    for (size_t i = 0; i < LONGEST_CHAIN && read_record(pe, entry, &record); i++) {
        uint64_t done = next_instruction - entry.start;
        bool is_in_prologue = !i && done < record.prologue_size;
        if (!undo_prologue(&record, is_in_prologue ? (uint32_t)done : WHOLE_PROLOGUE, row))
            return false;
        if (!record.is_chained)
            return true;
        entry = record.parent;
    }
    return false;
}

// Whether a jump to `target` is a tail call. GCC also jumps to a function's cold part, which has an
// entry of its own that describes the frame as built.
static bool starts_afresh(const struct pe_file *pe, uint64_t target)
{
    struct entry entry;
    if (!find_entry(pe, target, &entry))
        return true;
    struct unwind_row row;
    begin_row(&row);
    return target == entry.start && undo_prologues(pe, entry, target, &row) &&
           row.cfa.base == REGISTER_SP && !row.cfa_addend;
}

static bool skip_bytes(struct cursor *in, const char *bytes)
{
    size_t size = strlen(bytes);
    return in->left >= size && memcmp(in->at, bytes, size) == 0 && cursor_skip(in, size);
}

// An epilogue frees the locals, pops registers, and returns or jumps. Until its first instruction
// has run the prologue's rule holds, so only the rest is read.
static bool undo_epilogue(const struct pe_file *pe, uint64_t address, struct unwind_row *row)
{
    enum {
        PREFIX = 0x40,
        PREFIX_WIDE = 8,
        POP = 0x58,
        MOST_POPS = 16,
    };
    struct bytes code = pe_bytes_at(pe, address);
    struct cursor in = cursor_over(code);
    uint8_t prefix = 0, opcode = 0;
    size_t pops = 0;
    for (; pops < MOST_POPS; pops++) {
        skip_bytes(&in, "\xc5\xf8\x77"); // vzeroupper
        if (!skip_bytes(&in, "\xf3"))    // of rep ret, and of bnd ret
            skip_bytes(&in, "\xf2");
        opcode = cursor_u8(&in);
        prefix = (opcode & 0xf0) == PREFIX ? opcode : 0;
        opcode = prefix ? cursor_u8(&in) : opcode;
        if ((opcode & 0xf8) != POP)
            break;
        pop(row, dwarf_number[(opcode & 7) | (prefix & 1) << 3]);
    }
    if (opcode == 0xc3 || opcode == 0xc2)
        return true;
    if (opcode == 0xe9 || opcode == 0xeb) {
        int64_t distance = opcode == 0xe9 ? (int32_t)cursor_u32(&in) : (int8_t)cursor_u8(&in);
        return starts_afresh(pe, address + (code.size - in.left) + (uint64_t)distance);
    }
    // An indirect jump. A tail call has a needless prefix, which a switch's jump lacks.
    uint8_t operand = cursor_u8(&in);
    return opcode == 0xff && (operand & 0x38) == 0x20 &&
           (pops || prefix & PREFIX_WIDE || operand == 0x25);
}

bool pe_unwind_row(const struct pe_file *pe, uint64_t address, bool is_return,
                   struct unwind_row *row)
{
    struct entry entry;
    if (!find_entry(pe, address, &entry))
        return false;
    begin_row(row);
    if (is_return || !undo_epilogue(pe, address, row)) {
        begin_row(row);
        if (!undo_prologues(pe, entry, address + is_return, row))
            return false;
    }
    finish_row(row);
    struct pe_function function;
    pe_function_at(pe, address, &function);
    row->function_start = function.entry;
    return true;
}
