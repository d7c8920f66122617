// A forward data-flow analysis: a place holds the argument only if it does on every path.
#include "arch/aarch64/instruction.h"
#include "arch/argument_trail.h"

enum {
    LONGEST_FUNCTION = 1 << 17
};

struct state {
    uint32_t registers, slots;
    bool is_reached;
};

struct flow {
    struct argument_trail *trail;
    const struct argument_trail *pointer; // of the address, when its pointee is followed
    uint64_t start;
    VEC(struct state) states; // before each instruction
    u32_vec waiting;
};

// Where a load or a store has its first word, or its second.
static bool is_in_frame(const struct instruction *instruction, unsigned word,
                        struct value_place *place)
{
    *place = (struct value_place){ instruction->base, true,
                                   (int32_t)(instruction->target + word * WORD_SIZE) };
    return instruction->base == R_FP || instruction->base == R_SP;
}

static bool holds(uint32_t registers, uint8_t number)
{
    return number < R_PC && registers >> number & 1;
}

static bool loads_argument(const struct flow *flow, uint64_t address,
                           const struct instruction *load, unsigned word, struct state state)
{
    struct value_place place;
    if (flow->pointer && !word && !load->amount &&
        holds(trail_copies_at(flow->pointer, address).registers, load->base))
        return true;
    return is_in_frame(load, word, &place) &&
           state.slots & trail_slot_at(flow->trail, place, false);
}

static struct state execute(const struct flow *flow, uint64_t address,
                            const struct instruction *instruction, struct state state)
{
    struct value_place place;
    uint32_t gained = 0;
    if (instruction->kind == INSTRUCTION_STORE && is_in_frame(instruction, 0, &place))
        state.slots &= ~trail_slots_within(flow->trail, place, instruction->size);
    for (unsigned word = 0; word < ARRAY_LEN(instruction->data); word++) {
        uint8_t data = instruction->data[word];
        if (data >= R_SP)
            continue;
        if (instruction->kind == INSTRUCTION_STORE && holds(state.registers, data) &&
            is_in_frame(instruction, word, &place))
            state.slots |= trail_slot_at(flow->trail, place, true);
        if (instruction->kind == INSTRUCTION_LOAD
                ? loads_argument(flow, address, instruction, word, state)
                : instruction->kind == INSTRUCTION_ADD && !instruction->amount &&
                      holds(state.registers, instruction->base))
            gained |= 1U << data;
    }
    for (int base = R_FP; base <= R_SP; base++)
        if (instruction->written >> base & 1)
            state.slots &= ~trail_slots_based_on(flow->trail, base);
    state.registers = (state.registers & ~(uint32_t)instruction->written) | gained;
    return state;
}

// A state can only lose bits, so the analysis ends.
static void reach(struct flow *flow, uint64_t address, struct state state)
{
    uint64_t index = (address - flow->start) / INSTRUCTION_SIZE;
    if (index >= flow->states.len)
        return;
    struct state *known = &flow->states.items[index];
    if (known->is_reached) {
        state.registers &= known->registers;
        state.slots &= known->slots;
        if (state.registers == known->registers && state.slots == known->slots)
            return;
    }
    *known = state;
    vec_push(&flow->waiting, (uint32_t)index);
}

static void follow(struct flow *flow, struct code_sections sections)
{
    while (flow->waiting.len) {
        uint64_t index = flow->waiting.items[--flow->waiting.len];
        uint64_t address = flow->start + index * INSTRUCTION_SIZE;
        struct instruction next = instruction_at(sections, address);
        struct state state = execute(flow, address, &next, flow->states.items[index]);
        if (instruction_jumps_to_target(&next))
            reach(flow, next.target, state);
        if (instruction_goes_on(&next))
            reach(flow, address + INSTRUCTION_SIZE, state);
    }
}

static void keep_change(struct argument_trail *trail, uint64_t address, struct state state)
{
    struct argument_copies last = trail_copies_at(trail, address);
    if (state.registers != last.registers || state.slots != last.slots)
        vec_push(&trail->changes,
                 (struct argument_copies){ address, state.registers, state.slots });
}

// What no path reaches, such as the cases of a switch, holds nothing.
static void keep_changes(const struct flow *flow, struct code_sections sections)
{
    uint64_t address = flow->start;
    vec_for_each (state, &flow->states) {
        struct instruction next = instruction_at(sections, address);
        keep_change(flow->trail, address, *state);
        address += INSTRUCTION_SIZE;
        if (instruction_calls(&next))
            keep_change(flow->trail, address - 1, execute(flow, address, &next, *state));
    }
    keep_change(flow->trail, address, (struct state){ 0 });
}

struct argument_trail argument_follow_from(struct code_sections sections, uint64_t start,
                                           uint64_t limit, unsigned index,
                                           const struct argument_trail *pointer)
{
    struct argument_trail trail = { 0 };
    if (limit - start > LONGEST_FUNCTION)
        return trail;
    struct flow flow = { .trail = &trail, .pointer = pointer, .start = start };
    vec_resize(&flow.states, (limit - start) / INSTRUCTION_SIZE);
    reach(&flow, start,
          (struct state){ .registers = pointer ? 0 : 1U << index, .is_reached = true });
    follow(&flow, sections);
    keep_changes(&flow, sections);
    vec_free(&flow.states);
    vec_free(&flow.waiting);
    return trail;
}

static bool overwrites(const struct instruction *instruction, struct value_place source)
{
    struct value_place place;
    return instruction->written >> source.number & 1 ||
           (source.is_in_memory && instruction->kind == INSTRUCTION_STORE &&
            is_in_frame(instruction, 0, &place) &&
            places_overlap(source, place, instruction->size));
}

static bool loads_from_lasting_place(const struct instruction *instruction, unsigned passed,
                                     struct value_place *source)
{
    if (instruction->kind == INSTRUCTION_LOAD)
        return (instruction->data[0] == passed || instruction->data[1] == passed) &&
               is_in_frame(instruction, instruction->data[1] == passed, source);
    *source = (struct value_place){ .number = instruction->base };
    return instruction->kind == INSTRUCTION_ADD && !instruction->amount &&
           holds(PRESERVED_REGISTERS, instruction->base);
}

// Reads back from the call, as far as the straight run of code before it goes.
bool argument_source(struct code_sections sections, uint64_t start, uint64_t return_address,
                     unsigned index, struct value_place *place)
{
    uint64_t call = return_address - INSTRUCTION_SIZE, at = call;
    struct instruction last = instruction_at(sections, call);
    if (index >= REGISTER_ARGUMENTS || call - start > LONGEST_FUNCTION || !instruction_calls(&last))
        return false;
    do {
        at -= INSTRUCTION_SIZE;
        last = instruction_at(sections, at);
        if (at - start > call - start || !instruction_goes_on(&last))
            return false;
    } while (!(last.written >> index & 1));
    if (!loads_from_lasting_place(&last, index, place))
        return false;
    for (; at < call; at += INSTRUCTION_SIZE) {
        struct instruction next = instruction_at(sections, at);
        if (overwrites(&next, *place))
            return false;
    }
    return true;
}
