// Where a function keeps one of its arguments at each instruction, found by following every path
// through its machine code. That needs no debug information, so it serves any compiler's output.
#pragma once

#include "arch/code.h"
#include "base/vec.h"

enum {
    REGISTER_ARGUMENTS = 6, // only so many can be followed
    ARGUMENT_POINTEE = 8,   // added to an index: the word that the function reads at that address
    MOST_ARGUMENT_SLOTS = 32,
    MOST_VALUE_PLACES = 4
};

// A register, or the word at `offset` from the address in it.
struct value_place {
    uint8_t number;
    bool is_in_memory;
    int32_t offset;
};

// What holds from an address up to that of the next change.
struct argument_copies {
    uint64_t address;
    uint32_t registers, slots; // a bit for each that holds a copy
};

struct argument_trail {
    struct value_place slots[MOST_ARGUMENT_SLOTS]; // the stack slots that it is ever copied to
    size_t slot_count;
    VEC(struct argument_copies) changes;
};

// Follows the integer or pointer argument with that index, through the function from `start` up to
// `limit`. Free the result with vec_free on `changes`.
struct argument_trail argument_follow(struct code_sections sections, uint64_t start, uint64_t limit,
                                      unsigned index);

// The places that hold the argument before the instruction at `address`, stack slots first. The
// last byte of a call stands for the time during that call. Returns how many there are.
//
// A slot may also be changed through a pointer, which is not seen. So check what is found there.
size_t argument_places(const struct argument_trail *trail, uint64_t address,
                       struct value_place places[MOST_VALUE_PLACES]);

// The place that a function copied an argument from, just before the call that returns to
// `return_address`, if that place lasts through the call. A callee that has dropped its argument
// often leaves it there.
bool argument_source(struct code_sections sections, uint64_t start, uint64_t return_address,
                     unsigned index, struct value_place *place);
