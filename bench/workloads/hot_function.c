// Spends about half of its time in `hot`. The argument is the work of `hot`, in percent.
#include <stdint.h>
#include <stdlib.h>

static volatile uint64_t state = 1;

static inline __attribute__((always_inline)) void churn(long steps, int shift)
{
    uint64_t x = state;
    while (steps--)
        x = (x ^ x >> shift) * 0x9e3779b97f4a7c15;
    state = x;
}

static __attribute__((noinline)) void hot(long steps)
{
    churn(steps, 29);
}

static __attribute__((noinline)) void rest(long steps)
{
    churn(steps, 31);
}

int main(int argc, char **argv)
{
    long percent = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    for (int round = 0; round < 10; round++) {
        hot(percent * 25000);
        rest(2500000);
    }
}
