// teams.c MODE: two callers share one OpenMP kernel, 3:1. Its threads end in `heavy` or in `light`,
// so that each sample shows which caller is right.
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum {
    STEPS = 6000000 // for each thread in one call of a caller: about 30 ms
};

static volatile double sink;
static const char *mode;

static inline __attribute__((always_inline)) void burn(long steps)
{
    double x = sink;
    for (long i = 0; i < steps; i++)
        x = sqrt(x + 1.0);
    sink = x;
}

static APART void heavy(long steps)
{
    burn(steps);
}

static APART void light(long steps)
{
    burn(steps + 1);
}

static APART void work(bool is_heavy, long steps)
{
    (is_heavy ? heavy : light)(steps);
    sink = 0;
}

static APART void kernel(bool is_heavy, long steps, bool master_works)
{
#pragma omp parallel num_threads(2)
    {
        if (master_works || omp_get_thread_num())
            work(is_heavy, steps);
        sink = 0;
    }
}

static APART void nested(bool is_heavy)
{
#pragma omp parallel num_threads(2)
    {
        kernel(is_heavy, STEPS / 2, true);
        sink = 0;
    }
}

static APART void tasks(bool is_heavy)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 20; i++) {
#pragma omp task
        work(is_heavy, STEPS / 10);
    }
}

static APART void call(bool is_heavy)
{
    if (!strcmp(mode, "nested"))
        nested(is_heavy);
    else if (!strcmp(mode, "tasks"))
        tasks(is_heavy);
    else if (!strcmp(mode, "asleep") || !strcmp(mode, "long"))
        kernel(is_heavy, 3 * STEPS, !strcmp(mode, "long"));
    else if (!strcmp(mode, "brief")) // of varied lengths, so that no sampling period fits a round
        kernel(is_heavy, STEPS / 400 + random() % (STEPS / 200), true);
    else
        kernel(is_heavy, STEPS, true);
    sink = 0;
}

static APART void *heavy_caller(void *rounds)
{
    for (long i = 0; i < 3 * (long)rounds; i++)
        call(true);
    return NULL;
}

static APART void *light_caller(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++)
        call(false);
    return NULL;
}

int main(int count, char **arguments)
{
    mode = count > 1 ? arguments[1] : "turns";
    omp_set_max_active_levels(2);
    if (!strcmp(mode, "together")) {
        pthread_t other;
        pthread_create(&other, NULL, light_caller, (void *)2);
        heavy_caller((void *)2);
        return pthread_join(other, NULL);
    }
    bool is_endless = !strcmp(mode, "endless");
    if (is_endless) {
        light_caller((void *)1);
        puts("ready");
        fflush(stdout);
    }
    for (int i = 0; is_endless || i < (strcmp(mode, "brief") ? 2 : 400); i++) {
        heavy_caller((void *)1);
        light_caller((void *)1);
    }
    return 0;
}
