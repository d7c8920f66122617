// Runs instructions symbolically, to see what becomes of the stack pointer and the saved registers.
#pragma once

#include "arch/aarch64/instruction.h"

enum {
    BASE_UNKNOWN = NO_REGISTER,
    BASE_ZERO, // of a constant
    MOST_SAVES = 48
};

// What a register held at the start of the run, plus an offset; or the word at that address.
struct value {
    uint8_t base;
    bool is_loaded;
    int64_t offset;
};

struct machine {
    struct value registers[R_PC];
    // Only the stores of the registers that a caller needs back.
    struct save {
        struct value address, content;
    } saves[MOST_SAVES];
    size_t save_count;
};

void machine_init(struct machine *machine);
void machine_execute(struct machine *machine, const struct instruction *instruction);

static inline bool value_is_based_on(struct value value, unsigned number)
{
    return value.base == number && !value.is_loaded;
}

static inline bool value_is_initial(struct value value, unsigned number)
{
    return value_is_based_on(value, number) && !value.offset;
}

// From `from` up to `to`. Offsets wrap around, as addresses do.
static inline int64_t value_distance(struct value from, struct value to)
{
    return (int64_t)((uint64_t)to.offset - (uint64_t)from.offset);
}
