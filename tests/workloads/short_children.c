// Computes for a third of a period at a time, and starts a short child in between.
// usage: short_children processes|threads CPU_MS
// It prints the microseconds that `compute` took.
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000L + now.tv_nsec / 1000;
}

__attribute__((noipa)) static void compute(long steps)
{
    for (unsigned long value = 1; steps > 0; steps--) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static void *do_nothing(void *unused)
{
    return unused;
}

static int run_child(const char *kind, char **environment)
{
    pthread_t thread;
    pid_t pid;
    char *command[] = { "/bin/true", NULL };
    if (!strcmp(kind, "threads"))
        return pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL);
    return posix_spawn(&pid, command[0], NULL, NULL, command, environment) ||
           waitpid(pid, NULL, 0) != pid;
}

int main(int count, char **arguments, char **environment)
{
    if (count != 3)
        return 2;
    long computed_us = 0;
    while (computed_us < strtol(arguments[2], NULL, 10) * 1000) {
        if (run_child(arguments[1], environment))
            return 1;
        long before_us = cpu_us();
        compute(300000);
        computed_us += cpu_us() - before_us;
    }
    printf("%ld\n", computed_us);
}
