// Finds the size of a function's frame by following every path through its code.
#include "arch/frames.h"
#include "base/vec.h"

#include <Zydis/Zydis.h>

enum {
    LONGEST_FUNCTION = 1 << 18,
    LARGEST_FRAME = 1 << 28
};

enum stage {
    UNREACHED,
    FRAMELESS, // before the frame pointer is set, or after it is restored
    FRAMED
};

struct state {
    enum stage stage;
    struct frame_extent extent;
};

static const struct state unbounded = { FRAMED, { 0, FRAME_UNBOUNDED } };

struct flow {
    uint64_t start;
    VEC(struct state) states; // by offset
    u32_vec waiting;
    u64_vec gaps;           // what follows a jump or a return
    uint64_t gap;           // the offset of the one being tried, or 0
    struct state at_switch; // at the jumps through tables
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Paths that disagree leave nothing known, so a state changes at most twice.
static struct state joined(struct state known, struct state added)
{
    return known.stage == UNREACHED || memcmp(&known, &added, sizeof added) == 0 ? added
                                                                                 : unbounded;
}

static void reach(struct flow *flow, uint64_t address, struct state state)
{
    if (address - flow->start >= flow->states.len)
        return;
    struct state *known = &flow->states.items[address - flow->start];
    state = joined(*known, state);
    if (memcmp(known, &state, sizeof state) == 0)
        return;
    *known = state;
    vec_push(&flow->waiting, (uint32_t)(address - flow->start));
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
               wanted;
}

static bool writes(const struct flow *flow, ZydisRegister wanted)
{
    for (size_t i = 0; i < flow->instruction.operand_count; i++)
        if (flow->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            is_register(&flow->operands[i], wanted))
            return true;
    return false;
}

static struct state grown(struct state state, int64_t least, int64_t slack)
{
    least += state.extent.least;
    slack += state.extent.slack;
    if (least < 0 || least > LARGEST_FRAME || slack < 0 || slack > LARGEST_FRAME)
        return unbounded;
    return (struct state){ FRAMED, { (int32_t)least, (int32_t)slack } };
}

static struct state execute(const struct flow *flow, struct state state)
{
    const ZydisDecodedOperand *first = &flow->operands[0], *second = &flow->operands[1];
    ZydisMnemonic mnemonic = flow->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(first, ZYDIS_REGISTER_RBP) &&
        is_register(second, ZYDIS_REGISTER_RSP))
        return (struct state){ .stage = FRAMED };
    if (state.stage == FRAMELESS || writes(flow, ZYDIS_REGISTER_RBP))
        return (struct state){ .stage = FRAMELESS };
    if (mnemonic == ZYDIS_MNEMONIC_CALL || !writes(flow, ZYDIS_REGISTER_RSP))
        return state;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        return grown(state, mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : -8, 0);
    if (flow->instruction.operand_count_visible != 2 ||
        second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return unbounded;
    int64_t amount = (int32_t)second->imm.value.s;
    if (mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD)
        return grown(state, mnemonic == ZYDIS_MNEMONIC_SUB ? amount : -amount, 0);
    return mnemonic == ZYDIS_MNEMONIC_AND ? grown(state, 0, -amount - 8) : unbounded;
}

static bool is_padding(const struct flow *flow, uint32_t offset)
{
    return offset && offset == flow->gap && flow->instruction.mnemonic == ZYDIS_MNEMONIC_NOP;
}

static void follow(struct flow *flow, struct code_sections sections)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    while (flow->waiting.len) {
        uint32_t offset = flow->waiting.items[--flow->waiting.len];
        struct bytes code = code_at(sections, flow->start + offset);
        if (!code.size || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
                                                               &flow->instruction, flow->operands)))
            continue;
        uint64_t next = flow->start + offset + flow->instruction.length;
        struct state state = execute(flow, flow->states.items[offset]);
        ZydisInstructionCategory category = flow->instruction.meta.category;
        bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;
        if ((jumps || category == ZYDIS_CATEGORY_COND_BR) &&
            flow->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            reach(flow, next + flow->operands[0].imm.value.u, state);
        else if (jumps && state.stage == FRAMED)
            flow->at_switch = joined(flow->at_switch, state);
        if (jumps || category == ZYDIS_CATEGORY_RET ||
            flow->instruction.mnemonic == ZYDIS_MNEMONIC_UD2 || is_padding(flow, offset))
            vec_push(&flow->gaps, next);
        else
            reach(flow, next, state);
    }
}

// Code that no direct jump leads to is a case of a switch.
static void follow_cases(struct flow *flow, struct code_sections sections)
{
    for (size_t i = 0; i < flow->gaps.len && flow->at_switch.stage == FRAMED; i++) {
        uint64_t offset = flow->gaps.items[i] - flow->start;
        if (offset < flow->states.len && flow->states.items[offset].stage == UNREACHED) {
            flow->gap = offset;
            reach(flow, flow->start + offset, flow->at_switch);
            follow(flow, sections);
        }
    }
}

struct frame_extent frame_extent_at(struct code_sections sections, uint64_t start, uint64_t limit,
                                    uint64_t address)
{
    if (address < start || address >= limit || limit - start > LONGEST_FUNCTION)
        return unbounded.extent;
    struct flow flow = { .start = start };
    vec_resize(&flow.states, limit - start);
    reach(&flow, start, (struct state){ .stage = FRAMELESS });
    follow(&flow, sections);
    follow_cases(&flow, sections);
    struct state state = flow.states.items[address - start];
    vec_free(&flow.states);
    vec_free(&flow.waiting);
    vec_free(&flow.gaps);
    return state.stage == FRAMED ? state.extent : unbounded.extent;
}

struct frame_extent frame_extent_in(struct section code, uint64_t address)
{
    static const uint8_t prologue[] = { 0x55, 0x48, 0x89, 0xe5 }; // push %rbp; mov %rsp,%rbp
    size_t end = MIN(address - code.address, code.bytes.size);
    for (; end >= sizeof prologue; end--)
        if (memcmp(code.bytes.data + end - sizeof prologue, prologue, sizeof prologue) == 0)
            return frame_extent_at((struct code_sections){ &code, 1 },
                                   code.address + end - sizeof prologue,
                                   code.address + code.bytes.size, address);
    return unbounded.extent;
}
