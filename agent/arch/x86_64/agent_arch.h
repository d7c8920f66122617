// System calls that bypass libc: they leave `errno` alone, are not cancellation points, and cannot
// be intercepted by the program. A failure is a negative error number.
#pragma once

#include <sys/syscall.h>
#include <time.h>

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

#define raw_syscall(...) raw_syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define raw_syscall_padded(number, a, b, c, d, e, f, ...) \
    raw_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline void raw_sleep_us(long microseconds)
{
    struct timespec pause = { 0, microseconds * 1000 };
    raw_syscall(SYS_nanosleep, &pause);
}
