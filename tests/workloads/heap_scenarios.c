// Allocation sites with known totals. The first argument picks a scenario.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) void
#define MB 1000000L

// Keeps the compiler from removing an allocation, or making it a tail call.
static inline __attribute__((always_inline)) void *use(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static long rounds = 100;

#define REPEATED(name, allocation)        \
    SITE name(void)                       \
    {                                     \
        for (long i = 0; i < rounds; i++) \
            free(use(allocation));        \
    }

static void *stored;

REPEATED(by_malloc, malloc(1001))
REPEATED(by_calloc, calloc(2, 501))
REPEATED(by_realloc, realloc(use(NULL), 1003))
REPEATED(by_reallocarray, reallocarray(use(NULL), 4, 251))
REPEATED(by_memalign, memalign(64, 1005))
REPEATED(by_posix_memalign, posix_memalign(&stored, 64, 1006) ? NULL : stored)
REPEATED(by_aligned_alloc, aligned_alloc(16, 1008))
REPEATED(by_valloc, valloc(1009))

static void every_function(void)
{
    by_malloc();
    by_calloc();
    by_realloc();
    by_reallocarray();
    by_memalign();
    by_posix_memalign();
    by_aligned_alloc();
    by_valloc();
}

SITE leaks(void)
{
    for (int i = 0; i < 7; i++)
        use(malloc(3000));
}

SITE grows(void)
{
    void *block = use(malloc(100));
    use(realloc(block, 50000));
}

SITE fails_to_grow(void)
{
    void *block = use(malloc(777));
    errno = 0;
    if (use(realloc(block, (size_t)use((void *)(SIZE_MAX / 4)))) || errno != ENOMEM)
        abort();
}

SITE keeps_errno(void)
{
    errno = EDOM;
    free(use(malloc(10)));
    if (*(volatile int *)&errno != EDOM)
        abort();
}

static void *handed_over[50];

SITE hands_over(void)
{
    for (int i = 0; i < 50; i++)
        handed_over[i] = use(malloc(200));
}

static void *free_handed_over(void *unused)
{
    for (int i = 0; i < 50; i++)
        free(handed_over[i]);
    return unused;
}

static void *inherited[2];

SITE before_fork(void)
{
    inherited[0] = use(malloc(4000));
    inherited[1] = use(malloc(5000));
}

SITE in_child(void)
{
    use(malloc(600));
}

// The parent keeps the block that its child frees, and frees the one that its child keeps.
static void fork_with_blocks(void)
{
    before_fork();
    if (fork() == 0) {
        free(inherited[0]);
        in_child();
        _exit(0);
    }
    wait(NULL);
    free(inherited[1]);
}

SITE in_task(void)
{
    free(use(malloc(900)));
    use(NULL);
}

static void run_small_task(void)
{
    static char stack[8192];
    ucontext_t back, task;
    getcontext(&task);
    task.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    task.uc_link = &back;
    makecontext(&task, in_task, 0);
    swapcontext(&back, &task);
}

SITE deep_down(int depth)
{
    char frame[1000];
    use(frame);
    if (depth)
        deep_down(depth - 1);
    else
        free(use(malloc(333)));
    use(frame);
}

static void *go_deep(void *unused)
{
    deep_down(300);
    return use(unused);
}

static void in_thread(void *(*run)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}

SITE after_closing(void)
{
    closefrom(3);
    use(malloc(444));
}

SITE at_exit(void)
{
    use(malloc(555));
}

static void exact(void)
{
    atexit(at_exit);
    every_function();
    leaks();
    grows();
    fails_to_grow();
    keeps_errno();
    hands_over();
    in_thread(free_handed_over);
    fork_with_blocks();
    run_small_task();
    in_thread(go_deep);
    after_closing();
}

SITE small_objects(void)
{
    for (long i = 0; i < 1000 * MB / 32; i++)
        free(use(malloc(32)));
}

SITE large_blocks(void)
{
    for (int i = 0; i < 10; i++)
        free(use(malloc(100 * MB)));
}

SITE passing_peak(void)
{
    static void *blocks[10000];
    for (int i = 0; i < 10000; i++)
        blocks[i] = use(malloc(50000));
    for (int i = 0; i < 10000; i++)
        free(blocks[i]);
}

SITE touches_memory(void)
{
    void *block = use(memset(use(malloc(64 * MB)), 1, 64 * MB));
    sleep(1);
    free(block);
}

static void sampled(void)
{
    small_objects();
    passing_peak();
    large_blocks();
    touches_memory();
}

static void *allocate_often(void *unused)
{
    by_malloc();
    return use(unused);
}

// Allocates only when told to, so that the recorder can be stopped or killed first.
static void on_cue(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
    every_function();
    fork_with_blocks();
    fflush(stdout);
    if (system("echo done") != 0) // NOLINT(cert-env33-c): an exec must go on too
        abort();
}

int main(int argc, char **argv)
{
    if (argc > 2)
        rounds = atol(argv[2]);
    if (strcmp(argv[1], "exact") == 0) {
        exact();
    } else if (strcmp(argv[1], "sampled") == 0) {
        sampled();
    } else if (strcmp(argv[1], "functions") == 0) {
        every_function();
    } else if (strcmp(argv[1], "cue") == 0) {
        on_cue();
    } else if (strcmp(argv[1], "no-descriptors") == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 });
        fork_with_blocks();
    } else if (strcmp(argv[1], "threads") == 0) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, allocate_often, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
