// Derives a row for code without unwind tables. It runs the code symbolically to a return, and
// tracks what happens to the registers on the way.
#include "arch/frames.h"
#include "base/hash.h"
#include "base/vec.h"

#include <Zydis/Zydis.h>

enum {
    MAX_INSTRUCTIONS = 20000,
    MAX_STORES = 24,
    MAX_PATHS = 64
};

// Symbols below R_IP are the registers' values at the start. Later ones stand for results that
// are opaque, or were loaded from memory that the path has not written.
struct value {
    uint32_t symbol;
    int64_t offset;
};

struct symbol {
    bool loaded;
    struct value from;
};

struct path {
    uint64_t address;
    struct value registers[R_IP];
    struct store {
        struct value address, content;
    } stores[MAX_STORES];
    size_t store_count;
};

struct search {
    VEC(struct symbol) symbols;
    VEC(struct path) waiting;
    struct u64_map visited;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct value new_symbol(struct search *search, struct symbol symbol)
{
    vec_push(&search->symbols, symbol);
    return (struct value){ (uint32_t)search->symbols.len - 1, 0 };
}

static struct value opaque(struct search *search)
{
    return new_symbol(search, (struct symbol){ 0 });
}

static struct value plus(struct value value, int64_t amount)
{
    return (struct value){ value.symbol, (int64_t)((uint64_t)value.offset + (uint64_t)amount) };
}

// The DWARF number of the general register that holds `reg`, or -1.
static int register_number(ZydisRegister reg)
{
    static const int8_t numbers[] = { R_AX, R_CX, R_DX, R_BX, R_SP, R_BP, R_SI, R_DI,
                                      R_8,  R_9,  R_10, R_11, R_12, R_13, R_14, R_15 };
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? numbers[whole - ZYDIS_REGISTER_RAX]
               : -1;
}

static struct store *find_store(struct path *path, struct value address)
{
    for (size_t i = 0; i < path->store_count; i++)
        if (path->stores[i].address.symbol == address.symbol &&
            path->stores[i].address.offset == address.offset)
            return &path->stores[i];
    return NULL;
}

static struct value load(struct search *search, struct path *path, struct value address)
{
    const struct store *stored = find_store(path, address);
    return stored ? stored->content : new_symbol(search, (struct symbol){ true, address });
}

// Saves come first in a function, so the stores that do not fit are the ones that matter least.
static void store(struct path *path, struct value address, struct value content)
{
    struct store *slot = find_store(path, address);
    if (!slot && path->store_count < MAX_STORES)
        slot = &path->stores[path->store_count++];
    if (slot)
        *slot = (struct store){ address, content };
}

static struct value address_of(struct search *search, const struct path *path,
                               const ZydisDecodedOperand *operand)
{
    int base = register_number(operand->mem.base);
    if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE)
        return opaque(search);
    return plus(path->registers[base], operand->mem.disp.value);
}

static struct value read_operand(struct search *search, struct path *path,
                                 const ZydisDecodedOperand *operand)
{
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(search, path, address_of(search, path, operand));
    int number = operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                     ? register_number(operand->reg.value)
                     : -1;
    return number < 0 ? opaque(search) : path->registers[number];
}

static void write_operand(struct search *search, struct path *path,
                          const ZydisDecodedOperand *operand, struct value value)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
        store(path, address_of(search, path, operand), value);
    int number =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value) : -1;
    if (number >= 0)
        path->registers[number] = operand->size == 64 ? value : opaque(search);
}

static struct value pop(struct search *search, struct path *path)
{
    struct value top = path->registers[R_SP];
    path->registers[R_SP] = plus(top, 8);
    return load(search, path, top);
}

static void forget_results(struct search *search, struct path *path)
{
    for (size_t i = 0; i < search->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &search->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            register_number(operand->reg.value) >= 0)
            path->registers[register_number(operand->reg.value)] = opaque(search);
    }
}

static void execute(struct search *search, struct path *path)
{
    const ZydisDecodedOperand *first = &search->operands[0], *second = &search->operands[1];
    ZydisMnemonic mnemonic = search->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        struct value pushed = read_operand(search, path, first);
        path->registers[R_SP] = plus(path->registers[R_SP], -8);
        store(path, path->registers[R_SP], pushed);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        write_operand(search, path, first, pop(search, path));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        path->registers[R_SP] = path->registers[R_BP];
        path->registers[R_BP] = pop(search, path);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        write_operand(search, path, first, read_operand(search, path, second));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        write_operand(search, path, first, address_of(search, path, second));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        int64_t amount =
            mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s;
        write_operand(search, path, first, plus(read_operand(search, path, first), amount));
    } else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        for (size_t i = 0; i < R_IP; i++)
            if (i != R_SP && !(PRESERVED_REGISTERS >> i & 1))
                path->registers[i] = opaque(search);
    } else {
        forget_results(search, path);
    }
}

// Expresses a symbol by the starting registers, if it can be.
static struct recovery recovery_of(const struct search *search, uint32_t symbol)
{
    const struct symbol *origin = &search->symbols.items[symbol];
    if (symbol < R_IP)
        return (struct recovery){ .kind = RECOVER_IS_REGISTER, .base = (uint8_t)symbol };
    if (origin->loaded && origin->from.symbol < R_IP)
        return (struct recovery){ .kind = RECOVER_AT_REGISTER,
                                  .base = (uint8_t)origin->from.symbol,
                                  .offset = origin->from.offset };
    return (struct recovery){ .kind = RECOVER_UNDEFINED };
}

static struct recovery recovery_at_return(const struct search *search, struct value cfa,
                                          struct value value)
{
    const struct symbol *origin = &search->symbols.items[value.symbol];
    if (value.offset)
        return (struct recovery){ .kind = RECOVER_UNDEFINED };
    if (origin->loaded && origin->from.symbol == cfa.symbol)
        return (struct recovery){ .kind = RECOVER_AT_CFA,
                                  .offset = (int64_t)((uint64_t)origin->from.offset -
                                                      (uint64_t)cfa.offset) };
    return recovery_of(search, value.symbol);
}

static bool row_at_return(struct search *search, struct path *path, struct unwind_row *row)
{
    struct value return_address = pop(search, path), cfa = path->registers[R_SP];
    *row = (struct unwind_row){ .cfa = recovery_of(search, cfa.symbol), .cfa_addend = cfa.offset };
    row->registers[R_IP] = recovery_at_return(search, cfa, return_address);
    for (uint32_t i = 0; i < R_IP; i++)
        if (PRESERVED_REGISTERS >> i & 1 &&
            (path->registers[i].symbol != i || path->registers[i].offset))
            row->registers[i] = recovery_at_return(search, cfa, path->registers[i]);
    // Interpreters also use `ret` to jump: to an address from the heap, or leaving a frame behind.
    enum recovery_kind source = row->registers[R_IP].kind;
    bool grows = row->cfa.kind == RECOVER_IS_REGISTER && row->cfa.base == R_SP && cfa.offset < 0;
    return row->cfa.kind != RECOVER_UNDEFINED && !grows &&
           (source == RECOVER_AT_CFA || source == RECOVER_IS_REGISTER);
}

// Takes a conditional branch forwards first, since that leaves loops soonest.
static void branch(struct search *search, struct path *path, uint64_t target)
{
    uint64_t sooner = MAX(target, path->address);
    path->address = MIN(target, path->address);
    if (search->waiting.len < MAX_PATHS)
        vec_push(&search->waiting, *path);
    path->address = sooner;
}

static bool is_dead_end(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_UD2 ||
           mnemonic == ZYDIS_MNEMONIC_HLT;
}

bool code_runs_straight_to(struct code_sections sections, uint64_t from, uint64_t to)
{
    enum {
        FARTHEST_BYTES = 2048
    };
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (ZydisDecodedInstruction next; from < to && to - from <= FARTHEST_BYTES;
         from += next.length) {
        struct bytes code = code_at(sections, from);
        if (!code.size ||
            !ZYAN_SUCCESS(
                ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &next)) ||
            next.meta.category == ZYDIS_CATEGORY_RET ||
            next.meta.category == ZYDIS_CATEGORY_UNCOND_BR || is_dead_end(next.mnemonic))
            return false;
    }
    return from == to;
}

static bool follow(struct search *search, struct code_sections sections, struct path *path,
                   struct unwind_row *row)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    const ZydisDecodedOperand *first = &search->operands[0];
    while (search->visited.count < MAX_INSTRUCTIONS) {
        struct bytes code = code_at(sections, path->address);
        if (!code.size || path->address == UINT64_MAX ||
            (*u64_map_slot(&search->visited, path->address))++ ||
            !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
                                                 &search->instruction, search->operands)) ||
            is_dead_end(search->instruction.mnemonic))
            return false;
        path->address += search->instruction.length;
        ZydisInstructionCategory category = search->instruction.meta.category;
        bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;
        bool tail_calls = jumps && first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                          first->mem.base == ZYDIS_REGISTER_RIP;
        if (category == ZYDIS_CATEGORY_RET || tail_calls)
            return row_at_return(search, path, row);
        if (!jumps && category != ZYDIS_CATEGORY_COND_BR)
            execute(search, path);
        else if (first->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        else if (jumps)
            path->address += first->imm.value.u;
        else
            branch(search, path, path->address + first->imm.value.u);
    }
    return false;
}

bool code_epilogue_row(struct code_sections sections, uint64_t address, struct unwind_row *row)
{
    struct search search = { 0 };
    struct path path = { .address = address };
    for (size_t i = 0; i < R_IP; i++)
        path.registers[i] = opaque(&search);
    bool found;
    while (!(found = follow(&search, sections, &path, row)) && search.waiting.len)
        path = search.waiting.items[--search.waiting.len];
    vec_free(&search.symbols);
    vec_free(&search.waiting);
    u64_map_deinit(&search.visited);
    return found;
}
