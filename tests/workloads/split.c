// Spends CPU time 3:1 in `heavy` and `light`, while another thread sleeps.
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SEPARATE static void heavy(double seconds)
{
    burn_seconds(3 * seconds);
}

SEPARATE static void light(double seconds)
{
    burn_seconds(seconds);
}

SEPARATE static void *sleeper(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.8;
    pthread_t thread;
    pthread_create(&thread, NULL, sleeper, NULL);
    for (int i = 0; i < 10; i++) {
        heavy(seconds / 40);
        light(seconds / 40);
    }
    puts("split done");
    return 0;
}
