// Holds Auger's sampler against one that calls StackWalk64. Both look at a second copy of this
// program, or at a build of tangle.c whose path follows DEPTH.
//
//     beside_stackwalk compare COUNT DEPTH   unwinds the same moments both ways
//     beside_stackwalk time COUNT DEPTH      how long each keeps a thread of that depth suspended
#include "../../workloads/windows/tangle.h"
#include "base/text.h"
#include "capture/windows/suspension.h"
#include "os/clock.h"
#include "os/path.h"
#include "record/address_space.h"

#include <dbghelp.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_STACK = 128 << 10
};

static PROCESS_INFORMATION start_target(int depth, const char *program)
{
    HANDLE ready =
        CreateEventW(&(SECURITY_ATTRIBUTES){ .bInheritHandle = TRUE }, TRUE, FALSE, NULL);
    AUTO_FREE char *self = path_of_own_program(),
                   *line = xasprintf("x target %d %zu", depth, (size_t)ready);
    PROCESS_INFORMATION target;
    if (!CreateProcessA(program ?: self, line, NULL, NULL, TRUE, 0, NULL, NULL,
                        &(STARTUPINFOA){ .cb = sizeof(STARTUPINFOA) }, &target))
        exit(1);
    WaitForSingleObject(ready, INFINITE);
    SymInitialize(target.hProcess, NULL, TRUE);
    return target;
}

static void walk_with_dbghelp(PROCESS_INFORMATION target, u64_vec *pcs)
{
    SuspendThread(target.hThread);
    // NOLINTNEXTLINE(misc-redundant-expression): both have the bit of the architecture
    CONTEXT context = { .ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER };
    GetThreadContext(target.hThread, &context);
    STACKFRAME64 frame = { .AddrPC = { context.Rip, 0, AddrModeFlat },
                           .AddrFrame = { context.Rbp, 0, AddrModeFlat },
                           .AddrStack = { context.Rsp, 0, AddrModeFlat } };
    pcs->len = 0;
    while (StackWalk64(IMAGE_FILE_MACHINE_AMD64, target.hProcess, target.hThread, &frame, &context,
                       NULL, SymFunctionTableAccess64, SymGetModuleBase64, NULL) &&
           frame.AddrPC.Offset)
        vec_push(pcs, frame.AddrPC.Offset);
    ResumeThread(target.hThread);
}

static void map_code(struct address_space *space)
{
    CLEANUP(memory_maps_deinit) struct memory_maps maps = { 0 };
    host_target()->list_maps(host_target(), space->memory.tid, &maps);
    vec_for_each (entry, &maps.entries) {
        AUTO_FREE struct map_event *map = xcalloc(1, sizeof *map + strlen(entry->path) + 1);
        *map = (struct map_event){ .start = entry->start, .limit = entry->limit };
        memcpy(map->path, entry->path, strlen(entry->path));
        address_space_map(space, map, &(uint64_t){ 0 });
    }
}

static bool agrees(struct walk_target *code, const struct trace *trace, const u64_vec *pcs)
{
    for (size_t i = 0; i < MIN(pcs->len, trace->frames.len); i++) {
        const struct site *site = trace->frames.items[i].site;
        struct code_range range;
        if (!code->find_code(code, pcs->items[i], &range) || range.code != site->code ||
            site->address + site->is_return + range.bias != pcs->items[i])
            return false;
    }
    return pcs->len == trace->frames.len;
}

static void compare(PROCESS_INFORMATION target, struct thread_reader *reader, int count)
{
    static struct address_space space;
    address_space_init(&space, (struct process_memory){ host_target(), target.dwProcessId },
                       binaries_create(host_target()), jit_store_create(host_target()), 0);
    map_code(&space);
    int whole = 0, comparable = 0, agreed = 0;
    struct u64_map places = { 0 };
    struct trace trace = { 0 };
    AUTO_VEC u64_vec pcs = { 0 };
    for (int i = 0; i < count; i++, Sleep(1)) {
        SuspendThread(target.hThread);
        AUTO_FREE struct snapshot *snapshot = thread_reader_take(reader, MOST_STACK);
        walk_with_dbghelp(target, &pcs);
        ResumeThread(target.hThread);
        struct stack_view stack = { .start = snapshot->registers.value[REGISTER_SP],
                                    .bytes = { snapshot_stack(snapshot), snapshot->stack_size } };
        walk_stack(address_space_at(&space, 0), &snapshot->registers, &stack, &trace);
        whole += trace.end == WALK_WHOLE;
        u64_map_slot(&places, snapshot->registers.value[REGISTER_PC]);
        // StackWalk64 gets nowhere from code that pushes and has no table, as MinGW's ___chkstk_ms.
        if (pcs.len == 1 && !trace.frames.items[0].site->from_tables)
            continue;
        comparable++;
        bool is_same = agrees(&space.walked, &trace, &pcs);
        agreed += is_same;
        if (!is_same)
            fprintf(stderr, "at %" PRIx64 ": %zu frames, and %zu by StackWalk64\n",
                    snapshot->registers.value[REGISTER_PC], trace.frames.len, pcs.len);
    }
    printf("{\"stacks\": %d, \"whole\": %d, \"comparable\": %d, \"agreed\": %d, \"places\": %zu}\n",
           count, whole, comparable, agreed, places.count);
}

// Prints a pair of times in nanoseconds on each line, and the depth that StackWalk64 reached.
static void time_both(PROCESS_INFORMATION target, struct thread_reader *reader, int count)
{
    AUTO_FREE struct snapshot *snapshot = xcalloc(1, sizeof *snapshot + MOST_STACK);
    AUTO_VEC u64_vec pcs = { 0 };
    // The first rounds start the guard, and fill dbghelp's caches.
    for (int i = -5; i < count; i++) {
        Sleep(2);
        int64_t start_ns = monotonic_ns();
        bool is_copied = thread_reader_copy(reader, snapshot, MOST_STACK);
        int64_t copy_ns = monotonic_ns() - start_ns;
        Sleep(2);
        start_ns = monotonic_ns();
        walk_with_dbghelp(target, &pcs);
        int64_t walk_ns = monotonic_ns() - start_ns;
        if (i >= 0 && is_copied && snapshot->stack_size < MOST_STACK)
            printf("%" PRId64 " %" PRId64 " %zu\n", copy_ns, walk_ns, pcs.len);
    }
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    int first = (int)strtol(words[2], NULL, 10);
    uint64_t second = count > 3 ? strtoull(words[3], NULL, 10) : 3;
    if (text_equal(words[1], "target"))
        return descend(first, (HANDLE)second);
    PROCESS_INFORMATION target = start_target((int)second, count > 4 ? words[4] : NULL);
    struct thread_reader reader;
    thread_reader_init(&reader, target.hProcess, target.hThread);
    (text_equal(words[1], "compare") ? compare : time_both)(target, &reader, first);
    TerminateProcess(target.hProcess, 0);
    return 0;
}
