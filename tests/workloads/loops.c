// Floating-point loops whose shape is known. A function's name begins with that shape.
#include "burn.h"

enum {
    COUNT = 2048
};

static double xs[4 * COUNT], ys[4 * COUNT];
static int indices[COUNT];
static volatile double result;

#define LOOP(name, ...)                                       \
    SEPARATE static double name(double *x, double *y, long n) \
    {                                                         \
        double s = 1;                                         \
        (void)x, (void)y;                                     \
        for (long i = 4; i < n; i++) {                        \
            __VA_ARGS__;                                      \
        }                                                     \
        return s;                                             \
    }

LOOP(sum_of_products, s += x[i] * y[i])
LOOP(sum_of_inverses, s -= 1 / (double)i)
LOOP(sum_as_product, s *= x[i] + 1)
LOOP(sum_as_maximum, s = x[i] * y[i] > s ? x[i] * y[i] : s)
LOOP(independent_update, y[i] += 2.5 * x[i])
LOOP(independent_stencil, y[i] = x[i - 1] + x[i] + x[i + 1])
LOOP(recurrence_horner, s = s * 0.5 + x[i])
LOOP(recurrence_logistic, s = 3.7 * s * (1 - s))
LOOP(recurrence_alternating, s = x[i] - s)
LOOP(recurrence_prefix_sum, y[i] = s += x[i])
LOOP(recurrence_in_array, y[i] = 0.5 * y[i - 1] + x[i])
LOOP(recurrence_three_back, y[i] = 0.5 * y[i - 3] + x[i])
LOOP(recurrence_of_generator, static uint64_t r; r = r * 6364136223846793005U + 1;
     s += (double)(int)(r >> 40))
LOOP(scattered_by_stride, s += x[4 * i])
LOOP(scattered_by_index, s += x[indices[i]])
LOOP(branching_search, if (x[i] * y[i] > 2) return (double)i)
LOOP(in_memory_volatile, result += x[i])

SEPARATE static double vectorized_sum(double *x, double *y, long n)
{
    double s = 0;
#pragma omp simd reduction(+ : s)
    for (long i = 0; i < n; i++)
        s += x[i] * y[i];
    return s;
}

int main(void)
{
    double (*const loops[])(double *, double *, long) = {
        sum_of_products,         sum_of_inverses,       sum_as_product,      sum_as_maximum,
        independent_update,      independent_stencil,   recurrence_horner,   recurrence_logistic,
        recurrence_alternating,  recurrence_prefix_sum, recurrence_in_array, recurrence_three_back,
        recurrence_of_generator, scattered_by_stride,   scattered_by_index,  branching_search,
        in_memory_volatile,      vectorized_sum,
    };
    // The compiler must not know that all indices are 0.
    indices[(int)result] = (int)result;
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++)
        BURN(0.02, 20,
             for (long step = 0; step < steps; step++) result =
                 loops[i](xs, ys, COUNT + indices[0]));
    return 0;
}
