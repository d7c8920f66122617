// Waits in glibc's `syscall`, a leaf whose return address the kernel does not show, and then spins.
// Each lasts the given seconds, or more. It prints the nanoseconds that each wait took.
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct timespec length;
static volatile long sink;

SEPARATE static void once(void)
{
    sink = syscall(SYS_nanosleep, &length, NULL); // once's wait
}

SEPARATE static void twice(void)
{
    sink = syscall(SYS_getpid);
    sink = syscall(SYS_nanosleep, &length, NULL);
}

// These two end in jumps, and so are on no stack.
__attribute__((noinline)) static long to_leaf(void)
{
    return syscall(SYS_nanosleep, &length, NULL);
}

SEPARATE static void between_jumps(void)
{
    sink = to_leaf();
}

__attribute__((noinline)) static void to_caller(void)
{
    between_jumps();
}

SEPARATE static void by_pointer(void)
{
    sink = syscall(SYS_nanosleep, &length, NULL) + 1;
}

SEPARATE static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// It calls the leaf too, and must not be taken for the caller.
SEPARATE static void waits(void)
{
    void (*volatile pointer)(void) = by_pointer;
    long times[5] = { now_ns() };
    once();
    times[1] = now_ns();
    twice();
    times[2] = now_ns();
    to_caller();
    times[3] = now_ns();
    pointer();
    times[4] = now_ns();
    sink = syscall(SYS_getpid);
    for (int i = 0; i < 4; i++)
        printf("%ld\n", times[i + 1] - times[i]);
}

#define SPIN(instruction) \
    BURN(seconds, 10000, for (long i = 0; i < steps && sink; i++) __asm__ volatile(instruction))

SEPARATE static void with_isb(double seconds)
{
    SPIN("isb");
}

SEPARATE static void with_nop(double seconds)
{
    SPIN("nop");
}

int main(int argc, char **argv)
{
    double seconds = strtod(argv[argc - 1], NULL);
    length.tv_nsec = (long)(seconds * 1e9);
    waits();
    with_isb(seconds / 10);
    with_nop(seconds / 10);
    return 0;
}
