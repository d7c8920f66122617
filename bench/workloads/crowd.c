// Far more running threads than CPUs, which leaves the recorder a small share of one.
#include <pthread.h>
#include <stddef.h>

enum {
    THREADS = 200,
    STEPS = 40000000,
};

static pthread_barrier_t start;

static void *work(void *unused)
{
    pthread_barrier_wait(&start);
    unsigned long state = 1;
    for (long i = 0; i < STEPS; i++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
