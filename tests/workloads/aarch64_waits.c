// Waits in glibc's `syscall`, a leaf whose return address the kernel does not show, and then spins.
// Each lasts the given seconds.
#include "burn.h"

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

// It calls the leaf too, and must not be taken for the caller.
SEPARATE static void waits(void)
{
    void (*volatile pointer)(void) = by_pointer;
    once();
    twice();
    to_caller();
    pointer();
    sink = syscall(SYS_getpid);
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
