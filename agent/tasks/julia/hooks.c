// Patches jl_new_task and start_task. No field of a task is read or written, so this needs nothing
// of their layout, which changes with each version of Julia.
#include "arch/agent_arch.h"
#include "core/code.h"
#include "os/clock.h"
#include "tasks/tasks.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

enum {
    INCREMENTAL_COLLECTION = 2,
    TYPE_TAG_FLAGS = 15
};

static struct task_plan plan;
static enum {
    UNPLANNED,
    PLANNED,
    PATCHED,
    FAILED
} state;

static void *current_task(void)
{
    return ((void *(*)(void))plan.addresses[TASK_CURRENT])();
}

static uint64_t stack_top(void *task)
{
    typedef void stack_bounds(void *, uint64_t *, uint64_t *, uint64_t *, uint64_t *);
    uint64_t unused[3], top;
    ((stack_bounds *)plan.addresses[TASK_STACK_BOUNDS])(task, unused, unused + 1, unused + 2, &top);
    return top;
}

static void *on_create(const uint64_t *closure, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                       const struct stub_header *stub)
{
    uint32_t epoch = spawners_epoch, spawner = 0;
    if (epoch) {
        struct spawn spawn = { .frame = __builtin_frame_address(0),
                               .kind = closure ? closure[-1] & ~(uint64_t)TYPE_TAG_FLAGS : 0,
                               .file = *(volatile uint64_t *)plan.addresses[TASK_FILE],
                               .line = *(volatile int32_t *)plan.addresses[TASK_LINE] };
        spawn.top = agent_main_stack_top((uint64_t)spawn.frame);
        spawn.is_on_main_stack = spawn.top != 0;
        if (!spawn.is_on_main_stack) {
            void *creator = current_task();
            spawn.top = stack_top(creator);
            spawn.parent = task_table_get(creator);
        }
        spawner = spawners_number(&spawn, epoch);
    }
    void *task = ((void *(*)(const uint64_t *, uint64_t, uint64_t, uint64_t,
                             uint64_t))stub->original)(closure, b, c, d, e);
    task_table_set(task, spawner);
    return task;
}

static void on_start(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                     const struct stub_header *stub)
{
    (void)a, (void)b, (void)c, (void)d, (void)e;
    // Tasks with copied stacks take turns at one address, where a mark could pass for another's.
    if (__builtin_return_address(0))
        return ((void (*)(void))stub->original)();
    _Alignas(16) struct task_mark mark = { task_mark_seal((uint64_t)&mark),
                                           task_table_get(current_task()),
                                           clock_ns(CLOCK_MONOTONIC_COARSE) };
    arch_begin_stack_at(&mark, stub->original);
}

static int find_runtime(struct dl_phdr_info *info, size_t size, void *found)
{
    (void)size;
    if (!strstr(info->dlpi_name, "/libjulia-internal"))
        return 0;
    *(struct dl_phdr_info *)found = *info;
    return 1;
}

static bool ask_for_plan(const struct dl_phdr_info *runtime, uint64_t stubs)
{
    struct task_plan_request request = {
        .request = { AGENT_PROTOCOL_VERSION, REQUEST_TASK_PLAN },
        .bias = runtime->dlpi_addr,
        .stubs = stubs,
        .handlers = { [TASK_CREATE] = (uint64_t)on_create, [TASK_START] = (uint64_t)on_start },
    };
    int fd = raw_syscall(SYS_openat, AT_FDCWD, runtime->dlpi_name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long size = agent_ask(&request.request, sizeof request, fd, &plan, sizeof plan);
    raw_syscall(SYS_close, fd);
    return size == sizeof plan;
}

// The file may have been replaced since it was loaded, or a debugger may have changed the code.
static bool plan_matches_memory(void)
{
    for (size_t i = 0; i < TASK_HOOKS; i++) {
        uint64_t entry = plan.patches[i].origin.entry;
        if (!agent_can_read(entry) ||
            memcmp((void *)entry, plan.patches[i].before, ARCH_JUMP_SIZE) != 0)
            return false;
    }
    return true;
}

static bool place_stubs(void)
{
    struct dl_phdr_info runtime;
    if (!dl_iterate_phdr(find_runtime, &runtime))
        return false;
    struct segments segments = { runtime.dlpi_addr, runtime.dlpi_phdr, runtime.dlpi_phnum };
    uint64_t stubs = agent_find_stub_room(segments, TASK_HOOKS);
    if (!stubs || !ask_for_plan(&runtime, stubs) || !plan_matches_memory())
        return false;
    int memory = raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
    bool written = agent_write_stubs(memory, plan.patches, TASK_HOOKS);
    raw_syscall(SYS_close, memory);
    return written && task_table_init() && spawners_init();
}

// Either patch is harmless without the other. The argument is that of a collection's callback.
static void patch_entries(int unused)
{
    (void)unused;
    if (state != PLANNED)
        return;
    int memory = raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
    bool written = true;
    for (size_t i = 0; written && i < TASK_HOOKS; i++)
        written = agent_write_code(memory, plan.patches[i].origin.entry, plan.patches[i].after,
                                   ARCH_JUMP_SIZE);
    raw_syscall(SYS_close, memory);
    state = written ? PATCHED : FAILED;
}

// Another thread might be inside the bytes that change, but not while a collection has stopped it
// at a safepoint. With the collector disabled nothing happens, and the next recording tries again.
static void patch_while_threads_are_stopped(void)
{
    void (*on_collect)(void (*)(int), int) =
        (void (*)(void (*)(int), int))plan.addresses[TASK_ON_COLLECT];
    on_collect(patch_entries, true);
    ((void (*)(int))plan.addresses[TASK_COLLECT])(INCREMENTAL_COLLECTION);
    on_collect(patch_entries, false);
}

int auger_agent_tasks(int is_running)
{
    if (!agent_link())
        return 0;
    if (state == UNPLANNED)
        state = place_stubs() ? PLANNED : FAILED;
    if (state == PLANNED && is_running)
        patch_while_threads_are_stopped();
    else
        patch_entries(0);
    struct task_hooks_start start = { { plan.patches[TASK_CREATE].origin,
                                        plan.patches[TASK_START].origin } };
    bool is_told =
        state == PATCHED && agent_write(RECORD_TASK_HOOKS, &start, sizeof start, NULL, AGENT_WAIT);
    spawners_epoch = is_told ? agent_recording() : 0;
    return is_told;
}
