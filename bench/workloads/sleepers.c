// sleepers SECONDS NAP: 1,000 threads sleep for SECONDS, in naps of NAP seconds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS = 1000
};
static double seconds, nap;

static void *sleeper(void *none)
{
    for (int naps = 0; naps * nap < seconds; naps++)
        usleep((useconds_t)(nap * 1e6));
    return none;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    seconds = atof(argv[1]);
    nap = atof(argv[2]);
    static pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, sleeper, NULL) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
