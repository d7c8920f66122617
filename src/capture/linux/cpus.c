#include "capture/linux/cpus.h"

#include "os/file.h"

#include <sched.h>

enum {
    MOST_CPUS = 8192 // the kernel's own limit
};

struct cpu_mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
};

void cpus_online(u32_vec *cpus)
{
    AUTO_VEC buffer list = { 0 };
    if (!file_read("/sys/devices/system/cpu/online", 1 << 16, &list))
        buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    char *rest = buffer_text(&list);
    for (char *range; (range = strsep(&rest, ","));) {
        unsigned long first = strtoul(range, &range, 10);
        unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
        for (uint32_t cpu = (uint32_t)first; cpu <= MIN(last, MOST_CPUS - 1); cpu++)
            vec_push(cpus, cpu);
    }
}

void cpus_chosen(u32_vec *cpus)
{
    struct cpu_mask mask;
    if (sched_getaffinity(0, sizeof mask, mask.sets) != 0)
        return cpus_online(cpus);
    for (uint32_t cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets))
            vec_push(cpus, cpu);
}

// The kernel cuts a request for every CPU down to the cpuset.
void cpus_permitted(u32_vec *cpus)
{
    struct cpu_mask chosen, all;
    memset(&all, 0xff, sizeof all);
    if (sched_getaffinity(0, sizeof chosen, chosen.sets) != 0 ||
        sched_setaffinity(0, sizeof all, all.sets) != 0)
        return cpus_online(cpus);
    cpus_chosen(cpus);
    sched_setaffinity(0, sizeof chosen, chosen.sets);
}
