#include "target.h"

#include <fcntl.h>

struct scripted_thread *scripted_thread(struct scripted_target *scripted, uint32_t tid)
{
    uint64_t *slot = u64_map_slot(&scripted->threads, tid);
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct scripted_thread));
    return (struct scripted_thread *)(uintptr_t)*slot;
}

static const struct scripted_thread *thread_of(struct target *target, uint32_t tid)
{
    return scripted_thread((struct scripted_target *)target, tid);
}

static int64_t now_ns(struct target *target)
{
    return ((struct scripted_target *)target)->now_ns;
}

static int64_t own_cpu_ns(struct target *target)
{
    (void)target;
    return 0;
}

static size_t read_memory(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size)
{
    const struct snapshot *stack = thread_of(target, tid)->stack;
    uint64_t offset = stack ? address - stack->registers.value[REGISTER_SP] : 0;
    if (!stack || offset >= stack->stack_size)
        return 0;
    size = MIN(size, stack->stack_size - offset);
    memcpy(out, snapshot_stack(stack) + offset, size);
    return size;
}

static bool read_text(struct target *target, uint32_t tid, enum target_text which, buffer *out)
{
    const struct scripted_thread *thread = thread_of(target, tid);
    const char *text = which == TARGET_COMMAND_LINE  ? thread->command
                       : which == TARGET_ENVIRONMENT ? thread->environment
                                                     : NULL;
    if (text)
        buffer_add(out, text, strlen(text) + 1);
    return text;
}

static void list_maps(struct target *target, uint32_t tid, struct memory_maps *maps)
{
    (void)target, (void)tid;
    host_target()->list_maps(host_target(), (uint32_t)getpid(), maps);
}

static void open_code(struct target *target, const struct map_event *map, struct code_file *file)
{
    (void)target;
    *file = (struct code_file){ .place = CODE_ANONYMOUS, .fd = -1 };
    if (map->path[0] == '/')
        *file = (struct code_file){ .place = CODE_IN_FILE,
                                    .fd = open(map->path, O_RDONLY),
                                    .path = xstrdup(map->path),
                                    .identity = xstrdup(map->path) };
}

static char *foreign_root(struct target *target, uint32_t pid)
{
    (void)target, (void)pid;
    return NULL;
}

static int open_perf_map(struct target *target, uint32_t pid, int64_t start_ns, char **path)
{
    (void)pid, (void)start_ns;
    const char *scripted = ((struct scripted_target *)target)->perf_map;
    *path = scripted ? xstrdup(scripted) : NULL;
    return scripted ? open(scripted, O_RDONLY) : -1;
}

static int64_t thread_cpu_ns(struct target *target, uint32_t tid)
{
    return thread_of(target, tid)->cpu_ns;
}

static bool process_cpu_ns(struct target *target, uint32_t pid, int64_t *cpu_ns)
{
    *cpu_ns = thread_of(target, pid)->cpu_ns;
    return !thread_of(target, pid)->is_reaped;
}

static bool is_zombie(struct target *target, uint32_t pid)
{
    (void)target, (void)pid;
    return false;
}

static void probe_thread(struct target *target, const struct probe_request *request,
                         struct probe *probe)
{
    const struct scripted_thread *thread = thread_of(target, request->tid);
    *probe = (struct probe){ PROBE_RUNNABLE, thread->wait, now_ns(target), thread->times, NULL };
    if (!thread->is_blocked)
        return;
    bool is_same =
        request->known_timeslices && request->known_timeslices == thread->times.timeslices;
    probe->outcome = is_same ? PROBE_SAME_WAIT : PROBE_WAIT;
    if (!is_same)
        probe->snapshot = xmemdup(thread->stack, sizeof *thread->stack + thread->stack->stack_size);
}

static enum agent_obstacle agent_obstacle(struct target *target, const char *program, uint32_t pid,
                                          bool environment_loads_agent)
{
    (void)target, (void)program, (void)pid, (void)environment_loads_agent;
    return OBSTACLE_STATIC;
}

static uint32_t allowed_cpus(struct target *target, uint32_t tid, u32_vec *cpus)
{
    (void)target, (void)tid, (void)cpus;
    return UINT32_MAX;
}

static struct residency residency(struct target *target, uint32_t tid)
{
    (void)target, (void)tid;
    return (struct residency){ 0 };
}

void scripted_target_init(struct scripted_target *scripted)
{
    *scripted = (struct scripted_target){ .target = { .now_ns = now_ns,
                                                      .own_cpu_ns = own_cpu_ns,
                                                      .read_memory = read_memory,
                                                      .read_text = read_text,
                                                      .list_maps = list_maps,
                                                      .open_code = open_code,
                                                      .open_nameless_code = open_code,
                                                      .foreign_root = foreign_root,
                                                      .open_perf_map = open_perf_map,
                                                      .thread_cpu_ns = thread_cpu_ns,
                                                      .process_cpu_ns = process_cpu_ns,
                                                      .residency = residency,
                                                      .allowed_cpus = allowed_cpus,
                                                      .is_zombie = is_zombie,
                                                      .agent_obstacle = agent_obstacle,
                                                      .probe_thread = probe_thread } };
}

void scripted_target_deinit(struct scripted_target *scripted)
{
    uint64_t tid, thread;
    for (size_t at = 0; u64_map_next(&scripted->threads, &at, &tid, &thread);)
        free((void *)(uintptr_t)thread);
    u64_map_deinit(&scripted->threads);
}
