// Burns time inside three levels of inlining. Tests find lines by their trailing comments.
#include "burn.h"

#define INLINED static inline __attribute__((always_inline))

// Several divisions, since a sample lands on the instruction after a slow one.
INLINED uint64_t innermost(uint64_t state, uint64_t divisor)
{
    return state % divisor % (divisor - 1) % (divisor - 2); // innermost
}

INLINED uint64_t middle(uint64_t state, uint64_t divisor)
{
    return innermost(~state, divisor) + 1; // middle
}

static SEPARATE uint64_t outer(uint64_t divisor) // outer
{
    uint64_t state = 1;
    for (long i = 0; i < 1000000; i++)
        state = middle(state, divisor); // loop
    return state;
}

int main(void)
{
    uint64_t sum = 0;
    while (thread_cpu_seconds() < 0.15)
        sum += outer(1000003);
    return sum == 1;
}
