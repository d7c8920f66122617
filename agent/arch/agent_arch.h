// The agent's machine-dependent code: the twin of src/arch/arch.h, under a name that does not hide
// it. An architecture's own header defines these, all inline and async-signal-safe:
//
//     raw_syscall6()            a system call; use it through raw_syscall(), below
//     raw_poll()                waits for one descriptor, by the call ARCH_SYS_POLL
//     arch_copy_memory()        not memcpy, which a sanitizer would replace with one that objects
//     arch_context_registers()  the registers that a signal interrupted
//     arch_context_pc()         only the program counter among them
//     arch_begin_stack_at()     jumps to a function as the first frame of a stack with that top
//     arch_ticks()              a counter that is much quicker to read than the clock
//     arch_jump_target()        where the jump that patches a function's entry leads
//     arch_is_entry_of()        whether an address is a function's, or just past its landing pad
//     arch_has_shadow_stack()   whether the processor checks each return against a second stack
//     ARCH_SECCOMP_NAME         the architecture, as a seccomp filter is told it
//     ARCH_SMALLEST_SIGNAL_STACK  that the kernel accepts, in bytes
//     ARCH_KEEPS_STACK_GAP      whether mappings stay well beyond the main stack's size limit
#pragma once

// In core/calls.c.
long agent_syscall(long number, long a, long b, long c, long d, long e, long f);

#if defined(__x86_64__)
#include "arch/x86_64/agent_arch.h"
#elif defined(__aarch64__)
#include "arch/aarch64/agent_arch.h"
#else
#error "The agent has not been ported to this architecture"
#endif

#include <time.h>

// System calls that bypass libc: they leave `errno` alone, are not cancellation points, and cannot
// be intercepted by the program. A failure is a negative error number. agent/guards/seccomp.c
// lists the calls that the agent cannot do without.
#define raw_syscall(...) raw_syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define raw_syscall_padded(number, a, b, c, d, e, f, ...) \
    agent_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline void raw_sleep_us(long microseconds)
{
    struct timespec pause = { 0, microseconds * 1000 };
    raw_syscall(SYS_nanosleep, &pause);
}
