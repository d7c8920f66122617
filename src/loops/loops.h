// The hot floating-point loops of a profile's machine code: what their instructions are, and
// whether vectors could run them.
#pragma once

#include "base/buffer.h"
#include "symbols/disassembly.h"

enum loop_shape {
    LOOP_VECTORIZED,
    LOOP_SUM,         // or a product, a minimum or a maximum
    LOOP_INDEPENDENT, // no iteration needs another
    // Vectors would not help these, or cannot be shown to.
    LOOP_RECURRENCE,
    LOOP_IN_MEMORY, // a sum in a volatile variable, or in code built without optimization
    LOOP_CALLING,
    LOOP_BRANCHING,
    LOOP_SCATTERED, // it strides over memory, or looks up indices
    LOOP_SHORT,     // the code around it takes much of the time
    LOOP_SHAPES
};

extern const char *const loop_shape_names[LOOP_SHAPES];

// One instruction may be of several, such as an addition that loads its operand.
enum mix_part {
    MIX_SCALAR, // floating-point arithmetic, without divisions
    MIX_VECTOR,
    MIX_DIVISIONS, // and square roots
    MIX_LOADS,
    MIX_STORES,
    MIX_BOUNDS_CHECKS, // the comparison and the branch
    MIX_PARTS
};

extern const char *const mix_part_names[MIX_PARTS];

struct hot_loop {
    int64_t value;
    uint32_t location;   // its hottest
    uint32_t arithmetic; // the hottest location of a floating-point operation, or 0
    uint64_t low, high;  // the addresses of its first and last instructions
    enum loop_shape shape;
    uint32_t instructions, mix[MIX_PARTS]; // in one iteration, by the shortest way
    unsigned float_bits, vector_bits;      // the widest; `vector_bits` is 0 in scalar code
    bool is_scalable; // its vectors are as wide as the CPU's; where that is unknown, the least
    const struct decoder *decoder;
};

typedef VEC(struct hot_loop) hot_loop_vec;

// `values` are by location, of the samples that ended there. Returns the loops that have at least
// `least`, largest first. `loop_of_location`, unless NULL, gets their indices plus one.
hot_loop_vec hot_loops_find(const struct profile *profile, struct disassembler *disassembler,
                            const int64_t *values, int64_t least, uint32_t *loop_of_location);

// Of the CPU that the profile was recorded on; 0 when unknown.
unsigned profile_vector_bits(const struct profile *profile);
// Adds "9 instructions: scalar arithmetic 22%, ...; no vectors, where the CPU has 512 bits".
void hot_loop_describe(const struct profile *profile, const struct hot_loop *loop, buffer *out);
