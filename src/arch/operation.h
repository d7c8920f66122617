// What one instruction computes, in terms that any architecture has. It is exact for what compilers
// use to step through arrays, and otherwise only says which values depend on which.
#pragma once

#include "base/memory.h"

enum {
    OPERATION_REGISTERS = 81, // numbered from 1; a register and its parts are one
    OPERATION_INPUTS = 4,
};

enum operation_kind {
    OPERATION_OTHER,
    OPERATION_COPY, // also a load, a store, or a change of an integer's width
    OPERATION_SHIFT_LEFT,
    OPERATION_COMPARE,
    OPERATION_SELECT, // one of two floating-point inputs, by the last comparison

    OPERATION_ADD,
    OPERATION_SUBTRACT, // the second input from the first
    OPERATION_MULTIPLY,
    OPERATION_MULTIPLY_ADD, // the first input, plus or minus the product of the others
    OPERATION_EXTREME,      // the smaller or the larger
    OPERATION_DIVIDE,       // or a square root
    OPERATION_ARITHMETIC,   // any other

    OPERATION_BRANCH, // to its target, or on; by its input, or else by the last comparison
    OPERATION_JUMP,
    OPERATION_CALL,
    OPERATION_LEAVE, // a return, a trap, or a jump to an unknown place
};

struct operand {
    enum {
        OPERAND_NONE,
        OPERAND_REGISTER, // `base`
        OPERAND_SUM,      // base + index × scale + offset, of which any may be 0
        OPERAND_MEMORY,   // at that sum
    } kind;
    uint8_t base, index, scale;
    uint8_t size;     // in bytes; the first of a pair in memory counts both, and the second 0
    bool is_variable; // memory that is a global, or in the stack frame; or the address of such
    int64_t offset;
};

struct operation {
    enum operation_kind kind;
    uint8_t float_bits;   // of each number, if it computes with floating-point ones; else 0
    uint16_t vector_bits; // if it computes with several at once; else 0
    bool is_scalable;     // the CPU chooses the vectors' width, and `vector_bits` is the least
    struct operand result, inputs[OPERATION_INPUTS];
    struct operand second_result; // in a copy, that of the second input
    struct operand advance;       // a sum that afterwards replaces its own base register
};

static inline bool operation_is_arithmetic(const struct operation *operation)
{
    return operation->kind >= OPERATION_ADD && operation->kind <= OPERATION_ARITHMETIC;
}
