// What an instruction does to the general registers, the stack and the flow of control. Unwinding
// asks this of thousands of instructions for one site, so it takes a few masks and no disassembler.
#pragma once

#include "arch/arch.h"
#include "arch/code.h"

enum {
    INSTRUCTION_SIZE = 4,
    WORD_SIZE = 8,
    NO_REGISTER = REGISTER_COUNT, // also the zero register
    R_VENEER = 16,                // x16 and x17 are the linker's, for its stubs
};

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_ADD,          // data[0] = base + amount, which is also how a register is copied
    INSTRUCTION_ADD_REGISTER, // data[0] = base + amount × data[1]
    INSTRUCTION_CONSTANT,     // data[0] = amount
    INSTRUCTION_INSERT,       // amount replaces the 16 bits of data[0] from bit `size`
    INSTRUCTION_ADDRESS,      // data[0] = target
    INSTRUCTION_LOAD,         // `size` bytes at base + amount; then base grows by `step`
    INSTRUCTION_STORE,
    INSTRUCTION_PAUSE,
    INSTRUCTION_SYSTEM_CALL,
    INSTRUCTION_CALL,
    INSTRUCTION_CALL_REGISTER, // to base
    INSTRUCTION_BRANCH,        // to its target, or on

    // These never go on to the next instruction.
    INSTRUCTION_JUMP,
    INSTRUCTION_JUMP_REGISTER,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP, // also what lies outside the code
};

struct instruction {
    enum instruction_kind kind;
    uint8_t data[2]; // only whole general registers are named here
    uint8_t base, size;
    int32_t step;
    union {
        int64_t amount;
        uint64_t target;
    };
    register_set written; // by a call, all that it need not preserve
};

// 0, which is no instruction, past the end of `code`.
static inline uint32_t instruction_word(struct bytes code, size_t index)
{
    uint32_t word = 0;
    if (index < code.size / INSTRUCTION_SIZE)
        __builtin_memcpy(&word, code.data + index * INSTRUCTION_SIZE, sizeof word);
    return word;
}

struct instruction instruction_of(uint32_t word, uint64_t address);

static inline struct instruction instruction_at(struct code_sections sections, uint64_t address)
{
    return instruction_of(instruction_word(code_at(sections, address), 0), address);
}

// Landing pads, the signing of a return address, and padding are all hints.
static inline bool is_hint(uint32_t word)
{
    return (word & 0xfffff01f) == 0xd503201f;
}

static inline bool instruction_goes_on(const struct instruction *instruction)
{
    return instruction->kind < INSTRUCTION_JUMP;
}

static inline bool instruction_calls(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_CALL_REGISTER;
}

static inline bool instruction_jumps_to_target(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;
}

static inline bool instruction_sets_frame_pointer(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_ADD && instruction->data[0] == R_FP &&
           instruction->base == R_SP;
}
