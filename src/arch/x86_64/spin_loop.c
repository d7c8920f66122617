// Finds loops that wait for another thread, by the `pause` in them.
#include "arch/code.h"

#include "base/hash.h"
#include "base/vec.h"

#include <Zydis/Zydis.h>

#define PAUSE "\xf3\x90"

enum {
    PAUSE_SIZE = sizeof PAUSE - 1,
    NEARBY = 96, // bytes around a short loop's instruction, within which its pause is sought
    SHORT_LOOP = 24,
    LONG_LOOP = 400, // instructions
    MOST_STEPS = 6000,
};

struct step {
    uint64_t address;
    unsigned depth;
    bool has_paused;
};

struct search {
    struct code_sections sections;
    ZydisDecoder decoder;
    bool may_work;
    VEC(struct step) steps; // breadth first
    struct u64_map seen;
};

static bool does_work(const ZydisDecodedInstruction *instruction,
                      const ZydisDecodedOperand *operands)
{
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true; // as a call does, of its return address
    return instruction->meta.category == ZYDIS_CATEGORY_SYSCALL;
}

static void go_to(struct search *search, struct step from, uint64_t address)
{
    uint64_t *seen = u64_map_slot(&search->seen, (address << 2 >> 1) | from.has_paused);
    if (!*seen)
        vec_push(&search->steps, (struct step){ address, from.depth + 1, from.has_paused });
    *seen = true;
}

static void follow(struct search *search, struct step step)
{
    struct bytes code = code_at(search->sections, step.address);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!code.size ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&search->decoder, code.data, code.size, &instruction,
                                           operands)) ||
        (!search->may_work && does_work(&instruction, operands)))
        return;
    step.has_paused |= instruction.mnemonic == ZYDIS_MNEMONIC_PAUSE;
    ZydisInstructionCategory category = instruction.meta.category;
    bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;
    uint64_t next = step.address + instruction.length;
    if ((jumps || category == ZYDIS_CATEGORY_COND_BR) &&
        operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        go_to(search, step, next + operands[0].imm.value.u);
    if (!jumps && category != ZYDIS_CATEGORY_RET && category != ZYDIS_CATEGORY_INTERRUPT &&
        instruction.mnemonic != ZYDIS_MNEMONIC_UD2)
        go_to(search, step, next);
}

// Whether a way leads from the instruction, over a pause, back to it.
static bool is_on_cycle(struct code_sections sections, uint64_t address, bool may_work)
{
    struct search search = { .sections = sections, .may_work = may_work };
    ZydisDecoderInit(&search.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    vec_push(&search.steps, (struct step){ .address = address });
    bool found = false;
    for (size_t i = 0; i < MIN(search.steps.len, MOST_STEPS) && !found; i++) {
        struct step step = search.steps.items[i];
        found = step.address == address && step.has_paused;
        if (step.depth < (may_work ? LONG_LOOP : SHORT_LOOP))
            follow(&search, step);
    }
    vec_free(&search.steps);
    u64_map_deinit(&search.seen);
    return found;
}

static bool has_pause(struct code_sections sections, uint64_t start, size_t size)
{
    struct bytes code = code_at(sections, start);
    return code.size && memmem(code.data, MIN(code.size, size), PAUSE, PAUSE_SIZE);
}

// Nearly all code has no pause near it, and is not decoded at all.
static bool has_pause_nearby(struct code_sections sections, uint64_t address)
{
    size_t before = NEARBY;
    while (before && code_at(sections, address - before).size <= before)
        before--;
    return has_pause(sections, address - before, before + NEARBY);
}

bool code_spins_at(struct code_sections sections, uint64_t address, bool may_work)
{
    if (may_work || has_pause(sections, address - PAUSE_SIZE, PAUSE_SIZE) ||
        has_pause(sections, address, PAUSE_SIZE))
        return is_on_cycle(sections, address, true);
    return has_pause_nearby(sections, address) && is_on_cycle(sections, address, false);
}
