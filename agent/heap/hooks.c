// Shows each loaded file to the recorder, and installs the stubs that it sends back.
//
// A file is patched before any of its code has run, so no thread can be inside the bytes that
// change. The exception is a running garbage collector, whose hook is not called until it is
// enabled.
#include "arch/agent_arch.h"
#include "core/code.h"
#include "heap/collector.h"
#include "heap/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

enum {
    MOST_FILES = 1 << 14
};

struct file {
    const char *path;
    struct segments segments;
    uint64_t start, limit;
};

// The loader's lock keeps to one thread at a time here.
static struct {
    // The loader appends to its list, so this one stays in the same order.
    const void *seen[MOST_FILES];
    size_t seen_count, read_at, write_at;
    struct file added[MOST_FILES];
    size_t added_count;
    bool collector_only;
    union {
        struct heap_plan plan;
        char bytes[AGENT_MAX_MESSAGE];
    } reply;
} scan;

static uint64_t coverage;
// Kept to be told again, since a running process may be recorded many times.
static struct stub_origin collector_stubs[HEAP_COLLECTOR_HOOKS];

static void scan_files(void);

static uint64_t on_loader_change(HANDLER_PARAMETERS)
{
    int saved = errno;
    if (agent_link())
        scan_files();
    errno = saved;
    return CALL_ORIGINAL();
}

static void report_problem(const char *text)
{
    agent_write(RECORD_HEAP_PROBLEM, NULL, 0, text, AGENT_WAIT);
}

static void report_stub(const struct stub_origin *origin)
{
    agent_write(RECORD_HEAP_STUB, origin, sizeof *origin, NULL, AGENT_WAIT);
}

static void report_coverage(void)
{
    agent_write(RECORD_HEAP_START, &(struct heap_start){ coverage }, sizeof(struct heap_start),
                NULL, AGENT_WAIT);
}

static const char *path_of(const struct dl_phdr_info *info)
{
    if (info->dlpi_name[0])
        return info->dlpi_name;
    // With no base, the loader itself was run as a command.
    return getauxval(AT_BASE) ? "/proc/self/exe" : (const char *)getauxval(AT_EXECFN);
}

static struct file measure(const struct dl_phdr_info *info)
{
    struct file file = {
        path_of(info), { info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum }, UINT64_MAX, 0
    };
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uint64_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && start < file.start)
            file.start = start;
        if (part->p_type == PT_LOAD && start + part->p_memsz > file.limit)
            file.limit = start + part->p_memsz;
    }
    return file;
}

static int32_t thread_offset(const void *variable)
{
    return (const char *)variable - (const char *)__builtin_thread_pointer();
}

static const struct heap_plan *ask_for_plan(const struct file *file, int fd, uint64_t stubs)
{
    struct heap_plan_request request = {
        .request = { AGENT_PROTOCOL_VERSION, REQUEST_HEAP_PLAN },
        .bias = file->segments.bias,
        .stubs = stubs,
        .handlers = { [HANDLE_ALLOCATE] = (uint64_t)heap_on_allocate,
                      [HANDLE_FREE] = (uint64_t)heap_on_free,
                      [HANDLE_LOADER] = (uint64_t)on_loader_change,
                      [HANDLE_COLLECTOR_OBJECT] = (uint64_t)collector_on_object,
                      [HANDLE_COLLECTOR_START] = (uint64_t)collector_on_start,
                      [HANDLE_COLLECTOR_STOP] = (uint64_t)collector_on_stop,
                      [HANDLE_COLLECTOR_SWEEP] = (uint64_t)collector_on_sweep },
        .filter = (uint64_t)heap_filter,
        .collector_forwards = (uint64_t)&collector_forwards,
        .countdown = thread_offset(&heap_thread.countdown),
        .object_countdown = thread_offset(&heap_thread.object_countdown),
        .has_shadow_stack = arch_has_shadow_stack(),
    };
    long size = agent_ask(&request.request, sizeof request, fd, &scan.reply, sizeof scan.reply);
    return size >= (long)sizeof scan.reply.plan ? &scan.reply.plan : NULL;
}

static bool matches_memory(const struct file *file, const struct heap_plan *plan)
{
    for (const struct entry_patch *patch = plan->patches; patch < plan->patches + plan->count;
         patch++) {
        uint64_t entry = patch->origin.entry;
        if (entry < file->start || entry >= file->limit || !agent_can_read(entry) ||
            memcmp((void *)entry, patch->before, ARCH_JUMP_SIZE) != 0)
            return false;
    }
    return true;
}

static bool install(const struct heap_plan *plan)
{
    int memory = raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
    bool written = agent_write_stubs(memory, plan->patches, plan->count);
    for (const struct entry_patch *patch = plan->patches;
         written && patch < plan->patches + plan->count; patch++) {
        report_stub(&patch->origin);
        written = agent_write_code(memory, patch->origin.entry, patch->after, ARCH_JUMP_SIZE);
        heap_imports_note(patch);
    }
    raw_syscall(SYS_close, memory);
    return written;
}

// These two return what went wrong, or NULL.

static const char *watch_sanitizer(uint64_t installer)
{
    if (!heap_watch_sanitizer(installer))
        return "its sanitizer takes no more hooks, so its allocations are missing";
    coverage |= COVERS_NATIVE;
    return NULL;
}

static const char *hook_file(const struct file *file, int fd)
{
    static const char *const silent = "the recorder did not answer while it loaded a library, so "
                                      "any allocator in that is missing; record it again";
    const struct heap_plan *plan = ask_for_plan(file, fd, 0);
    if (!plan)
        return silent;
    if (plan->problem[0])
        report_problem(plan->problem);
    if (plan->sanitizer_installer)
        return watch_sanitizer(plan->sanitizer_installer);
    if (!plan->count)
        return NULL;
    uint64_t stubs = agent_find_stub_room(file->segments, plan->count);
    if (stubs && !(plan = ask_for_plan(file, fd, stubs)))
        return silent;
    if (!stubs || !plan->count)
        return "there is no free address near an allocator's code, so its allocations are missing";
    if (!matches_memory(file, plan))
        return "the code of an allocator or of the loader differs from its file, so allocations "
               "may be missing; record it without a debugger or another heap tool";
    if (!install(plan))
        return "the system forbids changes to its code, so allocations are missing; allow "
               "executable memory in its SELinux or seccomp policy";
    if (plan->collector.enabled) {
        collector_found(&plan->collector, file->start, file->limit, !scan.collector_only);
        collector_enable(true);
        for (size_t i = 0; i < sizeof collector_stubs / sizeof *collector_stubs; i++)
            collector_stubs[i] = plan->patches[i].origin;
    }
    coverage |= plan->collector.enabled ? COVERS_COLLECTOR : COVERS_NATIVE;
    return NULL;
}

static bool is_new(const void *identity)
{
    size_t at = scan.read_at;
    while (at < scan.seen_count && scan.seen[at] != identity)
        at++;
    scan.read_at = at + 1;
    if (scan.write_at < MOST_FILES)
        scan.seen[scan.write_at++] = identity;
    return at >= scan.seen_count;
}

static int visit_file(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (scan.collector_only ? !collector_is_library(info->dlpi_name) : !is_new(info->dlpi_phdr))
        return 0;
    struct file file = measure(info);
    // Not by the file's extent: the agent may lie in the gap between an old loader's segments.
    bool is_own = file.start == (uint64_t)__ehdr_start;
    if (!is_own && file.start != getauxval(AT_SYSINFO_EHDR) && scan.added_count < MOST_FILES)
        scan.added[scan.added_count++] = file;
    return 0;
}

static void open_and_hook(const struct file *file)
{
    int fd = raw_syscall(SYS_openat, AT_FDCWD, file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        report_problem("one of its files cannot be read, so any allocator in that is missing");
        return;
    }
    const char *problem = hook_file(file, fd);
    raw_syscall(SYS_close, fd);
    if (problem)
        report_problem(problem);
}

static void scan_files(void)
{
    uint64_t before = coverage;
    scan.read_at = scan.write_at = scan.added_count = 0;
    // Nothing slow happens in there: a fork by another thread would inherit its lock, held.
    dl_iterate_phdr(visit_file, NULL);
    scan.seen_count = scan.write_at;
    for (size_t i = 0; i < scan.added_count; i++)
        open_and_hook(&scan.added[i]);
    if (coverage != before)
        report_coverage();
}

// Otherwise every child would sample at the same points.
static void restart_in_child(void)
{
    heap_thread = (struct heap_thread){ .inside = heap_thread.inside };
    collector_forget_thread();
}

static bool adopt_interval(void)
{
    const struct agent_shared *shared = agent_link();
    if (!shared || !shared->settings.heap_interval)
        return false;
    if (!heap_interval)
        pthread_atfork(NULL, NULL, restart_in_child);
    heap_interval = shared->settings.heap_interval;
    return true;
}

void heap_start(char **environment)
{
    // Only a preloaded agent starts while the program has one thread, and has not yet allocated.
    if (agent_preloads(environment, AGENT_FILE_NAME) && adopt_interval() && heap_blocks_init()) {
        scan_files();
        heap_imports_bind();
    }
}

static void report_collector_again(void)
{
    for (size_t i = 0; i < sizeof collector_stubs / sizeof *collector_stubs; i++)
        report_stub(&collector_stubs[i]);
    report_coverage();
}

int auger_agent_heap(int wanted)
{
    static atomic_flag busy;
    while (atomic_flag_test_and_set(&busy))
        raw_sleep_us(100);
    bool sampling = coverage & COVERS_COLLECTOR;
    if (!(coverage & COVERS_NATIVE)) {
        if (!wanted && collector_is_sampling())
            heap_await_last_look();
        sampling = wanted && auger_agent_join(NULL) && adopt_interval();
        scan.collector_only = true;
        if (sampling && coverage)
            report_collector_again();
        else if (sampling)
            scan_files();
        sampling = collector_enable(sampling) && sampling;
    }
    atomic_flag_clear(&busy);
    return sampling;
}
