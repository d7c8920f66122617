// A thread's general registers, indexed by their DWARF numbers.
#pragma once

#include <stdint.h>

enum register_number {
    R_AX,
    R_DX,
    R_CX,
    R_BX,
    R_SI,
    R_DI,
    R_BP,
    R_SP,
    R_8,
    R_9,
    R_10,
    R_11,
    R_12,
    R_13,
    R_14,
    R_15,
    R_IP,
    REGISTER_COUNT
};

#define ALL_REGISTERS ((UINT32_C(1) << REGISTER_COUNT) - 1)

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; // a bit for each; R_SP and R_IP are always among them
};
