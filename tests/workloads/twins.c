// Two functions with equal code, of which one runs, and a function with an alias. Also valid C++.
#include "burn.h"

SEPARATE void never_called(long steps)
{
    burn_steps(steps);
}

SEPARATE void really_hot(long steps)
{
    burn_steps(steps);
}

#ifndef __cplusplus
SEPARATE void single(long steps)
{
    burn_steps(steps + 1);
}

void other_name(long steps) __attribute__((weak, alias("single")));
void lib_single(long steps) __attribute__((alias("single")));
#endif

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 5)
        never_called(argc);
    while (thread_cpu_seconds() < 0.1) {
        really_hot(1000000);
#ifndef __cplusplus
        single(1000000);
#endif
    }
    return 0;
}
