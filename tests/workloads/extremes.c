// `recurse N` works N calls down. `threads N` runs N threads in turn. Both print their CPU seconds.
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SEPARATE static void leaf(void)
{
    burn_seconds(0.5);
}

SEPARATE static void recurse(long depth)
{
    if (depth)
        recurse(depth - 1);
    else
        leaf();
}

static void *work(void *unused)
{
    burn_steps(20000);
    return unused;
}

static void run_threads(long count)
{
    for (pthread_t thread; count-- && pthread_create(&thread, NULL, work, NULL) == 0;)
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    (strcmp(argv[1], "recurse") == 0 ? recurse : run_threads)(strtol(argv[2], NULL, 10));
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
