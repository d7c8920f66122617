// A process's memory is gone once it has exited. So a large one waits there while the recorder
// takes a last look.
#include "arch/agent_arch.h"
#include "heap/collector.h"

#include <sys/resource.h>

// The wait would be felt in a smaller process, of which a build may start thousands.
enum {
    LEAST_PEAK_KIB = 32 << 10,
    LEAST_CPU_US = 20000
};

void heap_await_last_look(void)
{
    struct agent_shared *shared = agent_link();
    if (!shared || !shared->settings.heap_interval)
        return;
    uint32_t looks = shared->last_looks;
    struct agent_wait wait = { 0 };
    if (agent_write(RECORD_HEAP_ENDING, NULL, 0, NULL, AGENT_WAIT))
        while (shared->last_looks == looks && agent_nap(shared, &wait)) {
        }
}

static int64_t microseconds(struct timeval time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

__attribute__((destructor)) static void at_exit(void)
{
    struct rusage used;
    if (heap_interval && raw_syscall(SYS_getrusage, RUSAGE_SELF, &used) == 0 &&
        used.ru_maxrss >= LEAST_PEAK_KIB &&
        microseconds(used.ru_utime) + microseconds(used.ru_stime) >= LEAST_CPU_US)
        heap_await_last_look();
}
