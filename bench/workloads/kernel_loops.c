// Repeats one kind of work in rounds, and prints the seconds that the median round took.
// usage: kernel_loops faults|brief|long|compute
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 15,
    AREA = 32 << 20
};

static char *area;
static int zero_fd;

static void fault_pages(void)
{
    for (int pass = 0; pass < 4; pass++) {
        madvise(area, AREA, MADV_DONTNEED);
        for (size_t at = 0; at < AREA; at += 4096)
            ((volatile char *)area)[at] = 1;
    }
}

static void read_zeros(size_t size, int count)
{
    for (int i = 0; i < count; i++)
        if (read(zero_fd, area, size) < 0)
            abort();
}

static void compute(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 40000000; i++) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    area = mmap(NULL, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(area, AREA, MADV_NOHUGEPAGE);
    zero_fd = open("/dev/zero", O_RDONLY);
    double seconds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        if (!strcmp(arguments[1], "faults"))
            fault_pages();
        else if (!strcmp(arguments[1], "brief"))
            read_zeros(1, 300000);
        else if (!strcmp(arguments[1], "long"))
            read_zeros(1 << 20, 2000);
        else
            compute();
        seconds[round] = now() - start;
    }
    qsort(seconds, ROUNDS, sizeof *seconds, compare);
    printf("%.9f\n", seconds[ROUNDS / 2]);
}
