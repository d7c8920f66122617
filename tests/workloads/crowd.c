// crowd THREADS SECONDS: that many threads compete for the CPUs, for so much CPU time in all. They
// spend three quarters of it in heavy(). Then the first thread works on in alone().
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 256
};

static pthread_barrier_t start;
static double seconds_each;

SEPARATE static void heavy(long steps)
{
    burn_steps(3 * steps);
}

SEPARATE static void light(long steps)
{
    burn_steps(steps);
}

SEPARATE static void alone(void)
{
    burn_seconds(1);
}

static void *compete(void *unused)
{
    unsigned seed = 1;
    pthread_barrier_wait(&start);
    while (thread_cpu_seconds() < seconds_each)
        for (int i = 0; i < 20; i++) {
            long steps = rand_r(&seed) % 40000; // or it could fall in with the period
            heavy(steps);
            light(steps);
        }
    return unused;
}

int main(int argc, char **argv)
{
    unsigned count = argc == 3 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    if (!count || count > MOST_THREADS)
        return 2;
    seconds_each = strtod(argv[2], NULL) / count;
    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&start, NULL, count);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, compete, NULL);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    alone();
    return 0;
}
