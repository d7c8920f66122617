// Decodes x86-64 with Zydis, in Intel syntax.
#include "arch/decoder.h"

#include "arch/decoders/x86_64_operation.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

static uint64_t operand_target(const ZydisDecodedInstruction *instruction,
                               const ZydisDecodedOperand *operand, uint64_t address)
{
    bool is_immediate = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    // JITs call far functions by loading their address into a register.
    if (is_immediate && instruction->raw.imm[0].size == 64)
        return operand->imm.value.u;
    bool is_relative = is_immediate ? operand->imm.is_relative
                                    : operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                          operand->mem.base == ZYDIS_REGISTER_RIP;
    ZyanU64 target = 0;
    if (is_relative)
        ZydisCalcAbsoluteAddress(instruction, operand, address, &target);
    return target;
}

static void format(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands,
                   uint64_t address, char *text)
{
    static const ZydisFormatterProperty unpadded[] = { ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                       ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                       ZYDIS_FORMATTER_PROP_IMM_PADDING };
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    for (size_t i = 0; i < ARRAY_LEN(unpadded); i++)
        ZydisFormatterSetProperty(&formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
    ZydisFormatterFormatInstruction(&formatter, instruction, operands,
                                    instruction->operand_count_visible, text, DECODED_TEXT_SIZE,
                                    address, NULL);
}

static struct decoded decode(struct bytes code, uint64_t address, char *text)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (text)
        snprintf(text, DECODED_TEXT_SIZE, "(bad)");
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &instruction, operands)))
        return (struct decoded){ .size = 1 };

    struct decoded decoded = { .size = instruction.length };
    decoded.is_branch = instruction.meta.category == ZYDIS_CATEGORY_CALL ||
                        instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
                        instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
    for (size_t i = 0; i < instruction.operand_count_visible && !decoded.target; i++)
        decoded.target = operand_target(&instruction, &operands[i], address);
    if (text)
        format(&instruction, operands, address, text);
    return decoded;
}

// Where the stub's `jmp *slot(%rip)` reads its target, or 0.
static uint64_t stub_slot(struct bytes stub, uint64_t address)
{
    enum {
        JUMP_BYTES = 6
    };
    for (size_t at = 0; at + JUMP_BYTES <= stub.size; at++) {
        if (stub.data[at] != 0xff || stub.data[at + 1] != 0x25)
            continue;
        int32_t distance;
        memcpy(&distance, stub.data + at + 2, sizeof distance);
        return address + at + JUMP_BYTES + (uint64_t)distance;
    }
    return 0;
}

static struct plt_stub plt_stub(struct section plt, uint64_t entry_size, uint64_t address)
{
    uint64_t size = entry_size == 8 ? 8 : 16, start = address - (address - plt.address) % size;
    struct bytes stub = code_at((struct code_sections){ &plt, 1 }, start);
    stub.size = MIN(stub.size, size);
    return (struct plt_stub){ start, start + size, stub_slot(stub, start) };
}

const struct decoder x86_64_decoder = {
    .architecture = "x86_64",
    .elf_machine = EM_X86_64,
    .native_flag = "-march=native",
    .decode = decode,
    .describe = x86_64_describe,
    .plt_stub = plt_stub,
    .relative_relocation = R_X86_64_RELATIVE,
    .resolver_relocation = R_X86_64_IRELATIVE,
};
