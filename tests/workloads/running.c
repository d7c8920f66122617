// Programs to attach to. Each prints "ready", and works once it has read a byte of its input.
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int gate[2];
static atomic_bool is_open;

static void await_gate(void)
{
    char byte;
    if (read(gate[0], &byte, 1) != 1)
        abort();
}

static void open_gate(void)
{
    char bytes[1000] = "";
    puts("ready");
    fflush(stdout);
    if (read(STDIN_FILENO, bytes, 1) != 1 || write(gate[1], bytes, sizeof bytes) < 0)
        exit(1);
    is_open = 1;
}

#define WORKER(name)                       \
    SEPARATE static void *name(void *none) \
    {                                      \
        await_gate();                      \
        burn_seconds(0.2);                 \
        return none;                       \
    }
WORKER(old_thread)
WORKER(old_child)
WORKER(new_thread)
WORKER(new_child)

static void start_child(void *(*work)(void *))
{
    if (fork() == 0)
        _exit(work(NULL) != NULL);
}

static void family(void)
{
    pthread_t old, new;
    start_child(old_child);
    pthread_create(&old, NULL, old_thread, NULL);
    open_gate();
    start_child(new_child);
    pthread_create(&new, NULL, new_thread, NULL);
    pthread_join(old, NULL);
    pthread_join(new, NULL);
    while (wait(NULL) > 0)
        continue;
}

// Each thread starts its successor, so some start in the middle of any attach.
enum {
    CHAINS = 8
};
static pthread_barrier_t finish;

SEPARATE static void relayed_work(void)
{
    burn_seconds(0.1);
}

static void *relay(void *none)
{
    pthread_t next;
    pthread_detach(pthread_self());
    usleep(100);
    if (!is_open)
        return pthread_create(&next, NULL, relay, NULL) ? relay(none) : none;
    relayed_work();
    pthread_barrier_wait(&finish);
    return none;
}

static void churn(void)
{
    pthread_t first;
    pthread_barrier_init(&finish, NULL, CHAINS + 1);
    for (int i = 0; i < CHAINS; i++)
        pthread_create(&first, NULL, relay, NULL);
    open_gate();
    pthread_barrier_wait(&finish);
}

enum {
    MOST_FORKS = 40,
    MAPPINGS = 30000
};

SEPARATE static void *forked_work(void *none)
{
    await_gate();
    burn_seconds(0.03);
    return none;
}

static void *fork_away(void *none)
{
    for (int i = 0; i < MOST_FORKS && !is_open; i++)
        start_child(forked_work);
    return none;
}

// With so many mappings, a fork is under way at nearly any moment. It prints their number.
static void slow_forks(void)
{
    for (int i = 0; i < MAPPINGS; i++)
        (void)!mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, fork_away, NULL);
    open_gate();
    pthread_join(thread, NULL);
    int children = 0;
    while (wait(NULL) > 0)
        children++;
    fprintf(stderr, "%d\n", children);
}

SEPARATE static void plugin(const char *path)
{
    void (*run)(double) = (void (*)(double))dlsym(dlopen(path, RTLD_NOW), "run");
    open_gate();
    run(0.2);
}

int main(int argc, char **argv)
{
    if (argc < 2 || pipe(gate) != 0)
        return 2;
    if (strcmp(argv[1], "family") == 0)
        family();
    else if (strcmp(argv[1], "churn") == 0)
        churn();
    else if (strcmp(argv[1], "forks") == 0)
        slow_forks();
    else
        plugin(argv[1]);
    puts("done");
    fflush(stdout);
    return getchar() != EOF;
}
