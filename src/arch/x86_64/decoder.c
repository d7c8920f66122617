// Decodes x86-64 with Zydis, in Intel syntax.
#include "arch/decoder.h"

#include "arch/x86_64/operation.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <stdio.h>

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

const struct decoder x86_64_decoder = { "x86_64", EM_X86_64, decode, x86_64_describe };
