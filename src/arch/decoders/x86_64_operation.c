#include "arch/decoders/x86_64_operation.h"

#include "base/text.h"

#include <Zydis/Zydis.h>

enum {
    FIRST_GENERAL = 1,
    FIRST_VECTOR = FIRST_GENERAL + 16,
    FIRST_MASK = FIRST_VECTOR + 32,
};

// 0 for one that holds no data, such as the instruction pointer.
static uint8_t register_number(ZydisRegister named)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, named);
    if (ZydisRegisterGetClass(named) == ZYDIS_REGCLASS_MASK)
        return (uint8_t)(FIRST_MASK + ZydisRegisterGetId(named));
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_ZMM)
        return (uint8_t)(FIRST_VECTOR + ZydisRegisterGetId(whole));
    bool is_general = ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64;
    return is_general ? (uint8_t)(FIRST_GENERAL + ZydisRegisterGetId(whole)) : 0;
}

static struct operand convert(const ZydisDecodedOperand *operand, uint64_t next_address)
{
    struct operand converted = { .kind = OPERAND_SUM, .size = (uint8_t)(operand->size / 8) };
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        converted.base = register_number(operand->reg.value);
        converted.kind = converted.base ? OPERAND_REGISTER : OPERAND_SUM;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        converted.offset = operand->imm.value.s;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        ZydisRegister base = operand->mem.base;
        converted.kind = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? OPERAND_SUM : OPERAND_MEMORY;
        converted.base = register_number(base);
        converted.index = register_number(operand->mem.index);
        converted.scale = operand->mem.scale;
        converted.offset = (int64_t)((uint64_t)operand->mem.disp.value +
                                     (base == ZYDIS_REGISTER_RIP ? next_address : 0));
        converted.is_variable =
            !converted.index && (base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_RSP ||
                                 base == ZYDIS_REGISTER_RBP);
    }
    return converted;
}

static enum operation_kind integer_kind(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_LEA:
        return OPERATION_COPY;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_INC:
        return OPERATION_ADD;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_DEC:
        return OPERATION_SUBTRACT;
    case ZYDIS_MNEMONIC_IMUL:
        return instruction->operand_count_visible > 1 ? OPERATION_MULTIPLY : OPERATION_OTHER;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        return OPERATION_DIVIDE;
    case ZYDIS_MNEMONIC_SHL:
        return OPERATION_SHIFT_LEFT;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        return OPERATION_COMPARE;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_RET:
        return OPERATION_LEAVE;
    case ZYDIS_MNEMONIC_JMP:
        return instruction->raw.imm[0].is_relative ? OPERATION_JUMP : OPERATION_LEAVE;
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_SYSCALL:
        return OPERATION_CALL;
    default:
        return instruction->meta.category == ZYDIS_CATEGORY_COND_BR ? OPERATION_BRANCH
                                                                    : OPERATION_OTHER;
    }
}

// `name` is without AVX's "v".
static enum operation_kind vector_kind(const char *name)
{
    // The first that matches holds.
    static const struct {
        const char *prefix;
        enum operation_kind kind;
    } kinds[] = {
        { "mov", OPERATION_COPY },
        { "addsub", OPERATION_ARITHMETIC },
        { "add", OPERATION_ADD },
        { "sub", OPERATION_SUBTRACT },
        { "mul", OPERATION_MULTIPLY },
        { "fmaddsub", OPERATION_ARITHMETIC },
        { "fmadd", OPERATION_MULTIPLY_ADD },
        { "fnmadd", OPERATION_MULTIPLY_ADD },
        { "fmsub", OPERATION_ARITHMETIC },
        { "fnmsub", OPERATION_ARITHMETIC },
        { "hadd", OPERATION_ARITHMETIC },
        { "min", OPERATION_EXTREME },
        { "max", OPERATION_EXTREME },
        { "div", OPERATION_DIVIDE },
        { "sqrt", OPERATION_DIVIDE },
        { "comis", OPERATION_COMPARE },
        { "ucomis", OPERATION_COMPARE },
    };
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (text_starts_with(name, kinds[i].prefix))
            return kinds[i].kind;
    return OPERATION_OTHER;
}

static size_t count_inputs(const struct operation *operation)
{
    size_t count = 0;
    while (count < OPERATION_INPUTS && operation->inputs[count].kind)
        count++;
    return count;
}

static void describe_vector(struct operation *operation, const char *name)
{
    name += *name == 'v';
    operation->kind = vector_kind(name);
    struct operand *inputs = operation->inputs;
    size_t count = count_inputs(operation), length = strlen(name);
    bool is_packed = text_ends_with(name, "ps") || text_ends_with(name, "pd");
    if (operation_is_arithmetic(operation) || operation->kind == OPERATION_COMPARE) {
        operation->float_bits = name[length - 1] == 'd' ? 64 : name[length - 1] == 's' ? 32 : 16;
        operation->vector_bits = is_packed ? 8 * MAX(operation->result.size, 16) : 0;
    }
    // These keep the upper lanes of one operand, which scalar code never looks at.
    bool merges = text_starts_with(name, "cvt") || text_starts_with(name, "sqrts") ||
                  text_equal(name, "movsd") || text_equal(name, "movss");
    if (merges && count > 1) {
        inputs[0] = inputs[count - 1];
        inputs[1] = inputs[2] = (struct operand){ 0 };
    }
    // The last digit of the name tells which operand is added.
    if (operation->kind == OPERATION_MULTIPLY_ADD && count == 3) {
        size_t addend = strstr(name, "132") ? 1 : strstr(name, "213") ? 2 : 0;
        struct operand first = inputs[0];
        inputs[0] = inputs[addend];
        inputs[addend] = first;
    }
}

static void add_operands(struct operation *operation, const ZydisDecodedInstruction *instruction,
                         const ZydisDecodedOperand *operands, uint64_t address)
{
    // A multiplication or division with one operand works on registers that it does not name.
    bool is_plain = operation->kind != OPERATION_OTHER && operation->kind != OPERATION_DIVIDE;
    size_t count = is_plain ? instruction->operand_count_visible : instruction->operand_count;
    for (size_t i = 0, inputs = 0; i < count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        struct operand converted = convert(operand, address + instruction->length);
        bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
        if (is_register && (!converted.base || operand->reg.value == ZYDIS_REGISTER_K0))
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && !operation->result.kind)
            operation->result = converted;
        bool is_read =
            operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE) ||
            converted.kind == OPERAND_SUM;
        if (is_read && inputs < OPERATION_INPUTS)
            operation->inputs[inputs++] = converted;
    }
}

struct operation x86_64_describe(struct bytes code, uint64_t address)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &instruction, operands)))
        return (struct operation){ .kind = OPERATION_LEAVE };
    struct operation operation = { .kind = integer_kind(&instruction) };
    ZydisMnemonic mnemonic = instruction.mnemonic;
    if (operation.kind == OPERATION_CALL)
        operation.result =
            (struct operand){ OPERAND_REGISTER, .base = register_number(ZYDIS_REGISTER_RAX) };
    if (operation.kind >= OPERATION_BRANCH || mnemonic == ZYDIS_MNEMONIC_NOP ||
        mnemonic == ZYDIS_MNEMONIC_PUSH)
        return operation;
    add_operands(&operation, &instruction, operands, address);
    struct operand *inputs = operation.inputs;
    const char *name = ZydisMnemonicGetString(mnemonic);
    bool has_vector =
        operation.result.kind == OPERAND_REGISTER && operation.result.base >= FIRST_VECTOR;
    for (size_t i = 0; i < OPERATION_INPUTS; i++)
        has_vector |= inputs[i].kind == OPERAND_REGISTER && inputs[i].base >= FIRST_VECTOR;
    if (has_vector)
        describe_vector(&operation, name);
    if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC)
        inputs[1] = (struct operand){ OPERAND_SUM, .offset = 1 };
    if (mnemonic == ZYDIS_MNEMONIC_CDQE)
        operation.kind = OPERATION_COPY;
    if (strstr(name, "xor") && inputs[0].kind == OPERAND_REGISTER &&
        inputs[1].kind == OPERAND_REGISTER && inputs[0].base == inputs[1].base)
        return (struct operation){ OPERATION_COPY, .result = operation.result,
                                   .inputs = { { .kind = OPERAND_SUM } } };
    return operation;
}
