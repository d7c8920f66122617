// Works for a time that tells its rank and its task in an array. With an argument it then makes the
// file of that name and its rank, and waits to be ended.
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? atoi(text) : 0;
}

static SEPARATE void solve(double seconds)
{
    burn_seconds(seconds);
}

int main(int argc, char **argv)
{
    int rank = number_in("SLURM_PROCID");
    solve(0.1 * (1 + rank + number_in("SLURM_ARRAY_TASK_ID")));
    if (argc < 2)
        return 0;
    char name[256];
    snprintf(name, sizeof name, "%s.%d", argv[1], rank);
    fclose(fopen(name, "w"));
    return pause();
}
