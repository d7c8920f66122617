// A library whose thread starts with every signal blocked, as in many thread pools.
#include "burn.h"

#include <pthread.h>
#include <signal.h>

SEPARATE static void *plugin_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "pool");
    burn_seconds(0.2);
    return unused;
}

void run(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    pthread_create(&thread, NULL, plugin_thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_join(thread, NULL);
}

SEPARATE static void *plugin_sleeper(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    nanosleep(&(struct timespec){ 1, 0 }, NULL);
    return unused;
}

void doze(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, plugin_sleeper, NULL);
    pthread_join(thread, NULL);
}
