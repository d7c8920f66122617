// Uses everything that auger.h has released.
#include <auger.h>
#include <time.h>

#ifndef AUGER_H
#error "auger.h no longer defines AUGER_H"
#endif

static volatile long sink;

__attribute__((noinline)) void spin(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
        for (long i = 0; i < 1000000; i++)
            sink = i;
}

int main(void)
{
    auger_pause();
    auger_resume();
    auger_phase_begin("a phase");
    spin();
    auger_phase_end();
    auger_region_begin("a region");
    spin();
    auger_region_end();
    auger_mark("a mark");
    auger_counter("a counter", 1.5);
    return 0;
}
