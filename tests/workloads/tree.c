// Process trees. The argument chooses one. Each prints the whole tree's CPU seconds at the end.
#include "burn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 200
};
static pthread_barrier_t start;

SEPARATE static void *thread_work(void *unused)
{
    pthread_barrier_wait(&start);
    burn_seconds(0.006);
    burn_until_tick();
    return unused;
}

// At a low priority, they cannot keep the recorder from its rings.
static void many_threads(int niceness)
{
    if (nice(niceness) == -1)
        abort();
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, thread_work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

SEPARATE static void forked_work(void)
{
    burn_seconds(0.6);
}

SEPARATE static void executed_work(void)
{
    burn_seconds(0.2);
}

static void *exec_self(void *program)
{
    execl(program, program, "executed", NULL);
    abort();
}

// One child only forks. The other execs, and from a thread that is not its first.
static void children(char *program)
{
    if (fork() == 0) {
        forked_work();
        _exit(0);
    }
    if (fork() == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, exec_self, program);
        pause();
    }
    while (wait(NULL) > 0)
        continue;
}

SEPARATE static void user_work(void)
{
    burn_seconds(0.02);
}

static void read_blocks(int zeros, long count)
{
    static char block[1 << 20];
    while (count--)
        if (read(zeros, block, sizeof block) < 0)
            abort();
}

SEPARATE static void kernel_work(int zeros)
{
    BURN(0.06, 4, read_blocks(zeros, steps));
}

static void mostly_kernel(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 12; i++) {
        user_work();
        kernel_work(zeros);
    }
}

// The two libraries take turns at one address.
static void plugins(void)
{
    for (int i = 0; i < 20; i++) {
        void *library = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_NOW);
        ((void (*)(double))dlsym(library, "run"))(i % 2 ? 0.02 : 0.06);
        dlclose(library);
    }
}

static double cpu_seconds(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "executed") == 0) {
        executed_work();
        return 0;
    }
    if (strcmp(name, "threads") == 0)
        many_threads(0);
    else if (strcmp(name, "nice-threads") == 0)
        many_threads(15);
    else if (strcmp(name, "children") == 0)
        children(argv[0]);
    else if (strcmp(name, "kernel") == 0)
        mostly_kernel();
    else if (strcmp(name, "plugins") == 0)
        plugins();
    else if (strcmp(name, "run") == 0 && fork() == 0)
        execvp(argv[2], argv + 2);
    int status = 0;
    wait(&status);
    printf("%f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
    return status != 0;
}
