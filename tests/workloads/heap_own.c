// An allocator in its caller's own file. Unless it calls out, GCC knows which registers it changes.
#include <stdio.h>
#include <unistd.h>

static _Alignas(16) char arena[1 << 24];
static size_t used, freed;

static inline void check(int condition)
{
    (void)condition;
#ifdef CALLS_OUT
    if (!condition)
        _exit(1);
#endif
}

__attribute__((noinline)) void *malloc(size_t size)
{
    void *block = arena + used;
    used += (size + 15) & ~(size_t)15;
    check(used < sizeof arena);
    return block;
}

__attribute__((noinline)) void free(void *block)
{
    freed += block != NULL;
    check(freed < sizeof arena);
}

__attribute__((noipa)) static double work(long count, long a, long b, long c)
{
    double sum = 0;
    for (long i = 0; i < count; i++) {
        long *volatile block = malloc(24);
        *block = a * i + b;
        sum += (double)*block * 0.5 + (double)c;
        free(block);
    }
    return sum;
}

int main(void)
{
    printf("%.1f\n", work(100000, 1, 2, 3));
    return 0;
}
