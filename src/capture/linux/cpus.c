#include "capture/linux/cpus.h"

#include "base/text.h"
#include "os/file.h"
#include "os/linux/proc.h"

#include <sched.h>

enum {
    MOST_CPUS = 8192 // the kernel's own limit
};

struct cpu_mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
};

void cpus_parse(const char *list, u32_vec *cpus)
{
    for (char *at = (char *)list; *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= MIN(last, MOST_CPUS - 1); cpu++)
            vec_push(cpus, (uint32_t)cpu);
    }
}

void cpus_online(u32_vec *cpus)
{
    AUTO_VEC buffer list = { 0 };
    if (!file_read("/sys/devices/system/cpu/online", 1 << 16, &list))
        buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    cpus_parse(buffer_text(&list), cpus);
}

bool cpus_of_thread(uint32_t tid, u32_vec *cpus)
{
    struct cpu_mask mask;
    if (sched_getaffinity((pid_t)tid, sizeof mask, mask.sets) != 0)
        return false;
    for (uint32_t cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets))
            vec_push(cpus, cpu);
    return true;
}

void cpus_chosen(u32_vec *cpus)
{
    if (!cpus_of_thread(0, cpus))
        cpus_online(cpus);
}

// Version 2 of cgroups has "QUOTA PERIOD" in one file, and version 1 has a file for each.
static uint32_t quota_in(const char *folder, const char *file, const char *second_file)
{
    AUTO_VEC buffer text = { 0 };
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_FREE char *second_path = xasprintf("%s/%s", folder, second_file);
    if (!file_read(path, 64, &text) || (*second_file && !file_read(second_path, 64, &text)))
        return UINT32_MAX;
    char *rest;
    long long quota = strtoll(buffer_text(&text), &rest, 10), period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? (uint32_t)MIN((quota - 1) / period + 1, UINT32_MAX)
                                   : UINT32_MAX;
}

uint32_t cpus_quota_under(const char *root, const char *groups)
{
    uint32_t least = UINT32_MAX;
    AUTO_FREE char *lines = xstrdup(groups);
    char *rest = lines;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !text_equal(controllers, "cpu") &&
                      !text_starts_with(controllers, "cpu,")))
            continue;
        // Each group above limits it too. A container sees its own group at the root.
        for (char *end = line + strlen(line); end; end = strrchr(line, '/')) {
            *end = '\0';
            AUTO_FREE char *folder = xasprintf("%s/%s%s", root, controllers, line);
            uint32_t quota = *controllers
                                 ? quota_in(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
                                 : quota_in(folder, "cpu.max", "");
            least = MIN(least, quota);
        }
    }
    return least;
}

uint32_t cpus_quota(uint32_t tid)
{
    AUTO_VEC buffer groups = { 0 };
    proc_read_file(tid, "cgroup", &groups);
    return cpus_quota_under("/sys/fs/cgroup", buffer_text(&groups));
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
