// A region, a marker, a counter and a wait, for the timeline. With an argument, it reads a line
// before it ends.
#include "auger.h"
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static SEPARATE void assemble(void)
{
    for (double start = thread_cpu_seconds(); thread_cpu_seconds() < start + 0.2;)
        burn_steps(100000);
}

int main(int argc, char **argv __attribute__((unused)))
{
    auger_counter("residual", 8);
    auger_region_begin("assembly");
    void *volatile matrix = malloc(50 << 20);
    assemble();
    auger_region_end();
    auger_mark("halfway");
    auger_counter("residual", 2);
    usleep(200000);
    free(matrix);
    if (argc > 1)
        getchar();
    puts("done");
    return 3;
}
