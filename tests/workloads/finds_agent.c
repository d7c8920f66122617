// Works in a region of auger.h (-DREGION) or of OpenMP, and says whether the agent is then mapped.
#include "burn.h"

#include <auger.h>
#include <stdio.h>

SEPARATE static void work(void)
{
    burn_seconds(0.03);
}

int main(void)
{
#ifdef REGION
    auger_region_begin("work");
#else
#pragma omp parallel num_threads(2)
#endif
    work();

    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    int found = 0;
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "libauger-") || strstr(line, "memfd:auger");
    puts(found ? "agent" : "no agent");
    return fclose(maps);
}
