// Takes about 100 MiB in the way that its argument names.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    TOTAL = 100 << 20,
    BLOCK = 1000,
    COUNT = TOTAL / BLOCK,
    STEPS = 50
};

static void *volatile sink;

static void rest(long ms)
{
    nanosleep(&(struct timespec){ .tv_nsec = ms * 1000000 }, NULL);
}

static void *filled(size_t size)
{
    void *block = sink = malloc(size);
    if (!block) {
        rest(300);
        abort();
    }
    return memset(block, 1, size);
}

__attribute__((noinline)) void fill_once(void)
{
    sink = filled(TOTAL / 5);
}

__attribute__((noinline)) void leak_steadily(void)
{
    for (int i = 0; i < COUNT / STEPS; i++)
        sink = filled(BLOCK);
}

__attribute__((noinline)) void churn(void)
{
    free(filled(1 << 20));
}

static void leak(int steps)
{
    fill_once();
    for (int step = 0; step < steps; step++) {
        leak_steadily();
        churn();
        rest(15);
    }
}

// As a program does whose data is in a local variable, whether it returns or throws.
static void let_go(void)
{
    static void *blocks[STEPS];
    for (int step = 0; step < STEPS; step++) {
        blocks[step] = filled(TOTAL / STEPS);
        rest(10);
    }
    for (int step = 0; step < STEPS; step++)
        free(blocks[step]);
}

// Small blocks stay resident when they are freed, and the process then grows a little more.
static void tear_down(void)
{
    static void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++)
        blocks[i] = filled(BLOCK);
    sink = filled(BLOCK);
    rest(400);
    for (int i = 0; i < COUNT; i++)
        free(blocks[i]);
    memset(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20);
}

// The tenth that stays keeps every page resident.
static void fragment(void)
{
    static void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++)
        blocks[i] = filled(BLOCK);
    for (int i = 0; i < COUNT; i++)
        if (i % 10)
            free(blocks[i]);
}

static void map(void)
{
    memset(mmap(NULL, TOTAL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, TOTAL);
}

static void share(void)
{
    sink = filled(TOTAL);
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            rest(900);
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "let-go") == 0) {
        let_go();
        return argc > 2 ? atoi(argv[2]) : 0;
    }
    if (strcmp(way, "leak") == 0)
        leak(STEPS);
    else if (strcmp(way, "endless") == 0)
        leak(STEPS * 10);
    else if (strcmp(way, "fragment") == 0)
        fragment();
    else if (strcmp(way, "tear-down") == 0)
        tear_down();
    else if (strcmp(way, "map") == 0)
        map();
    else if (strcmp(way, "share") == 0)
        share();
    else
        return 2;
    rest(100);
    return 0;
}
