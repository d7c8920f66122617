// A forward data-flow analysis: a place holds the argument only if it does on every path.
#include "arch/arch.h"
#include "arch/argument_trail.h"

#include <Zydis/Zydis.h>

enum {
    LONGEST_FUNCTION = 1 << 17,
    WORD_SIZE = 8,
    NO_REGISTER = -1
};

static const uint8_t passed_in[REGISTER_ARGUMENTS] = { R_DI, R_SI, R_DX, R_CX, R_8, R_9 };

struct state {
    uint32_t registers, slots;
    bool is_reached;
    uint8_t length; // of the instruction there, once it is decoded
};

struct flow {
    struct argument_trail *trail;
    const struct argument_trail *pointer; // of the address, when its pointee is followed
    uint64_t start;
    VEC(struct state) states; // by offset
    u32_vec waiting;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static int number_of(ZydisRegister name)
{
    static const uint8_t by_encoding[] = { R_AX, R_CX, R_DX, R_BX, R_SP, R_BP, R_SI, R_DI,
                                           R_8,  R_9,  R_10, R_11, R_12, R_13, R_14, R_15 };
    name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool is_general = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return is_general ? by_encoding[name - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}

static int register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : NO_REGISTER;
}

static bool is_in_frame(const ZydisDecodedOperand *operand, struct value_place *place)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return false;
    int base = number_of(operand->mem.base);
    *place = (struct value_place){ (uint8_t)base, true, (int32_t)operand->mem.disp.value };
    return base == R_BP || base == R_SP;
}

static bool reads_pointee(const struct flow *flow, uint64_t address)
{
    const ZydisDecodedOperand *source = &flow->operands[1];
    int base =
        source->type == ZYDIS_OPERAND_TYPE_MEMORY ? number_of(source->mem.base) : NO_REGISTER;
    return flow->pointer && base != NO_REGISTER && source->mem.index == ZYDIS_REGISTER_NONE &&
           !source->mem.disp.value && trail_copies_at(flow->pointer, address).registers >> base & 1;
}

static bool copies_argument(const struct flow *flow, uint64_t address, struct state state)
{
    const ZydisDecodedOperand *source = &flow->operands[1];
    struct value_place place;
    if (flow->instruction.mnemonic != ZYDIS_MNEMONIC_MOV || source->size != 8 * WORD_SIZE)
        return false;
    if (register_in(source) != NO_REGISTER)
        return state.registers >> register_in(source) & 1;
    return reads_pointee(flow, address) ||
           (is_in_frame(source, &place) && state.slots & trail_slot_at(flow->trail, place, false));
}

static struct state execute(const struct flow *flow, uint64_t address, struct state state)
{
    if (flow->instruction.mnemonic == ZYDIS_MNEMONIC_CALL) {
        state.registers &= PRESERVED_REGISTERS;
        return state;
    }
    bool copies = copies_argument(flow, address, state);
    struct value_place place;
    for (size_t i = 0; i < flow->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &flow->operands[i];
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        int number = register_in(operand);
        if (number != NO_REGISTER) {
            state.registers &= ~(1U << number);
            state.slots &= ~trail_slots_based_on(flow->trail, number);
        } else if (is_in_frame(operand, &place)) {
            state.slots &= ~trail_slots_within(flow->trail, place, operand->size / 8);
        }
    }
    if (copies && register_in(&flow->operands[0]) != NO_REGISTER)
        state.registers |= 1U << register_in(&flow->operands[0]);
    else if (copies && is_in_frame(&flow->operands[0], &place))
        state.slots |= trail_slot_at(flow->trail, place, true);
    return state;
}

// A state can only lose bits, so the analysis ends.
static void reach(struct flow *flow, uint64_t offset, struct state state)
{
    if (offset >= flow->states.len)
        return;
    struct state *known = &flow->states.items[offset];
    if (known->is_reached) {
        state.registers &= known->registers;
        state.slots &= known->slots;
        if (state.registers == known->registers && state.slots == known->slots)
            return;
    }
    *known = state;
    vec_push(&flow->waiting, (uint32_t)offset);
}

static void step(struct flow *flow, uint32_t offset)
{
    uint64_t next = (uint64_t)offset + flow->instruction.length;
    struct state state = execute(flow, flow->start + offset, flow->states.items[offset]);
    flow->states.items[offset].length = flow->instruction.length;
    state.length = 0;
    ZydisInstructionCategory category = flow->instruction.meta.category;
    bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;
    if (category == ZYDIS_CATEGORY_CALL && next <= flow->states.len)
        flow->states.items[next - 1] = state;
    if ((jumps || category == ZYDIS_CATEGORY_COND_BR) &&
        flow->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        reach(flow, next + flow->operands[0].imm.value.u, state);
    if (!jumps && category != ZYDIS_CATEGORY_RET &&
        flow->instruction.mnemonic != ZYDIS_MNEMONIC_UD2)
        reach(flow, next, state);
}

static void follow(struct flow *flow, struct code_sections sections)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    // Code that overlaps itself could undo what is known of a call's last byte, without end.
    for (size_t steps = 64 * flow->states.len; flow->waiting.len; steps--) {
        if (!steps) {
            flow->states.len = 0;
            return;
        }
        uint32_t offset = flow->waiting.items[--flow->waiting.len];
        struct bytes code = code_at(sections, flow->start + offset);
        if (code.size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
                                                             &flow->instruction, flow->operands)))
            step(flow, offset);
    }
}

// What no path reaches, such as the cases of a switch, holds nothing.
static void keep_changes(const struct flow *flow)
{
    struct state last = { 0 };
    for (size_t offset = 0, covered = 0; offset <= flow->states.len; offset++) {
        struct state state =
            offset < flow->states.len ? flow->states.items[offset] : (struct state){ 0 };
        if (!state.is_reached && offset < MIN(covered, flow->states.len))
            continue;
        covered = offset + state.length;
        if (state.registers != last.registers || state.slots != last.slots)
            vec_push(
                &flow->trail->changes,
                (struct argument_copies){ flow->start + offset, state.registers, state.slots });
        last = state;
    }
}

struct argument_trail argument_follow_from(struct code_sections sections, uint64_t start,
                                           uint64_t limit, unsigned index,
                                           const struct argument_trail *pointer)
{
    struct argument_trail trail = { 0 };
    if (limit - start > LONGEST_FUNCTION)
        return trail;
    struct flow flow = { .trail = &trail, .pointer = pointer, .start = start };
    vec_resize(&flow.states, limit - start);
    reach(&flow, 0,
          (struct state){ .registers = flow.pointer ? 0 : 1U << passed_in[index],
                          .is_reached = true });
    follow(&flow, sections);
    keep_changes(&flow);
    vec_free(&flow.states);
    vec_free(&flow.waiting);
    return trail;
}

static bool overwrites(const ZydisDecodedOperand *operand, int passed, struct value_place source)
{
    struct value_place place;
    if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return false;
    if (is_in_frame(operand, &place))
        return source.is_in_memory && places_overlap(source, place, operand->size / 8);
    return register_in(operand) == passed || register_in(operand) == source.number;
}

static bool loads_from_lasting_place(const struct flow *flow, int passed,
                                     struct value_place *source)
{
    const ZydisDecodedOperand *from = &flow->operands[1];
    if (flow->instruction.mnemonic != ZYDIS_MNEMONIC_MOV ||
        register_in(&flow->operands[0]) != passed || from->size != 8 * WORD_SIZE)
        return false;
    if (register_in(from) == NO_REGISTER)
        return is_in_frame(from, source);
    *source = (struct value_place){ .number = (uint8_t)register_in(from) };
    return PRESERVED_REGISTERS >> source->number & 1;
}

// Reads straight through the function, as compilers put no data there.
bool argument_source(struct code_sections sections, uint64_t start, uint64_t return_address,
                     unsigned index, struct value_place *place)
{
    if (index >= REGISTER_ARGUMENTS || return_address - start > LONGEST_FUNCTION)
        return false;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct flow flow = { 0 };
    struct value_place loaded;
    bool is_known = false;
    for (uint64_t at = start; at < return_address; at += flow.instruction.length) {
        struct bytes code = code_at(sections, at);
        if (!code.size || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
                                                               &flow.instruction, flow.operands)))
            return false;
        ZydisInstructionCategory category = flow.instruction.meta.category;
        if (at + flow.instruction.length == return_address)
            return is_known && category == ZYDIS_CATEGORY_CALL;
        is_known &= category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_UNCOND_BR &&
                    category != ZYDIS_CATEGORY_RET;
        for (size_t i = 0; is_known && i < flow.instruction.operand_count; i++)
            is_known = !overwrites(&flow.operands[i], passed_in[index], *place);
        if (loads_from_lasting_place(&flow, passed_in[index], &loaded)) {
            *place = loaded;
            is_known = true;
        }
    }
    return false;
}
