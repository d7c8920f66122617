// The agent's x86-64 code. arch/agent_arch.h includes this, and explains each function.
#pragma once

#include "arch/arch.h"

#include <linux/audit.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define ARCH_SECCOMP_NAME AUDIT_ARCH_X86_64
#define ARCH_SYS_POLL SYS_poll
#define ARCH_SMALLEST_SIGNAL_STACK 2048
#define ARCH_KEEPS_STACK_GAP true

static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline long raw_poll(struct pollfd *wanted, int timeout_ms)
{
    return agent_syscall(ARCH_SYS_POLL, (long)wanted, 1, timeout_ms, 0, 0, 0);
}

static inline void arch_copy_memory(void *out, uint64_t start, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(out), "+S"(start), "+c"(size) : : "memory");
}

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs) == SIGNAL_CONTEXT_OFFSET,
               "the unwinder reads signal frames at this offset");

static inline void arch_context_registers(struct registers *out, const ucontext_t *context)
{
    static const uint8_t order[REGISTER_COUNT] = { SIGNAL_CONTEXT_ORDER };
    for (int i = 0; i < REGISTER_COUNT; i++)
        out->value[order[i]] = context->uc_mcontext.gregs[i];
    out->known = ALL_REGISTERS;
}

static inline uint64_t arch_context_pc(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RIP];
}

static inline _Noreturn void arch_begin_stack_at(void *top, uint64_t function)
{
    __asm__ volatile("mov %0, %%rsp; xor %%ebp, %%ebp; push $0; jmp *%1"
                     :
                     : "D"(top), "a"(function)
                     : "memory");
    __builtin_unreachable();
}

static inline uint64_t arch_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uint64_t arch_jump_target(const uint8_t *jump, uint64_t address)
{
    int32_t distance;
    memcpy(&distance, jump + 1, sizeof distance);
    return address + 1 + sizeof distance + distance;
}

static inline bool arch_is_entry_of(uint64_t function, uint64_t address)
{
    static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
    return address == function || (address == function + sizeof endbr64 &&
                                   memcmp((void *)function, endbr64, sizeof endbr64) == 0);
}

static inline bool arch_has_shadow_stack(void)
{
    // Without one, and on older processors, this does nothing.
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer != 0;
}
