// All that the pipeline learns of the recorded processes other than by events: the clock, and
// their memory, maps, threads and files. A test puts a scripted one in its place.
//
// Nothing here stops, wakes or writes to a process. Each answer is of the present moment, which is
// later than the event being handled, and a process may be gone by then.
#pragma once

#include "base/buffer.h"
#include "capture/agent/absence.h"
#include "capture/thread_probe.h"
#include "os/file.h"
#include "os/maps_entry.h"

enum target_text {
    TARGET_NAME,         // of a thread, with no line ending
    TARGET_COMMAND_LINE, // each word with a NUL after it
    TARGET_ENVIRONMENT,  // each "NAME=VALUE" with a NUL after it
};

// Free it with memory_maps_deinit. `{0}` is an empty one.
struct memory_maps {
    VEC(struct maps_entry) entries; // sorted
    buffer paths;
};

static inline void memory_maps_deinit(struct memory_maps *maps)
{
    vec_free(&maps->entries);
    vec_free(&maps->paths);
}

// What stands behind an executable mapping. Free it with code_file_deinit.
struct code_file {
    enum {
        CODE_ANONYMOUS, // as a JIT's is
        CODE_IN_FILE,   // `fd`
        CODE_IN_IMAGE,  // `image`, which the system provides and no file holds
        CODE_LOST,      // in a file that is gone; `fd` is what now has its path, or -1
    } place;
    int fd;
    struct bytes image;
    char *path;     // as the process knew it
    char *identity; // equal for mappings of the same content
};

static inline void code_file_deinit(struct code_file *file)
{
    close_pointee(&file->fd);
    free(file->path);
    free(file->identity);
}

// A mapping that has resident pages.
struct memory_area {
    uint64_t start, limit;
    int64_t resident;
    int64_t proportional; // with each shared page divided among the processes that have it
    enum area_kind {
        AREA_FILE,
        AREA_CODE, // executable, and of no file
        AREA_STACK,
        AREA_BREAK,      // what brk gives
        AREA_UNRESERVED, // anonymous, and mapped as allocators map their reserves
        AREA_ANONYMOUS,
        AREA_AGENT, // shared with the recorder
    } kind;
};
typedef VEC(struct memory_area) memory_area_vec;

// In bytes; both 0 for a process that has gone.
struct residency {
    int64_t now, highest;
};

// `tid` names a process by any of its threads, since a process may outlive its first.
struct target {
    // On the clock of events.
    int64_t (*now_ns)(struct target *target);
    // The CPU time of the calling thread, for work that has a budget.
    int64_t (*own_cpu_ns)(struct target *target);

    // Stops at the first unreadable page, and returns how many bytes it got.
    size_t (*read_memory)(struct target *target, uint32_t tid, uint64_t address, void *out,
                          size_t size);
    // Appends to `out`.
    bool (*read_text)(struct target *target, uint32_t tid, enum target_text text, buffer *out);
    void (*list_maps)(struct target *target, uint32_t tid, struct memory_maps *maps);

    void (*open_code)(struct target *target, const struct map_event *map, struct code_file *file);
    // For a mapping that the above calls anonymous, which may yet be of a file, such as a memfd.
    // It is slower.
    void (*open_nameless_code)(struct target *target, const struct map_event *map,
                               struct code_file *file);
    // Where its file system is, if the process has its own; else NULL. The caller frees it.
    char *(*foreign_root)(struct target *target, uint32_t pid);
    // These give a descriptor, or -1. A JIT's dump is known by its mapping. A perf map is sought,
    // and must be newer than the process, which began by `start_ns`; the caller frees `*path`.
    int (*open_jit_dump)(struct target *target, uint32_t pid, const char *path);
    int (*open_perf_map)(struct target *target, uint32_t pid, int64_t start_ns, char **path);

    // Up to a scheduler's tick ago, and without steal time. 0 when unknown.
    int64_t (*thread_cpu_ns)(struct target *target, uint32_t tid);
    // False once the process has been reaped.
    bool (*process_cpu_ns)(struct target *target, uint32_t pid, int64_t *cpu_ns);
    struct residency (*residency)(struct target *target, uint32_t tid);
    // In the order of addresses. It takes some milliseconds for each resident gigabyte. May be
    // NULL.
    void (*list_areas)(struct target *target, uint32_t tid, memory_area_vec *areas);
    // Appends the CPUs that the thread may run on. Returns how many CPUs' worth of time its
    // container may use, rounded up; UINT32_MAX when there is no such limit.
    uint32_t (*allowed_cpus)(struct target *target, uint32_t tid, u32_vec *cpus);
    // Whether all its threads have exited, while it waits to be reaped.
    bool (*is_zombie)(struct target *target, uint32_t pid);
    void (*probe_thread)(struct target *target, const struct probe_request *request,
                         struct probe *probe);

    // As the functions of capture/agent/absence.h.
    enum agent_obstacle (*agent_obstacle)(struct target *target, const char *program, uint32_t pid,
                                          bool environment_loads_agent);
    char *(*privileged_successor)(struct target *target, uint32_t pid);
};

// The processes of this machine. It has no state, so any thread may use it.
struct target *host_target(void);

// One process's memory, as the readers of its data structures take it.
struct process_memory {
    struct target *target;
    uint32_t tid;
};

static inline size_t memory_read(struct process_memory memory, uint64_t address, void *out,
                                 size_t size)
{
    return memory.target->read_memory(memory.target, memory.tid, address, out, size);
}

static inline int64_t target_now_ns(struct target *target)
{
    return target->now_ns(target);
}
