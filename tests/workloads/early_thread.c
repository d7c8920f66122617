// A library whose constructor allocates and starts a thread, as OpenBLAS's does. `heavy`, on that
// thread, has three quarters of the time. Build it once with -DLIBRARY, and once as its program.
#include "burn.h"

#include <auger.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#ifdef LIBRARY
pthread_mutex_t working = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
static void *volatile kept;

static SEPARATE void *heavy(void *unused)
{
    pthread_mutex_lock(&working);
    pthread_barrier_wait(&locked);
    burn_seconds(0.6);
    pthread_mutex_unlock(&working);
    return unused;
}

__attribute__((constructor)) static void start_early(void)
{
    kept = malloc(50 << 20);
    pthread_t thread;
    pthread_barrier_init(&locked, NULL, 2);
    pthread_create(&thread, NULL, heavy, NULL);
    pthread_barrier_wait(&locked);
}
#else
extern pthread_mutex_t working;

// Before glibc 2.34, each of two libraries has a sigaction.
static int sees_default_action(const char *library)
{
    __typeof__(sigaction) *get_action = dlsym(dlopen(library, RTLD_NOW), "sigaction");
    struct sigaction action;
    return get_action(SIGURG, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

static SEPARATE void light(void)
{
    burn_seconds(0.2);
}

int main(void)
{
    auger_region_begin("phase");
    light();
    auger_region_end();
    pthread_mutex_lock(&working);
    return !(sees_default_action("libpthread.so.0") && sees_default_action("libc.so.6"));
}
#endif
