// Forks, execs, loads libraries, allocates and ends threads, all at once; then a thread other than
// the first ends the process. Its output and exit status are always the same.
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 60,
    EXIT_STATUS = 42
};

static long status_of(pid_t pid)
{
    int status = -1;
    return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1000;
}

static void *fork_storm(void *result)
{
    for (int i = 0; i < ROUNDS; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            free(memset(malloc(1 << 20), 1, 1 << 20));
            burn_steps(300000);
            _exit(i % 7);
        }
        *(long *)result += status_of(pid);
    }
    return NULL;
}

static void *spawn_storm(void *result)
{
    for (int i = 0; i < ROUNDS; i++) {
        pid_t pid;
        char *argv[] = { "sh", "-c", "exit 3", NULL }, *empty[] = { NULL };
        if (posix_spawnp(&pid, "sh", NULL, NULL, argv, i % 2 ? environ : empty) == 0)
            *(long *)result += status_of(pid);
    }
    return NULL;
}

static void *load_storm(void *result)
{
    for (int i = 0; i < 5 * ROUNDS; i++) {
        void *library = dlopen("libz.so.1", RTLD_NOW | (i % 2 ? RTLD_DEEPBIND : 0));
        unsigned long (*checksum)(unsigned long, const void *, unsigned) =
            dlsym(library, "adler32");
        static const char zeros[1 << 18];
        *(long *)result += (long)(checksum(1, zeros, sizeof zeros) % 1000);
        dlclose(library);
    }
    return NULL;
}

static void *short_life(void *block)
{
    burn_steps(100000);
    pthread_exit(realloc(block, 200000));
}

static void *thread_storm(void *result)
{
    for (int i = 0; i < 5 * ROUNDS; i++) {
        pthread_t thread;
        char *block = NULL;
        pthread_create(&thread, NULL, short_life, strdup("x"));
        pthread_join(thread, (void **)&block);
        *(long *)result += block[0];
        free(block);
    }
    return NULL;
}

static void *endless(void *unused)
{
    for (;;)
        free(memset(malloc(100000), 1, 100000));
    return unused;
}

static void *direct(void *unused)
{
    void *(*const storms[])(void *) = { fork_storm, spawn_storm, load_storm, thread_storm };
    pthread_t threads[4], last;
    long results[4] = { 0 };
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, storms[i], &results[i]);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        printf("%ld\n", results[i]);
    }
    pthread_create(&last, NULL, endless, unused);
    burn_seconds(0.01);
    exit(EXIT_STATUS);
}

int main(void)
{
    pthread_t director;
    pthread_create(&director, NULL, direct, NULL);
    pthread_exit(NULL);
}
