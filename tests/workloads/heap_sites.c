// Known answers for other tools' profilers: allocation sites, or with "spin" CPU time split 3:1.
// "tidy" frees all that it allocates. "snapshots [NAME NAME]" has jemalloc dump its heap twice.
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SITE __attribute__((noinline, noclone))

// jemalloc can be built with any prefix.
#ifdef PREFIXED
void *odd_prefix_calloc(size_t count, size_t size);
#define calloc odd_prefix_calloc
#endif

__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new,
                                  size_t new_size);

static void *volatile latest;

// Its name ends like the allocator's, and it must stay visible all the same.
SITE void checked_malloc(size_t size)
{
    latest = malloc(size);
    if (!latest)
        abort();
}

SITE void keep_large(void)
{
    for (int i = 0; i < 24; i++)
        latest = calloc(1, 1 << 20);
}

SITE void keep_small(void)
{
    for (int i = 0; i < 65536; i++)
        checked_malloc(128);
}

SITE void churn(void)
{
    for (int i = 0; i < 16384; i++) {
        latest = malloc(4096);
        free(latest);
    }
}

static inline __attribute__((always_inline)) void spin(clock_t ticks)
{
    for (clock_t end = clock() + ticks; clock() < end;)
        for (volatile int i = 0; i < 200000; i++)
            continue;
}

SITE void spin_long(void)
{
    spin(CLOCKS_PER_SEC * 6 / 10);
}

SITE void spin_short(void)
{
    spin(CLOCKS_PER_SEC * 2 / 10);
}

static void dump(char *path)
{
    mallctl("prof.dump", NULL, NULL, path ? &path : NULL, path ? sizeof path : 0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "spin") == 0) {
        spin_long();
        spin_short();
        return 0;
    }
    churn();
    if (strcmp(mode, "tidy") == 0)
        return 0;
    keep_small();
    if (strcmp(mode, "snapshots") == 0)
        dump(argc > 3 ? argv[2] : NULL);
    keep_large();
    if (strcmp(mode, "snapshots") == 0)
        dump(argc > 3 ? argv[3] : NULL);
    return 0;
}
