// The ELF relocations in a JIT's object files, by their type.
#pragma once

#include "base/memory.h"

// What a relocation in debug information or in an unwind table stores.
struct data_relocation {
    uint8_t width;    // in bytes; 0 for a type that has no place there
    bool is_relative; // to the place where it is stored
};

struct data_relocation relocation_in_data(uint32_t type);

// The address that a linker put into the code at `place`, or 0 when that cannot be told. `linked`
// is the code from there on, as it runs.
uint64_t relocation_linked_address(uint32_t type, struct bytes linked, uint64_t place);
