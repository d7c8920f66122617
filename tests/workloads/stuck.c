// Threads whose state is known, for `auger stacks`. Prints "ready", and at the end of its input how
// many of its system calls failed with EINTR.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static _Atomic int interruptions;
static volatile long work;

static APART void *debit(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&second); // debit's wait
    return unused;
}

static APART void *credit(void *unused)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&first); // credit's wait
    return unused;
}

static APART void *joiner(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
    return NULL;
}

// A stop of any kind makes this call fail, even with no signal handler.
static APART void poll_for(int milliseconds)
{
    struct epoll_event event;
    int poller = epoll_create1(0);
    interruptions += epoll_wait(poller, &event, 1, milliseconds) < 0 && errno == EINTR;
    close(poller);
}

static APART void *listener(void *unused)
{
    while (!unused)
        poll_for(-1);
    return unused;
}

static APART void *restless(void *unused)
{
    while (!unused) {
        for (int i = 0; i < 20000; i++)
            work++;
        poll_for(1);
    }
    return unused;
}

static APART long descend(int depth)
{
    if (!depth)
        for (;;)
            work++;
    return descend(depth - 1) ^ work;
}

static APART void *cruncher(void *unused)
{
    work = descend(20);
    return unused;
}

static APART void child(void)
{
    pause();
    exit(0);
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (fork() == 0)
        child();
    pthread_t debiting, other;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&debiting, NULL, debit, NULL);
    pthread_create(&other, NULL, credit, NULL);
    pthread_create(&other, NULL, joiner, &debiting);
    for (int i = 0; i < 5; i++)
        pthread_create(&other, NULL, listener, NULL);
    pthread_create(&other, NULL, count > 1 ? restless : cruncher, NULL);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    printf("%d\n", interruptions);
}
