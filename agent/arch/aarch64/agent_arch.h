// The agent's AArch64 code. arch/agent_arch.h includes this, and explains each function.
#pragma once

#include "arch/arch.h"

#include <linux/audit.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#define ARCH_SECCOMP_NAME AUDIT_ARCH_AARCH64
#define ARCH_SYS_POLL SYS_ppoll
#define ARCH_SMALLEST_SIGNAL_STACK 5120
// Both places are drawn from only 1 GB, so one process in a thousand has them close together.
#define ARCH_KEEPS_STACK_GAP false

static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static inline long raw_poll(struct pollfd *wanted, int timeout_ms)
{
    struct timespec limit = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
    return agent_syscall(ARCH_SYS_POLL, (long)wanted, 1, timeout_ms < 0 ? 0 : (long)&limit, 0, 0,
                         0);
}

static inline void arch_copy_memory(void *out, uint64_t start, size_t size)
{
    __asm__ volatile("   b 2f\n"
                     "1: ldp x16, x17, [%1], 16; stp x16, x17, [%0], 16\n"
                     "2: subs %2, %2, 16; b.hs 1b\n"
                     "   adds %2, %2, 16; b.eq 4f\n"
                     "3: ldrb w16, [%1], 1; strb w16, [%0], 1; subs %2, %2, 1; b.ne 3b\n"
                     "4:"
                     : "+r"(out), "+r"(start), "+r"(size)
                     :
                     : "x16", "x17", "cc", "memory");
}

_Static_assert(offsetof(ucontext_t, uc_mcontext.regs) == SIGNAL_CONTEXT_OFFSET,
               "the unwinder reads signal frames at this offset");

static inline void arch_context_registers(struct registers *out, const ucontext_t *context)
{
    arch_copy_memory(out->value, (uint64_t)context + SIGNAL_CONTEXT_OFFSET, sizeof out->value);
    out->known = ALL_REGISTERS;
}

static inline uint64_t arch_context_pc(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

static inline _Noreturn void arch_begin_stack_at(void *top, uint64_t function)
{
    // A function's landing pad takes a jump only through x16 or x17.
    register uint64_t x16 __asm__("x16") = function;
    register void *x17 __asm__("x17") = top;
    __asm__ volatile("mov sp, %0; mov x29, xzr; mov x30, xzr; br %1"
                     :
                     : "r"(x17), "r"(x16)
                     : "memory");
    __builtin_unreachable();
}

static inline uint64_t arch_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline uint64_t arch_jump_target(const uint8_t *jump, uint64_t address)
{
    uint32_t instruction;
    memcpy(&instruction, jump, sizeof instruction);
    return address + (uint64_t)((int32_t)(instruction << 6) >> 4);
}

static inline bool arch_is_entry_of(uint64_t function, uint64_t address)
{
    // Only a `bti` may be passed over. The other landing pads sign the return address.
    return address == function ||
           (address == function + 4 && (*(const uint32_t *)function & ~0xc0U) == 0xd503241f);
}

static inline bool arch_has_shadow_stack(void)
{
    // `chkfeat` clears this bit under a guarded control stack. On older processors it does nothing.
    register uint64_t absent __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(absent));
    return !absent;
}
