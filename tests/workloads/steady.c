// Works until its input ends, and prints its CPU seconds ten times a second. With "threads", it
// first runs more short threads than a profile tells apart.
#include "burn.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

SEPARATE static void steady_work(void)
{
    burn_seconds(0.03);
}

SEPARATE static void *late_work(void *none)
{
    burn_seconds(0.3);
    return none;
}

static void *nothing(void *none)
{
    return none;
}

static int many_threads(void)
{
    for (int left = 25000; left--;) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, left ? nothing : late_work, NULL) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && argv[1][0] == 't')
        return many_threads();
    printf("%d\n", getpid());
    do {
        steady_work();
        printf("%f\n", thread_cpu_seconds());
        fflush(stdout);
    } while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 70) == 0);
    puts("finished");
    return 0;
}
