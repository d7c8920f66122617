// `struct target` for the processes of this machine.
#include "capture/target.h"

#include "base/text.h"
#include "capture/windows/code_map.h"
#include "capture/windows/scheduler.h"
#include "os/clock.h"
#include "os/mapped_file.h"
#include "os/path.h"

#include <inttypes.h>
#include <psapi.h>

// Reads come in runs, so each thread keeps the last process open. While the handles are held, their
// ids cannot pass to others.
static HANDLE process_of(uint32_t tid)
{
    static _Thread_local struct {
        uint32_t tid;
        HANDLE process, thread;
    } last;
    if (last.process && last.tid == tid)
        return last.process;
    close_handle_pointee(&last.process);
    close_handle_pointee(&last.thread);
    last.tid = tid;
    last.process = process_open(tid);
    last.thread = last.process ? NULL : OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, tid);
    if (last.thread)
        last.process = process_open(GetProcessIdOfThread(last.thread));
    return last.process;
}

static int64_t now_ns(struct target *target)
{
    (void)target;
    return monotonic_ns();
}

static int64_t own_cpu_ns(struct target *target)
{
    (void)target;
    return thread_cpu_time_ns(GetCurrentThread());
}

static size_t read_memory(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size)
{
    (void)target;
    return process_read(process_of(tid), address, out, size);
}

static bool read_text(struct target *target, uint32_t tid, enum target_text text, buffer *out)
{
    (void)target;
    HANDLE process = process_of(tid);
    if (!process)
        return false;
    if (text != TARGET_NAME)
        return (text == TARGET_COMMAND_LINE ? process_read_command
                                            : process_read_environment)(process, out);
    // A process has its program's name, whatever its first thread is called.
    AUTO_HANDLE HANDLE thread = tid == GetProcessId(process) ? NULL : thread_open(tid);
    AUTO_FREE char *name = (thread ? thread_name(thread) : NULL) ?: process_name(process);
    buffer_add_text(out, name);
    return true;
}

static int compare_areas(const void *a, const void *b)
{
    return COMPARE(((const struct code_area *)a)->start, ((const struct code_area *)b)->start);
}

// It lists only code. An image's `inode` is the timestamp in its header.
static void list_maps(struct target *target, uint32_t tid, struct memory_maps *maps)
{
    (void)target;
    CLEANUP(code_map_deinit) struct code_map code = { 0 };
    if (code_map_update(&code, process_of(tid), true))
        code_map_search(&code, process_of(tid));
    vec_sort(&code.areas, compare_areas);
    vec_for_each (area, &code.areas)
        buffer_add(&maps->paths, area->path, strlen(area->path) + 1);
    const char *path = (const char *)maps->paths.items;
    vec_for_each (area, &code.areas) {
        vec_push(&maps->entries, (struct maps_entry){ .start = area->start,
                                                      .limit = area->limit,
                                                      .inode = area->timestamp,
                                                      .executable = true,
                                                      .path = path });
        path += strlen(path) + 1;
    }
}

// A loaded DLL cannot be overwritten, but an update may rename it and put another in its place.
static bool is_same_image(int fd, const struct map_event *map)
{
    IMAGE_DOS_HEADER start;
    IMAGE_NT_HEADERS64 header;
    return read(fd, &start, sizeof start) == sizeof start &&
           lseek(fd, start.e_lfanew, SEEK_SET) >= 0 &&
           read(fd, &header, sizeof header) == sizeof header &&
           (!map->inode || header.FileHeader.TimeDateStamp == map->inode);
}

static void open_code(struct target *target, const struct map_event *map, struct code_file *file)
{
    (void)target;
    *file = (struct code_file){ .place = CODE_ANONYMOUS, .fd = -1 };
    if (!*map->path)
        return;
    file->fd = open_regular_file(map->path);
    struct file_info info = { 0 };
    bool is_same =
        file->fd >= 0 && file_get_info_fd(file->fd, &info) && is_same_image(file->fd, map);
    file->place = is_same ? CODE_IN_FILE : CODE_LOST;
    // The loader keeps a path in whichever case it was asked for.
    file->path = (is_same ? path_of_descriptor(file->fd) : NULL) ?: xstrdup(map->path);
    file->identity =
        xasprintf("%" PRIx64 " %" PRId64 " %s", map->inode, info.modified_ns, file->path);
}

// All code that is of a file is in the loader's list.
static void open_nameless_code(struct target *target, const struct map_event *map,
                               struct code_file *file)
{
    (void)target, (void)map;
    *file = (struct code_file){ .place = CODE_ANONYMOUS, .fd = -1 };
}

static char *foreign_root(struct target *target, uint32_t pid)
{
    (void)target, (void)pid;
    return NULL;
}

// No JIT writes perf's files on Windows.
static int open_jit_dump(struct target *target, uint32_t pid, const char *path)
{
    (void)target, (void)pid, (void)path;
    return -1;
}

static int open_perf_map(struct target *target, uint32_t pid, int64_t start_ns, char **path)
{
    (void)target, (void)pid, (void)start_ns, (void)path;
    return -1;
}

static struct residency residency(struct target *target, uint32_t tid)
{
    (void)target;
    PROCESS_MEMORY_COUNTERS counters;
    HANDLE process = process_of(tid);
    if (has_ended(process) || !GetProcessMemoryInfo(process, &counters, sizeof counters))
        return (struct residency){ 0 };
    return (struct residency){ (int64_t)counters.WorkingSetSize,
                               (int64_t)counters.PeakWorkingSetSize };
}

// Beyond 64 CPUs a mask tells only of one group, and a thread may run in any.
static uint32_t allowed_cpus(struct target *target, uint32_t tid, u32_vec *cpus)
{
    (void)target;
    DWORD_PTR mask = 0, all;
    bool has_groups = GetActiveProcessorGroupCount() > 1;
    GetProcessAffinityMask(process_of(tid), &mask, &all);
    uint32_t count = has_groups ? GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) : 64;
    for (uint32_t cpu = 0; cpu < count; cpu++)
        if (has_groups || mask >> cpu & 1)
            vec_push(cpus, cpu);
    return UINT32_MAX;
}

static void probe_thread(struct target *target, const struct probe_request *request,
                         struct probe *probe)
{
    (void)target;
    thread_probe_take(request, probe);
}

// What is left out serves only the agent, and engines that see switches or miss processes.
struct target *host_target(void)
{
    static struct target host = {
        .now_ns = now_ns,
        .own_cpu_ns = own_cpu_ns,
        .read_memory = read_memory,
        .read_text = read_text,
        .list_maps = list_maps,
        .open_code = open_code,
        .open_nameless_code = open_nameless_code,
        .foreign_root = foreign_root,
        .open_jit_dump = open_jit_dump,
        .open_perf_map = open_perf_map,
        .residency = residency,
        .allowed_cpus = allowed_cpus,
        .probe_thread = probe_thread,
    };
    return &host;
}
