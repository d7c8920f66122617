#include "capture/linux/target_files.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/linux/proc.h"
#include "os/mapped_file.h"
#include "os/path.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define DELETED_SUFFIX " (deleted)"

// Every 64-bit process of one kernel has the same vDSO, so the recorder's own serves.
static struct bytes own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    return (struct bytes){ (const uint8_t *)header, size };
}

// Layered file systems may report another inode, so a file also counts if it has not changed
// since it was mapped.
static bool is_mapped_file(const struct stat *status, const struct map_event *map, bool deleted)
{
    int64_t mapped_unix_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - map->event.time_ns);
    // File times come from a clock that lags by up to a tick.
    bool unchanged = status->st_ctim.tv_sec * NS_PER_S + status->st_ctim.tv_nsec + 20 * NS_PER_MS <
                     mapped_unix_ns;
    return S_ISREG(status->st_mode) && (status->st_ino == map->inode || (unchanged && !deleted));
}

static int open_if_mapped(char *candidate, const struct map_event *map, bool by_inode_only,
                          struct stat *status)
{
    // stat comes first, because opening a device can have effects.
    bool found = stat(candidate, status) == 0 && is_mapped_file(status, map, by_inode_only);
    int fd = found ? open(candidate, O_RDONLY | O_CLOEXEC) : -1;
    free(candidate);
    return fd;
}

// A file that has no name may still be open in the process.
static int open_by_descriptor(const struct map_event *map, struct stat *status)
{
    CLEANUP(string_vec_free) string_vec links = { 0 };
    AUTO_FREE char *pattern = xasprintf("/proc/%" PRIu32 "/fd/*", map->event.pid);
    path_expand_pattern(pattern, &links);
    int fd = -1;
    for (size_t i = 0; i < links.len && fd < 0; i++)
        if (stat(links.items[i], status) == 0 &&
            status->st_dev == makedev(map->device_major, map->device_minor))
            fd = open_if_mapped(xstrdup(links.items[i]), map, true, status);
    return fd;
}

static int open_mapped_file(const struct map_event *map, const char *path, bool deleted,
                            struct stat *status)
{
    uint32_t pid = map->event.pid;
    // The process may be in another mount namespace, or already gone.
    int fd = open_if_mapped(xasprintf("/proc/%" PRIu32 "/root%s", pid, path), map, deleted, status);
    if (fd < 0)
        fd = open_if_mapped(xstrdup(path), map, deleted, status);
    if (fd < 0)
        fd = open_if_mapped(xasprintf("/proc/%" PRIu32 "/exe", pid), map, true, status);
    if (fd < 0)
        fd = open_if_mapped(xasprintf("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
                                      map->start, map->limit),
                            map, true, status);
    return fd < 0 && deleted ? open_by_descriptor(map, status) : fd;
}

char *linux_foreign_root(struct target *target, uint32_t pid)
{
    (void)target;
    AUTO_FREE char *namespace = xasprintf("/proc/%" PRIu32 "/ns/mnt", pid);
    struct stat ours, theirs;
    bool differs = stat("/proc/self/ns/mnt", &ours) == 0 && stat(namespace, &theirs) == 0 &&
                   ours.st_ino != theirs.st_ino;
    return differs ? xasprintf("/proc/%" PRIu32 "/root", pid) : NULL;
}

static int open_in_root_of(uint32_t pid, const char *path)
{
    AUTO_FREE char *rooted = xasprintf("/proc/%" PRIu32 "/root%s", pid, path);
    return open_regular_file(rooted);
}

static void open_file_code(const struct map_event *map, struct code_file *file)
{
    bool deleted = text_ends_with(map->path, DELETED_SUFFIX);
    file->path = xstrndup(map->path, strlen(map->path) - (deleted ? strlen(DELETED_SUFFIX) : 0));
    struct stat status;
    file->fd = open_mapped_file(map, file->path, deleted, &status);
    if (file->fd >= 0) {
        file->place = CODE_IN_FILE;
        file->identity = xasprintf("%ju %ju %jd %jd.%ld", (uintmax_t)status.st_dev,
                                   (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                                   (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    } else {
        file->place = CODE_LOST;
        file->identity = xasprintf("lost %" PRIu64 " %s", map->inode, file->path);
        file->fd = open_in_root_of(map->event.pid, file->path);
    }
}

// JITs keep their code in files that have no name, to map it twice.
static bool is_anonymous(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "//anon") ||
           text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "/SYSV") || text_starts_with(path, "/dev/zero") ||
           (text_starts_with(path, "/dev/shm/") && text_ends_with(path, DELETED_SUFFIX));
}

void linux_open_code(struct target *target, const struct map_event *map, struct code_file *file)
{
    (void)target;
    *file = (struct code_file){ .place = CODE_ANONYMOUS, .fd = -1 };
    if (text_equal(map->path, "[vdso]")) {
        file->place = CODE_IN_IMAGE;
        file->image = own_vdso();
        file->path = xstrdup(map->path);
        file->identity = xstrdup(map->path);
    } else if (!is_anonymous(map->path)) {
        open_file_code(map, file);
    }
}

void linux_open_nameless_code(struct target *target, const struct map_event *map,
                              struct code_file *file)
{
    (void)target;
    *file = (struct code_file){ .place = CODE_ANONYMOUS, .fd = -1 };
    if (map->inode && map->path[0] == '/' && is_anonymous(map->path))
        open_file_code(map, file);
}

int linux_open_jit_dump(struct target *target, uint32_t pid, const char *path)
{
    (void)target;
    int fd = open_in_root_of(pid, path);
    return fd >= 0 ? fd : open_regular_file(path);
}

// When the process was created, on the clock of file times. `start_ns` stands in once it is gone.
static int64_t creation_time(uint32_t pid, int64_t start_ns)
{
    int64_t since_boot_ns;
    int64_t age = proc_read_start_time(pid, &since_boot_ns)
                      ? clock_ns(CLOCK_BOOTTIME) - since_boot_ns
                      : monotonic_ns() - start_ns;
    return clock_ns(CLOCK_REALTIME) - age;
}

// Anyone can write to /tmp, and maps of dead processes stay there until their pid comes round.
static bool is_map_of(int fd, uint32_t pid, int64_t start_ns)
{
    struct stat map, process;
    AUTO_FREE char *process_path = xasprintf("/proc/%" PRIu32, pid);
    if (fstat(fd, &map) != 0 || !S_ISREG(map.st_mode))
        return false;
    if (map.st_uid != geteuid() && map.st_uid != 0 &&
        (stat(process_path, &process) != 0 || map.st_uid != process.st_uid))
        return false;
    return map.st_mtim.tv_sec >= creation_time(pid, start_ns) / NS_PER_S - 1;
}

int linux_open_perf_map(struct target *target, uint32_t pid, int64_t start_ns, char **path)
{
    (void)target;
    char name[32];
    snprintf(name, sizeof name, "/tmp/perf-%" PRIu32 ".map", pid);
    int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && is_map_of(fd, pid, start_ns)) {
        *path = xstrdup(name);
        return fd;
    }
    close_pointee(&fd);
    return -1;
}
