// Spins on the time-stamp counter 24 KB down its stack, and prints the median interruption in
// microseconds. When sampling is much more frequent than the kernel's tick, that is a sample's
// cost.
#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <x86intrin.h>

enum {
    DEPTH_BYTES = 24 * 1024,
    GAPS = 2000,
    SHORTEST_GAP_CYCLES = 2000
};
static uint64_t gaps[GAPS];

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

int main(void)
{
    // The program's name is the last thing on the stack.
    size_t used = getauxval(AT_EXECFN) - (uintptr_t)__builtin_frame_address(0);
    size_t rest = used < DEPTH_BYTES ? DEPTH_BYTES - used : 1;
    void *padding = memset(alloca(rest), 1, rest);
    __asm__ volatile("" : : "r"(padding) : "memory");

    double started_us = now_us();
    uint64_t started = __rdtsc(), last = started;
    for (size_t count = 0; count < GAPS;) {
        uint64_t now = __rdtsc();
        if (now - last > SHORTEST_GAP_CYCLES)
            gaps[count++] = now - last;
        last = now;
    }
    double us_per_cycle = (now_us() - started_us) / (double)(last - started);
    qsort(gaps, GAPS, sizeof *gaps, compare);
    uint64_t median = gaps[GAPS / 2];
    printf("%f\n", (double)median * us_per_cycle);
    return 0;
}
