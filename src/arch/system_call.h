// How a system call shows in registers and in machine code.
#pragma once

#include "arch/arch.h"
#include "arch/code.h"
#include "base/vec.h"

// Whether a thread entered the kernel by a system call, or has run nothing since it came back.
// `address` is that of its program counter in `sections`, which may be empty.
bool is_at_system_call(const struct registers *registers, struct code_sections sections,
                       uint64_t address);
// Makes that true on Windows, which does not keep the sign of it.
void registers_mark_system_call(struct registers *registers);

struct system_call_site {
    uint64_t return_address;
    long number; // -1 when the code does not show it
};
typedef VEC(struct system_call_site) system_call_site_vec;

// Appends what look like system calls. A few may be parts of other instructions.
void code_find_system_calls(struct section code, system_call_site_vec *sites);
