// A small program with two kinds of cost: sorting through libc, and a numeric loop.
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 1000000
};
static double values[COUNT];

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static __attribute__((noinline)) void shuffle_and_sort(void)
{
    for (int i = 0; i < COUNT; i++)
        values[i] = drand48();
    qsort(values, COUNT, sizeof *values, compare);
}

static __attribute__((noinline)) void smooth(int steps)
{
    for (int step = 0; step < steps; step++)
        for (int i = 1; i < COUNT - 1; i++)
            values[i] = (values[i - 1] + values[i] + values[i + 1]) / 3;
}

int main(void)
{
    for (int round = 0; round < 5; round++) {
        shuffle_and_sort();
        smooth(30);
    }
    printf("demo finished: the median is %.2f\n", values[COUNT / 2]);
    return 0;
}
