// A thread named "worker 1", a forked child and an inlined call, for other profilers to record.
// `steps` is counted work: `heavy` does three quarters of it.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static long steps;

static inline __attribute__((always_inline)) void count_to(long limit)
{
    for (volatile long i = 0; i < limit; i = i + 1)
        continue;
}

namespace mesh
{
__attribute__((noinline)) void heavy()
{
    count_to(3 * steps);
}

__attribute__((noinline)) void light()
{
    count_to(steps);
}

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        light();
    __asm__ volatile("");
}
} // namespace mesh

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker 1");
    mesh::heavy();
    mesh::descend(5);
    return unused;
}

int main(int argc, char **argv)
{
    steps = strtol(argv[1], NULL, 10);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    mesh::heavy();
    if (argc > 2 && fork() == 0) {
        mesh::light();
        _exit(0);
    }
    if (argc <= 2)
        mesh::light();
    wait(NULL);
    return 0;
}
