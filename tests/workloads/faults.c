// For each of `auger explain`'s codes that is not particular to Julia, a planted fault and its
// mended twin: `faults CODE planted|mended [SCALE]`. A comment marks the line of each fault.
#include "burn.h"

#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long scale = 1;
static void *volatile escaped;
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;

// About a microsecond each.
SEPARATE static void work(long units)
{
    uint64_t state = 1;
    for (long i = 0; i < 700 * units; i++)                  // fault: imbalance
        state = (state ^ state >> 7) * 0x5851f42d4c957f2dU; // fault: imbalance
    escaped = (void *)state;
}

static void garbage(bool mended)
{
    char *kept = malloc(4096);
    for (long i = 0; i < 30000000 * scale; i++) {
        char *block = mended ? kept : malloc(2048 + i % 2048); // fault: garbage
        escaped = block;
        burn_steps(8);
        if (!mended)
            free(block);
    }
    free(kept);
}

static void leak(bool mended)
{
    for (long i = 0; i < 4000 * scale; i++) {
        char *block = escaped = malloc(16384); // fault: leak
        memset(escaped, 1, 16384);
        work(100);
        if (mended)
            free(block);
    }
}

static void page_faults(bool mended)
{
    const size_t size = 1 << 20;
    char *block = NULL;
    for (long i = 0; i < 800 * scale; i++) {
        if (!block)
            block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < size; at += 4096)
            ((volatile char *)block)[at] = 1; // fault: page-faults
        work(100);
        if (!mended) {
            munmap(block, size);
            block = NULL;
        }
    }
}

static void system_calls(bool mended)
{
    FILE *out = tmpfile();
    for (long i = 0; i < 600000 * scale; i++) {
        fputs("row\n", out);
        burn_steps(200);
        if (!mended)
            fflush(out); // fault: system-calls
    }
    fclose(out);
}

static void lock_contention(bool mended)
{
#pragma omp parallel num_threads(2)
    for (long i = 0; i < 15 * scale; i++) {
        if (mended)
            usleep(20000);
        pthread_mutex_lock(&first); // fault: lock-contention
        if (!mended)
            usleep(20000);
        pthread_mutex_unlock(&first);
        usleep(500);
    }
}

static void *take_both(void *in_order)
{
    pthread_mutex_lock(in_order ? &first : &second);
    usleep(50000);
    pthread_mutex_lock(in_order ? &second : &first); // fault: deadlock
    pthread_mutex_unlock(&first);
    pthread_mutex_unlock(&second);
    return NULL;
}

static void deadlock(bool mended)
{
    pthread_t threads[2];
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    pthread_create(&threads[0], NULL, take_both, &first);
    pthread_create(&threads[1], NULL, take_both, mended ? &first : NULL);
    for (int i = 0; i < 2; i++)
        pthread_timedjoin_np(threads[i], NULL, &deadline);
}

static void serial_section(bool mended)
{
    for (int step = 0; step < 4; step++) {
        if (!mended)
            work(100000 * scale); // fault: serial-section
#pragma omp parallel num_threads(2)
        work((mended ? 80000 : 30000) * scale);
    }
}

static void imbalance(bool mended)
{
    omp_set_schedule(omp_sched_static, mended);
#pragma omp parallel for num_threads(2) schedule(runtime)
    for (long i = 0; i < 100; i++)
        work((i < 50 ? 1000 : 9000) * scale);
}

static void oversubscription(bool mended)
{
    int threads = omp_get_num_procs() * (mended ? 1 : 4), parts = 4 * omp_get_num_procs();
    long arrived = 0;
#pragma omp parallel num_threads(threads)
    for (long step = 1; step <= 40 * scale; step++) {
        work(1000L * parts / threads);
        __atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
        const volatile long *seen = &arrived;
        while (*seen < step * threads) // fault: oversubscription
            __asm__ volatile("pause"); // fault: oversubscription
    }
}

SEPARATE static double dot(const double *x, const double *y, long count)
{
    double sum = 0;
    for (long i = 0; i < count; i++) // fault: scalar-loop
        sum += x[i] * y[i];          // fault: scalar-loop
    return sum;
}

SEPARATE __attribute__((target("avx2,fma"))) static double
dot_in_vectors(const double *x, const double *y, long count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
    for (long i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void scalar_loop(bool mended)
{
    static double x[2000], y[2000];
    for (long i = 0; i < 400000 * scale; i++)
        x[0] = (mended ? dot_in_vectors : dot)(x, y, 2000);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *code;
        void (*run)(bool mended);
    } faults[] = {
        { "garbage", garbage },
        { "leak", leak },
        { "page-faults", page_faults },
        { "system-calls", system_calls },
        { "lock-contention", lock_contention },
        { "deadlock", deadlock },
        { "serial-section", serial_section },
        { "imbalance", imbalance },
        { "oversubscription", oversubscription },
        { "scalar-loop", scalar_loop },
    };
    scale = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    for (size_t i = 0; argc > 2 && i < sizeof faults / sizeof *faults; i++) {
        if (strcmp(argv[1], faults[i].code) == 0) {
            faults[i].run(strcmp(argv[2], "mended") == 0);
            return 0;
        }
    }
    return 2;
}
