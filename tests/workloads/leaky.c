// Allocates, and with an argument loses one block: for leak checkers, and for other C libraries.
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>

static void *volatile held;

SEPARATE static void lose(void)
{
    held = malloc(4321);
    held = NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        lose();
    for (int i = 0; i < 100; i++) {
        held = malloc(16 << 10);
        burn_steps(50000);
        free(held);
    }
    puts("done");
    return fflush(stdout);
}
