// Many short parallel loops, which LLVM's OpenMP library would report to any ITT collector.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long sum = 0;
    for (int round = 0; round < atoi(argv[argc - 1]); round++) {
#pragma omp parallel for reduction(+ : sum) num_threads(2)
        for (int i = 0; i < 1000; i++)
            sum += i;
    }
    printf("%ld\n", sum);
    return 0;
}
