// Spends equal CPU time in page faults, system calls and arithmetic, and prints what each took.
// usage: kernel_time FAULTS CALLS TURN_MS TOTAL_MS
//   FAULTS  small, huge or none: the size of the pages
//   CALLS   brief, read, random, rare or none
// The three take turns of TURN_MS, until each has had TOTAL_MS.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static const char *pages, *calls;
static char buffer[1 << 20];
static int zero_fd;

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

KEEP static void fault_pages(void)
{
    enum {
        HUGE_PAGE = 2 << 20,
        AREA = 32 << 20
    };
    static char *area;
    static size_t used = AREA;
    int is_huge = !strcmp(pages, "huge");
    if (used == AREA) {
        area = area ?: aligned_alloc(HUGE_PAGE, AREA);
        madvise(area, AREA, MADV_DONTNEED);
        madvise(area, AREA, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
        used = 0;
    }
    for (size_t end = used + (is_huge ? HUGE_PAGE : HUGE_PAGE / 8); used < end; used += 4096)
        ((volatile char *)area)[used] = 1;
}

KEEP static void make_calls(void)
{
    long done = 0;
    if (!strcmp(calls, "brief"))
        for (int i = 0; i < 1000; i++)
            done += write(zero_fd, buffer, 1);
    else if (!strcmp(calls, "read"))
        for (int i = 0; i < 10; i++)
            done += read(zero_fd, buffer, sizeof buffer);
    else if (!strcmp(calls, "random"))
        done = getrandom(buffer, sizeof buffer, 0);
    else
        done = syscall(SYS_getrandom, buffer, sizeof buffer, 0);
    if (done <= 0 || done % 8)
        abort(); // a call failed, or was cut short
}

KEEP static void compute(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 200000; i++) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    pages = arguments[1];
    calls = arguments[2];
    double turn_ms = strtod(arguments[3], NULL), total_ms = strtod(arguments[4], NULL);
    zero_fd = open("/dev/zero", O_RDWR);
    memset(buffer, 1, sizeof buffer);
    struct {
        const char *name;
        void (*work)(void);
        double ms;
    } parts[] = { { "fault_pages", strcmp(pages, "none") ? fault_pages : NULL, 0 },
                  { "make_calls", strcmp(calls, "none") ? make_calls : NULL, 0 },
                  { "compute", compute, 0 } };
    for (int turn = 1; turn * turn_ms <= total_ms; turn++)
        for (int i = 0; i < 3; i++)
            for (double before = cpu_ms(); parts[i].work && parts[i].ms < turn * turn_ms;) {
                parts[i].work();
                double after = cpu_ms();
                parts[i].ms += after - before;
                before = after;
            }
    for (int i = 0; i < 3; i++)
        printf("%s %.1f\n", parts[i].name, parts[i].ms);
}
