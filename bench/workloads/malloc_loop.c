// Frees and allocates small blocks in turn, and prints the seconds that it took.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    static void *volatile blocks[256];
    long rounds = argc > 1 ? atol(argv[1]) : 1;
    double start = now();
    for (long i = 0; i < rounds; i++) {
        free(blocks[i % 256]);
        blocks[i % 256] = malloc(16 + i % 8 * 16);
    }
    printf("%.6f\n", now() - start);
    return 0;
}
