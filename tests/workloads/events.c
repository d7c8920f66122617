// Events whose counts are known: `three` always has three times those of `one`.
//
//     events faults PAGES    each of a process, its thread and its child faults in PAGES pages
//     events attached PAGES  the same, after it has printed "ready" and read a line
//     events paused PAGES    as many again while the recording is paused, in `unseen`
//     events steps COUNT     COUNT steps of arithmetic, in rounds of a round length
#include "auger.h"
#include "burn.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUND_PAGES = 200, // the default period, which would meet every round in one place
    ROUND_STEPS = 1000000
};

static long amount;

// With no memory, it computes.
static inline __attribute__((always_inline)) void spend(char *memory, long count)
{
    if (!memory)
        return burn_steps(count);
    long page = sysconf(_SC_PAGESIZE);
    for (long i = 0; i < count; i++)
        ((volatile char *)memory)[i * page] = 1;
    madvise(memory, (size_t)(count * page), MADV_DONTNEED);
}

SEPARATE static void three(char *memory, long round)
{
    spend(memory, round / 4 * 3);
}

SEPARATE static void one(char *memory, long round)
{
    spend(memory, round / 4);
}

SEPARATE static void fault(void)
{
    // Each CPU has its own count, so every move would shift the samples' place in a round.
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    size_t size = ROUND_PAGES * (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long done = 0; done < amount; done += ROUND_PAGES) {
        three(memory, ROUND_PAGES);
        one(memory, ROUND_PAGES);
    }
    munmap(memory, size);
}

SEPARATE static void *in_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    auger_region_begin("faulting");
    fault();
    auger_region_end();
    return unused;
}

SEPARATE static void in_child(void)
{
    fault();
}

SEPARATE static void in_main(void)
{
    fault();
}

SEPARATE static void unseen(void)
{
    auger_pause();
    fault();
    auger_resume();
}

int main(int argc, char **argv)
{
    amount = argc > 2 ? atol(argv[2]) : 0;
    if (strcmp(argv[1], "steps") == 0) {
        for (long done = 0; done < amount; done += ROUND_STEPS) {
            three(NULL, ROUND_STEPS);
            one(NULL, ROUND_STEPS);
        }
        return 0;
    }
    if (strcmp(argv[1], "attached") == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (strcmp(argv[1], "paused") == 0)
        unseen();
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    in_main();
    return 0;
}
