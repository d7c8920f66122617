// Waits of known lengths. The first argument chooses which, and the second is the unit in seconds.
// It prints how long each phase really took, since a busy machine stretches them.
#include "burn.h"
#include "timed.h"

#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double unit;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

static double now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

// Inline, so that no callee saves its caller's frame pointer.
static inline __attribute__((always_inline)) void nap(double seconds)
{
    long ns = (long)(seconds * 1e9);
    if (clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ ns / 1000000000, ns % 1000000000 },
                        NULL))
        exit(3);
}

SEPARATE void compute(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        burn_steps(100000);
}

SEPARATE void asleep(double seconds)
{
    nap(seconds);
}

SEPARATE void on_mutex(void)
{
    pthread_mutex_lock(&mutex);
}

SEPARATE void on_pipe(void)
{
    char byte;
    if (read(ends[0], &byte, 1) != 1)
        exit(3);
}

static pthread_barrier_t barrier;

SEPARATE static void *holder(void *none)
{
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&barrier);
    nap(unit);
    pthread_mutex_unlock(&mutex);
    nap(unit);
    return write(ends[1], "", 1) == 1 ? none : NULL;
}

// Holds the mutex for one unit, and writes to the pipe after another.
void start_holder(double seconds)
{
    pthread_t thread;
    unit = seconds;
    pthread_barrier_init(&barrier, NULL, 2);
    if (pipe(ends) != 0 || pthread_create(&thread, NULL, holder, NULL) != 0)
        exit(3);
    pthread_barrier_wait(&barrier);
}

// For callers in other languages.
double seconds_in_run_queue(void)
{
    return run_queue_seconds();
}

SEPARATE static void phases(void)
{
    TIMED("compute", compute(unit));
    TIMED("asleep", asleep(2 * unit));
    start_holder(unit);
    TIMED("on_mutex", on_mutex());
    TIMED("on_pipe", on_pipe());
}

SEPARATE static void use(volatile void *memory)
{
    (void)memory;
}

SEPARATE static void in_alloca(size_t size)
{
    use(alloca(size));
    nap(unit);
}

SEPARATE static void in_realigned(void)
{
    _Alignas(64) char block[200];
    use(block);
    nap(unit);
}

SEPARATE static void in_huge_frame(void)
{
    char block[2 << 20];
    use(block);
    nap(unit);
}

SEPARATE static void in_switch(int choice)
{
    char block[100];
    switch (choice) {
    case 0:
        use(block);
        break;
    case 1:
        puts("one");
        break;
    case 2:
        nap(unit);
        use(block);
        break;
    case 3:
        use(block + 3);
        break;
    case 4:
        putchar('4');
        break;
    case 5:
        use(block + 5);
        break;
    }
    use(block);
}

SEPARATE static void dig(int depth, int waits)
{
    volatile char block[100];
    use(block);
    if (depth)
        dig(depth - 1, waits);
    else if (waits)
        nap(unit);
}

// Each wait lies over the dead frames of `dig`.
SEPARATE static void frames(void)
{
    TIMED("in_alloca", (dig(100, 0), in_alloca(5000)));
    TIMED("in_realigned", (dig(100, 0), in_realigned()));
    TIMED("in_huge_frame", in_huge_frame());
    TIMED("in_switch", in_switch(2));
    TIMED("dig", dig(1000, 1));
}

SEPARATE static void brief(void)
{
    nap(0.0002);
}

SEPARATE static void longer(void)
{
    nap(0.003);
}

SEPARATE static void repeat(void (*nap_once)(void), double seconds)
{
    for (double end = now() + seconds; now() < end;)
        nap_once();
}

// Naps far shorter than the time between two readings of the stack, then some about as long. Were
// they mixed, a busy scheduler would decide which of them the recorder gets to see.
SEPARATE static void short_waits(void)
{
    TIMED("brief", repeat(brief, unit / 4));
    TIMED("longer", repeat(longer, unit * 3 / 4));
}

SEPARATE static void no_retry(void)
{
    struct epoll_event event;
    int milliseconds = (int)(unit * 1000), epoll = epoll_create1(0);
    for (int i = 0; i < 10; i++) {
        compute(0.005);
        if (poll(NULL, 0, milliseconds) < 0 || epoll_wait(epoll, &event, 1, milliseconds) < 0)
            exit(3);
        nap(unit);
    }
}

SEPARATE static void *rival(void *none)
{
    burn_seconds(unit);
    return none;
}

SEPARATE static void on_child(void)
{
    if (fork() == 0) {
        nap(unit);
        _exit(0);
    }
    wait(NULL);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

SEPARATE static void *hog(void *none)
{
    compute(1000);
    return none;
}

// Each sleep comes just after a long stay in the run queue.
SEPARATE static void starved(void)
{
    keep_to_one_cpu();
    pthread_t thread;
    pthread_create(&thread, NULL, hog, NULL);
    setpriority(PRIO_PROCESS, 0, 19);
    for (int i = 0; i < 4; i++) {
        for (double start = now(), last = start; last - start < 2;) {
            double before = last;
            if ((last = now()) - before > 0.05)
                break;
        }
        asleep(unit);
    }
}

// Three threads share one CPU while the main thread joins them.
SEPARATE static void crowd(void)
{
    keep_to_one_cpu();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, rival, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    on_child();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } choices[] = { { "phases", phases },     { "frames", frames },   { "short", short_waits },
                    { "no-retry", no_retry }, { "starved", starved }, { "crowd", crowd } };
    for (size_t i = 0; argc > 2 && i < sizeof choices / sizeof *choices; i++) {
        unit = atof(argv[2]);
        if (strcmp(argv[1], choices[i].name) == 0)
            choices[i].run();
    }
    return 0;
}
