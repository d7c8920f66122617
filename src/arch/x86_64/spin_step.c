#include "arch/spin_step.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define PAUSE "\xf3\x90"

const size_t pause_size = sizeof PAUSE - 1;

bool code_has_pause(struct bytes code)
{
    return memmem(code.data, code.size, PAUSE, pause_size);
}

static bool does_work(const ZydisDecodedInstruction *instruction,
                      const ZydisDecodedOperand *operands)
{
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true; // as a call does, of its return address
    return instruction->meta.category == ZYDIS_CATEGORY_SYSCALL;
}

struct spin_step spin_step_at(struct code_sections sections, uint64_t address)
{
    struct bytes code = code_at(sections, address);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!code.size ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &instruction, operands)))
        return (struct spin_step){ 0 };
    struct spin_step step = { .pauses = instruction.mnemonic == ZYDIS_MNEMONIC_PAUSE,
                              .works = does_work(&instruction, operands) };
    ZydisInstructionCategory category = instruction.meta.category;
    bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;
    uint64_t next = address + instruction.length;
    if ((jumps || category == ZYDIS_CATEGORY_COND_BR) &&
        operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        step.target = next + operands[0].imm.value.u;
    if (!jumps && category != ZYDIS_CATEGORY_RET && category != ZYDIS_CATEGORY_INTERRUPT &&
        instruction.mnemonic != ZYDIS_MNEMONIC_UD2)
        step.next = next;
    return step;
}

// Here they all pause.
bool code_polls_at(struct code_sections sections, uint64_t address)
{
    (void)sections;
    (void)address;
    return false;
}
