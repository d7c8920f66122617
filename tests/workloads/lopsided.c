// One OpenMP thread computes, and the other only waits at the barrier. Prints the CPU seconds of
// the computing, and then of the whole process.
#include <omp.h>
#include <stdio.h>
#include <time.h>

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static __attribute__((noinline)) void compute(void)
{
    for (volatile int i = 0; i < 2000000; i++)
        continue;
}

int main(void)
{
    double computing = 0;
    while (computing < 0.2 || seconds(CLOCK_PROCESS_CPUTIME_ID) < computing + 0.15) {
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == 0) {
            double start = seconds(CLOCK_THREAD_CPUTIME_ID);
            compute();
            computing += seconds(CLOCK_THREAD_CPUTIME_ID) - start;
        }
    }
    printf("%f %f\n", computing, seconds(CLOCK_PROCESS_CPUTIME_ID));
}
