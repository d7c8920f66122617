// x86-64, with the System V calling convention. arch/arch.h includes this, and explains each name.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCH_NAME "x86_64"

// The R_ names are for arch/x86_64 folders alone.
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
    REGISTER_COUNT,
    REGISTER_PC = R_IP,
    REGISTER_SP = R_SP,
    REGISTER_FP = R_BP,
    REGISTER_LINK = R_IP
};

#define PRESERVED_LIST R_BX, R_BP, R_12, R_13, R_14, R_15
typedef uint8_t preserved_set;

enum {
    PRESERVED_COUNT = 6,
    PRESERVED_REGISTERS = 1 << R_BX | 1 << R_BP | 1 << R_12 | 1 << R_13 | 1 << R_14 | 1 << R_15,
    ARCH_TABLES_MAY_BE_COARSE = false,
    ARCH_JUMP_BUFFER_WORDS = 8,
    ARCH_RED_ZONE = 128,
    ARCH_SMALLEST_PAGE = 4096,
    ARCH_LARGEST_PAGE = 4096,
    ARCH_FIXED_LOAD_ADDRESS = 0x400000,
    ARCH_JUMP_SIZE = 5,
    ARCH_JUMP_REACH = 1 << 30,
    ARCH_STUB_SIZE = 320,
};

static inline uint64_t arch_page_size(void)
{
    return ARCH_SMALLEST_PAGE;
}

static inline uint64_t arch_return_address(uint64_t saved)
{
    return saved;
}

static inline bool arch_cfi_is_ignored(uint8_t instruction)
{
    (void)instruction;
    return false;
}

static inline __attribute__((always_inline)) void arch_store_registers(uint64_t *values)
{
    __asm__ volatile("mov %%rbx, 3*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"
                     "mov %%r12, 12*8(%0); mov %%r13, 13*8(%0); mov %%r14, 14*8(%0);"
                     "mov %%r15, 15*8(%0); lea 0(%%rip), %%rax; mov %%rax, 16*8(%0)"
                     :
                     : "r"(values)
                     : "rax", "memory");
}

// These need <elf.h> where they are used.
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_RELOCATION_POINTER R_X86_64_64
#define ARCH_RELOCATION_GLOB_DAT R_X86_64_GLOB_DAT
#define ARCH_RELOCATION_JUMP_SLOT R_X86_64_JUMP_SLOT

// Linux. The mask leaves out the flags and the segment registers.
#define ARCH_PERF_REGISTER_MASK UINT64_C(0xff01ff)
#define ARCH_PERF_REGISTER_ORDER                                                                  \
    R_AX, R_BX, R_CX, R_DX, R_SI, R_DI, R_BP, R_SP, R_IP, R_8, R_9, R_10, R_11, R_12, R_13, R_14, \
        R_15
#define ARCH_PERF_BREAKPOINT_LENGTH 8
#define ARCH_SYSCALL_ARGUMENTS R_DI, R_SI, R_DX, R_10, R_8, R_9
#define ARCH_OLDER_SYSCALLS(PAIR)      \
    PAIR(SYS_pause, SYS_rt_sigsuspend) \
    PAIR(SYS_vfork, SYS_clone)         \
    PAIR(SYS_poll, SYS_ppoll)          \
    PAIR(SYS_select, SYS_pselect6)     \
    PAIR(SYS_epoll_wait, SYS_epoll_pwait)

// Where Linux puts the registers in a signal's ucontext_t. For arch/x86_64 folders alone.
#define SIGNAL_CONTEXT_OFFSET 40
#define SIGNAL_CONTEXT_ORDER                                                                      \
    R_8, R_9, R_10, R_11, R_12, R_13, R_14, R_15, R_DI, R_SI, R_BP, R_BX, R_DX, R_AX, R_CX, R_SP, \
        R_IP
