// An AArch64 instruction as assembly text, and that text taken apart. Capstone's structures for
// operands are not used, since they change between its versions and the syntax does not.
#pragma once

#include "arch/decoder.h"

enum {
    AARCH64_SIZE = 4, // of every instruction
    AARCH64_TERMS = 5,

    // Registers, as an operation numbers them. The zero register is 0.
    AARCH64_X0 = 1,
    AARCH64_FP = AARCH64_X0 + 29,
    AARCH64_SP = AARCH64_X0 + 31,
    AARCH64_V0 = AARCH64_SP + 1,
    AARCH64_P0 = AARCH64_V0 + 32,
};

// One operand as it is written, with any shift that follows it.
struct aarch64_term {
    struct operand operand; // a list of registers is its first, with the size of all
    uint8_t element_bits;   // of a number in a floating-point or vector register
    uint16_t vector_bits;   // 0 for one element; the least that it can be, if scalable
    bool is_scalable;
    bool is_lane;    // one element of a vector
    bool is_opaque;  // shifted in a way that `operand` cannot state
    bool is_written; // of an address: it goes back into its base register
};

struct aarch64_syntax {
    char name[32];
    struct aarch64_term terms[AARCH64_TERMS]; // without predicates, conditions and options
    size_t count;
    bool merges; // a predicate keeps some of the result's old elements
};

// Both fail for what is no instruction. `text` has DECODED_TEXT_SIZE bytes.
bool aarch64_print(struct bytes code, uint64_t address, char *text);
bool aarch64_parse(struct bytes code, uint64_t address, struct aarch64_syntax *syntax);

// The `describe` of this architecture's decoder.
struct operation aarch64_describe(struct bytes code, uint64_t address);
