// Is paced by the clock. Of each round's work, 30% is in `early` and the rest in `late`.
// usage: paced ROUND_US CPU_MS [sleeps]
// It prints the microseconds that each ran. With `sleeps`, it works for only half of each round.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// Longer gaps between two readings are time without a CPU.
static inline __attribute__((always_inline)) long spin_until(long end_ns)
{
    long ran_ns = 0;
    for (long last = now_ns(), now; last < end_ns; last = now) {
        now = now_ns();
        ran_ns += now - last < 100000 ? now - last : 0;
    }
    return ran_ns;
}

__attribute__((noipa)) static long early(long end_ns)
{
    return spin_until(end_ns);
}

__attribute__((noipa)) static long late(long end_ns)
{
    return spin_until(end_ns);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    long round_ns = strtol(arguments[1], NULL, 10) * 1000, early_ns = 0, late_ns = 0;
    long work_ns = count > 3 ? round_ns / 2 : round_ns;
    long total_ns = strtol(arguments[2], NULL, 10) * 1000000;
    for (long start = now_ns(); early_ns + late_ns < total_ns; start += round_ns) {
        early_ns += early(start + work_ns * 3 / 10);
        late_ns += late(start + work_ns);
        struct timespec next = { (start + round_ns) / 1000000000, (start + round_ns) % 1000000000 };
        if (count > 3)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    printf("%ld %ld\n", early_ns / 1000, late_ns / 1000);
}
