#include "record/binaries.h"

#include "base/strtab.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "runtimes/runtimes.h"
#include "symbols/elf/loaded_image.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define DELETED_SUFFIX " (deleted)"

struct binaries {
    struct arena arena;
    VEC(struct unwind_code *) codes;
    struct strtab keys;       // of files
    struct u64_map by_key;    // a key's id → code
    struct u64_map by_serial; // a JIT module's serial → code
    struct unwind_code *undescribed;
};

static struct unwind_code *add_code(struct binaries *binaries, struct module *module)
{
    static const struct unwind_tables no_tables;
    struct unwind_code *code = arena_alloc(&binaries->arena, sizeof *code);
    *code = (struct unwind_code){
        .tables = module ? module_unwind_tables(module) : &no_tables,
        .owner = module,
        .entry_point = module ? module_entry_point(module) : 0,
        .is_jit = !module || module_is_jit(module),
        .arena = &binaries->arena,
    };
    for (size_t i = 0; code->entry_point && !code->task_entry && runtimes_task_entry(i); i++)
        module_find_symbol(module, runtimes_task_entry(i), true, &code->task_entry);
    vec_push(&binaries->codes, code);
    return code;
}

struct binaries *binaries_create(void)
{
    struct binaries *binaries = xcalloc(1, sizeof *binaries);
    strtab_init(&binaries->keys);
    binaries->undescribed = add_code(binaries, NULL);
    return binaries;
}

void binaries_destroy(struct binaries *binaries)
{
    vec_for_each (code, &binaries->codes) {
        if (!(*code)->is_jit)
            module_destroy((*code)->owner);
        unwind_code_deinit(*code);
    }
    vec_free(&binaries->codes);
    strtab_deinit(&binaries->keys);
    u64_map_deinit(&binaries->by_key);
    u64_map_deinit(&binaries->by_serial);
    arena_deinit(&binaries->arena);
    free(binaries);
}

struct unwind_code *binaries_for_jit(struct binaries *binaries, struct module *module)
{
    if (!module)
        return binaries->undescribed;
    uint64_t *slot = u64_map_slot(&binaries->by_serial, module_serial(module));
    if (!*slot)
        *slot = (uintptr_t)add_code(binaries, module);
    return (struct unwind_code *)(uintptr_t)*slot;
}

static uint64_t *slot_for(struct binaries *binaries, const char *key)
{
    return u64_map_slot(&binaries->by_key, strtab_add(&binaries->keys, key));
}

// Every 64-bit process of one kernel has the same vDSO, so the recorder's own serves.
static struct module *open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return module_unreadable("[vdso]", "the recorder has no vDSO of its own");
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return module_open_image((struct bytes){ (const uint8_t *)header, size }, "[vdso]");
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
    return fd;
}

static struct module *open_lost_file(const struct map_event *map, const char *path)
{
    struct module *module = module_from_process(map->event.pid, map->start, path);
    return module ? module
                  : module_unreadable(
                        path,
                        "it is unreadable, or was removed or replaced before Auger could open it");
}

static void note_namespace(struct module *module, uint32_t pid)
{
    AUTO_FREE char *namespace = xasprintf("/proc/%" PRIu32 "/ns/mnt", pid);
    AUTO_FREE char *root = xasprintf("/proc/%" PRIu32 "/root", pid);
    struct stat ours, theirs;
    if (stat("/proc/self/ns/mnt", &ours) == 0 && stat(namespace, &theirs) == 0 &&
        ours.st_ino != theirs.st_ino)
        module_set_root(module, root);
}

static struct unwind_code *code_for_file(struct binaries *binaries, const struct map_event *map)
{
    bool deleted = text_ends_with(map->path, DELETED_SUFFIX);
    AUTO_FREE char *path =
        xstrndup(map->path, strlen(map->path) - (deleted ? strlen(DELETED_SUFFIX) : 0));
    struct stat status;
    AUTO_CLOSE int fd = open_mapped_file(map, path, deleted, &status);
    AUTO_FREE char *key = fd < 0
                              ? xasprintf("lost %" PRIu64 " %s", map->inode, path)
                              : xasprintf("%ju %ju %jd %jd.%ld", (uintmax_t)status.st_dev,
                                          (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                                          (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    uint64_t *slot = slot_for(binaries, key);
    if (!*slot) {
        struct module *module = fd >= 0 ? module_open_file(fd, path) : open_lost_file(map, path);
        note_namespace(module, map->event.pid);
        *slot = (uintptr_t)add_code(binaries, module);
    }
    return (struct unwind_code *)(uintptr_t)*slot;
}

// JITs keep their code in files that have no name, to map it twice.
static bool is_anonymous(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "/memfd:") || text_starts_with(path, "/SYSV") ||
           text_starts_with(path, "/dev/zero") ||
           (text_starts_with(path, "/dev/shm/") && text_ends_with(path, DELETED_SUFFIX));
}

struct unwind_code *binaries_for_map(struct binaries *binaries, const struct map_event *map)
{
    if (text_equal(map->path, "[vdso]")) {
        uint64_t *slot = slot_for(binaries, map->path);
        if (!*slot)
            *slot = (uintptr_t)add_code(binaries, open_vdso());
        return (struct unwind_code *)(uintptr_t)*slot;
    }
    return is_anonymous(map->path) ? NULL : code_for_file(binaries, map);
}
