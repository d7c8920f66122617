#include "capture/windows/suspension.h"

#include "capture/windows/guard.h"

#include <winternl.h>

// DWARF's numbers, in the order in which a CONTEXT has the registers from Rax to Rip.
static const uint8_t context_order[REGISTER_COUNT] = { 0, 2,  1,  3,  7,  6,  4,  5, 8,
                                                       9, 10, 11, 12, 13, 14, 15, 16 };

// The guard knows of one thread at a time.
static SRWLOCK turn = SRWLOCK_INIT;

static struct stack_extent region_from(HANDLE process, uint64_t address, bool with_reserve)
{
    MEMORY_BASIC_INFORMATION region;
    if (!VirtualQueryEx(process, (void *)address, &region, sizeof region))
        return (struct stack_extent){ 0 };
    return (
        struct stack_extent){ (uint64_t)(with_reserve ? region.AllocationBase : region.BaseAddress),
                              (uint64_t)region.BaseAddress + region.RegionSize };
}

void thread_reader_init(struct thread_reader *reader, HANDLE process, HANDLE thread)
{
    *reader = (struct thread_reader){ process, thread, .real_tid = GetThreadId(thread) };
}

// A thread's environment block has the top of the stack that it is on.
static void find_own_stack(struct thread_reader *reader)
{
    struct {
        NTSTATUS exit_status;
        uint64_t block, pid, tid, affinity;
        int32_t priority, base_priority;
    } basics = { 0 };
    NtQueryInformationThread(reader->thread, ThreadBasicInformation, &basics, sizeof basics, NULL);
    uint64_t top = 0;
    process_read(reader->process, basics.block + offsetof(NT_TIB, StackBase), &top, sizeof top);
    if (top)
        reader->own_stack =
            (struct stack_extent){ region_from(reader->process, top - 1, true).start, top };
}

static bool copy_within(const struct thread_reader *reader, struct stack_extent stack,
                        struct snapshot *snapshot, size_t most)
{
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    size_t size = MIN(stack.limit - sp, most);
    if (sp < stack.start || sp >= stack.limit ||
        !ReadProcessMemory(reader->process, (const void *)sp, snapshot + 1, size, NULL))
        return false;
    snapshot->stack_size = (uint32_t)size;
    return true;
}

// SuspendThread only asks. It is GetThreadContext that waits for the thread to stop.
static bool copy_suspended(struct thread_reader *reader, struct snapshot *snapshot, size_t most)
{
    CONTEXT context;
    context.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER; // NOLINT(misc-redundant-expression)
    if (!GetThreadContext(reader->thread, &context))
        return false;
    uint64_t values[REGISTER_COUNT];
    memcpy(values, (const char *)&context + offsetof(CONTEXT, Rax), sizeof values);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        snapshot->registers.value[context_order[i]] = values[i];
    snapshot->registers.known = ALL_REGISTERS;
    snapshot->stack_size = 0;
    if (!copy_within(reader, reader->own_stack, snapshot, most) &&
        !copy_within(reader, reader->other_stack, snapshot, most)) {
        // This cannot wait for the resumption. A blind copy could trip the next stack's guard page,
        // and a second suspension would favour known stacks where tasks switch quickly.
        reader->other_stack = region_from(reader->process, context.Rsp, false);
        copy_within(reader, reader->other_stack, snapshot, most);
    }
    return true;
}

bool thread_reader_copy(struct thread_reader *reader, struct snapshot *snapshot, size_t most)
{
    if (!reader->own_stack.limit)
        find_own_stack(reader);
    bool is_copied = false;
    struct error ignored;
    AcquireSRWLockExclusive(&turn);
    if (guard_ensure(&ignored)) {
        guard_hold(reader->real_tid, reader->suspend_count);
        DWORD count = SuspendThread(reader->thread);
        if (count != (DWORD)-1) {
            guard_hold(reader->real_tid, reader->suspend_count = count);
            is_copied = copy_suspended(reader, snapshot, most);
            ResumeThread(reader->thread);
        }
        guard_release();
    }
    ReleaseSRWLockExclusive(&turn);
    return is_copied;
}

struct snapshot *thread_reader_take(struct thread_reader *reader, size_t most)
{
    struct snapshot *snapshot = xmalloc(sizeof *snapshot + most);
    if (thread_reader_copy(reader, snapshot, most))
        return xrealloc(snapshot, 1, sizeof *snapshot + snapshot->stack_size);
    free(snapshot);
    return NULL;
}
