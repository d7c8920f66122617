// AArch64, with its standard calling convention. arch/arch.h includes this, and explains each name.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCH_NAME "aarch64"

// x0 to x30 are 0 to 30. The R_ names are for arch/aarch64 folders alone.
enum register_number {
    R_FP = 29,
    R_LR, // the link register: a call leaves its return address here, and not on the stack
    R_SP,
    R_PC,
    REGISTER_COUNT,
    REGISTER_PC = R_PC,
    REGISTER_SP = R_SP,
    REGISTER_FP = R_FP,
    REGISTER_LINK = R_LR
};

#define PRESERVED_LIST 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, R_FP
typedef uint16_t preserved_set;

enum {
    PRESERVED_COUNT = 11,
    PRESERVED_REGISTERS = ((1 << PRESERVED_COUNT) - 1) << 19,
    ARCH_TABLES_MAY_BE_COARSE = true, // as LLVM's were until version 15, and are on request
    ARCH_JUMP_BUFFER_WORDS = 14,
    ARCH_RED_ZONE = 0,
    ARCH_SMALLEST_PAGE = 4096,
    ARCH_LARGEST_PAGE = 65536,
    ARCH_FIXED_LOAD_ADDRESS = 0x400000,
    ARCH_JUMP_SIZE = 4,
    ARCH_JUMP_REACH = 1 << 26,
    ARCH_STUB_SIZE = 192,
};

static inline uint64_t arch_page_size(void)
{
    extern int getpagesize(void); // <unistd.h> would take common names from every file
    return (uint64_t)getpagesize();
}

// A signature takes the bits that this kernel's addresses leave free. `xpaclri` knows which, and
// does nothing on a CPU that cannot sign. The mask is for another machine's recording.
static inline uint64_t arch_return_address(uint64_t saved)
{
    register uint64_t link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link));
    return link & ((UINT64_C(1) << 48) - 1);
}

// DW_CFA_AARCH64_negate_ra_state, and its form _with_pc: they say where a return address is signed.
static inline bool arch_cfi_is_ignored(uint8_t instruction)
{
    return instruction == 0x2d || instruction == 0x2c;
}

static inline __attribute__((always_inline)) void arch_store_registers(uint64_t *values)
{
    // To name x30 as changed makes even a leaf function save it, where its table says.
    __asm__ volatile("stp x19, x20, [%0, 19*8]; stp x21, x22, [%0, 21*8];"
                     "stp x23, x24, [%0, 23*8]; stp x25, x26, [%0, 25*8];"
                     "stp x27, x28, [%0, 27*8]; str x29, [%0, 29*8];"
                     "mov x16, sp; adr x17, .; stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(values)
                     : "x16", "x17", "x30", "memory");
}

// These need <elf.h> where they are used.
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_RELOCATION_POINTER R_AARCH64_ABS64
#define ARCH_RELOCATION_GLOB_DAT R_AARCH64_GLOB_DAT
#define ARCH_RELOCATION_JUMP_SLOT R_AARCH64_JUMP_SLOT

// Linux. Perf events and signal contexts both have the registers in DWARF's order.
#define ARCH_PERF_REGISTER_MASK ALL_REGISTERS
#define ARCH_PERF_REGISTER_ORDER                                                                  \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, \
        26, 27, 28, R_FP, R_LR, R_SP, R_PC
#define ARCH_PERF_BREAKPOINT_LENGTH 4
#define ARCH_SYSCALL_ARGUMENTS 0, 1, 2, 3, 4, 5
#define ARCH_OLDER_SYSCALLS(PAIR)

// Where Linux puts x0 in a signal's ucontext_t. For arch/aarch64 folders alone.
#define SIGNAL_CONTEXT_OFFSET 184
