// The architecture that this build records on. This is the only header that chooses one; the rest
// of the program uses the neutral names below, which are constants and inline functions.
//
// The other headers in this folder declare what each architecture's folder implements with its
// knowledge of machine code. The agent includes only this one.
//
// An architecture's own header defines:
//
//     ARCH_NAME                  as a profile states it
//     REGISTER_COUNT             the general registers and the program counter, by DWARF number
//     REGISTER_PC, _SP, _FP      the program counter, the stack pointer and the frame pointer
//     REGISTER_LINK              where a call leaves its return address, or else REGISTER_PC
//     PRESERVED_REGISTERS        the set that a call preserves, apart from the stack pointer
//     PRESERVED_LIST, _COUNT     the same, as an initializer
//     preserved_set              an integer with a bit for each entry of that list
//     ARCH_TABLES_MAY_BE_COARSE  whether compilers' tables may leave out prologues and epilogues
//     ARCH_JUMP_BUFFER_WORDS     how much of glibc's jmp_buf holds general registers
//     ARCH_RED_ZONE              how far below the stack pointer a popped register may still lie
//     ARCH_SMALLEST_PAGE         a step that is safe when probing memory
//     ARCH_LARGEST_PAGE          an alignment that is safe in a layout fixed at compile time
//     arch_page_size()           the running kernel's, for mappings and protections
//     arch_return_address()      a saved return address, less any bits that are no part of it
//     arch_cfi_is_ignored()      its own call frame instructions that unwinding can pass over
//     arch_store_registers()     the machine code of arch_capture_registers(), below
//     ARCH_JUMP_SIZE, _REACH     of the direct jump that redirects a function; well within reach
//     ARCH_STUB_SIZE             of the stub that it leads to: see arch/entry_patch.h
//     ARCH_ELF_MACHINE           e_machine
//     ARCH_FIXED_LOAD_ADDRESS    where the linker puts a program that is not position-independent
//     ARCH_RELOCATION_*          the dynamic relocation types that every architecture has
//     ARCH_PERF_REGISTER_*       what to ask perf events for, and the order in which it comes
//     ARCH_PERF_BREAKPOINT_LENGTH  what perf events want as the size of an instruction
//     ARCH_SYSCALL_ARGUMENTS     the registers of a system call's six arguments
//     ARCH_OLDER_SYSCALLS        the calls that newer architectures lack, with their successors
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A set of registers has a bit for each.
typedef uint64_t register_set;
#define REGISTER_BIT(number) ((register_set)1 << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)
// What every snapshot of a thread has.
#define ESSENTIAL_REGISTERS (REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP))

#if defined(__x86_64__)
#include "arch/x86_64/arch.h"
#elif defined(__aarch64__)
#include "arch/aarch64/arch.h"
#else
#error "Auger has not been ported to this architecture"
#endif

#define ARCH_HAS_LINK_REGISTER (REGISTER_LINK != REGISTER_PC)

// A thread's registers.
struct registers {
    uint64_t value[REGISTER_COUNT];
    register_set known; // includes ESSENTIAL_REGISTERS
};

static inline bool register_is_known(const struct registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

// The registers that unwinding needs, as they are at this point of the calling function.
static inline __attribute__((always_inline)) void arch_capture_registers(struct registers *out)
{
    arch_store_registers(out->value);
    out->known = PRESERVED_REGISTERS | ESSENTIAL_REGISTERS;
}

static inline uint64_t arch_page_start(uint64_t address)
{
    return address & -arch_page_size();
}
