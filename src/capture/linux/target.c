// `struct target` for the processes of this machine, through /proc and the kernel's clocks.
#include "capture/linux/areas.h"
#include "capture/linux/cpus.h"
#include "capture/linux/target_files.h"
#include "os/clock.h"
#include "os/linux/proc.h"

#include <pthread.h>

static int64_t now_ns(struct target *target)
{
    (void)target;
    return monotonic_ns();
}

static int64_t own_cpu_ns(struct target *target)
{
    (void)target;
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static size_t read_memory(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size)
{
    (void)target;
    return proc_read_memory(tid, address, out, size);
}

static bool read_text(struct target *target, uint32_t tid, enum target_text text, buffer *out)
{
    (void)target;
    static const char *const files[] = {
        [TARGET_NAME] = "comm", [TARGET_COMMAND_LINE] = "cmdline", [TARGET_ENVIRONMENT] = "environ"
    };
    size_t before = out->len;
    bool readable = proc_read_file(tid, files[text], out);
    out->len -= text == TARGET_NAME && out->len > before;
    return readable;
}

static void list_maps(struct target *target, uint32_t tid, struct memory_maps *maps)
{
    (void)target;
    proc_read_file(tid, "maps", &maps->paths);
    char *rest = buffer_text(&maps->paths);
    struct maps_entry entry;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (maps_entry_parse(line, &entry))
            vec_push(&maps->entries, entry);
}

static int64_t thread_cpu_ns(struct target *target, uint32_t tid)
{
    (void)target;
    return proc_thread_cpu_ns(tid);
}

// Any process's CPU clock can be read, until it is reaped.
static bool process_cpu_ns(struct target *target, uint32_t pid, int64_t *cpu_ns)
{
    (void)target;
    clockid_t clock = (clockid_t)(~pid << 3 | 2); // as clock_getcpuclockid, less its system call
    struct timespec used;
    if (pid > INT32_MAX >> 3 || clock_gettime(clock, &used) != 0)
        return false;
    *cpu_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
    return true;
}

static struct residency residency(struct target *target, uint32_t tid)
{
    (void)target;
    struct proc_status status;
    proc_read_status(tid, &status);
    return (struct residency){ status.resident_bytes, status.highest_resident_bytes };
}

static uint32_t allowed_cpus(struct target *target, uint32_t tid, u32_vec *cpus)
{
    (void)target;
    cpus_of_thread(tid, cpus);
    return cpus_quota(tid);
}

static bool is_zombie(struct target *target, uint32_t pid)
{
    (void)target;
    struct proc_status status;
    return proc_read_status(pid, &status) && status.state == 'Z' && status.thread_count == 1;
}

static void probe_thread(struct target *target, const struct probe_request *request,
                         struct probe *probe)
{
    (void)target;
    thread_probe_take(request, probe);
}

static enum agent_obstacle agent_obstacle(struct target *target, const char *program, uint32_t pid,
                                          bool environment_loads_agent)
{
    (void)target;
    return agent_find_obstacle(program, pid, environment_loads_agent);
}

static char *privileged_successor(struct target *target, uint32_t pid)
{
    (void)target;
    return agent_privileged_successor(pid);
}

struct target *host_target(void)
{
    static struct target host = {
        .now_ns = now_ns,
        .own_cpu_ns = own_cpu_ns,
        .read_memory = read_memory,
        .read_text = read_text,
        .list_maps = list_maps,
        .open_code = linux_open_code,
        .open_nameless_code = linux_open_nameless_code,
        .foreign_root = linux_foreign_root,
        .open_jit_dump = linux_open_jit_dump,
        .open_perf_map = linux_open_perf_map,
        .thread_cpu_ns = thread_cpu_ns,
        .process_cpu_ns = process_cpu_ns,
        .residency = residency,
        .list_areas = linux_list_areas,
        .allowed_cpus = allowed_cpus,
        .is_zombie = is_zombie,
        .probe_thread = probe_thread,
        .agent_obstacle = agent_obstacle,
        .privileged_successor = privileged_successor,
    };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, proc_prepare_reading);
    return &host;
}
