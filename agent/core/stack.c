// Copies a thread's registers and stack into the ring, from whatever stack it is on.
#include "arch/agent_arch.h"
#include "core/agent.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>

enum {
    // Where ARCH_KEEPS_STACK_GAP, other mappings lie at least this far below the main stack's top.
    MAIN_STACK_GAP = 64 << 20,
    // For a stack whose top is not known, until the recorder has unwound it once.
    BLIND_COPY = 256 << 10
};

extern void *__libc_stack_end __attribute__((weak)); // See host.c.

static uint64_t main_stack_top, main_stack_gap = MAIN_STACK_GAP;
static _Atomic bool kernel_copy_refused;

void agent_stack_init(void)
{
    if (&__libc_stack_end)
        main_stack_top = (uint64_t)__libc_stack_end + sizeof(void *);
    if (ARCH_KEEPS_STACK_GAP)
        return;
    struct rlimit limit = { 0 };
    raw_syscall(SYS_getrlimit, RLIMIT_STACK, &limit);
    main_stack_gap = limit.rlim_cur < MAIN_STACK_GAP ? limit.rlim_cur : MAIN_STACK_GAP;
}

uint64_t agent_main_stack_top(uint64_t sp)
{
    return main_stack_top - sp < main_stack_gap ? main_stack_top : 0;
}

bool agent_can_read(uint64_t address)
{
    // The kernel reads the signal set at `address` before it rejects the invalid operation, so the
    // error is EFAULT or EINVAL.
    return address && raw_syscall(SYS_rt_sigprocmask, -1, address, 0, 8) == -EINVAL;
}

static size_t readable_size(uint64_t start, size_t limit)
{
    size_t size = 0;
    while (size < limit && agent_can_read((start + size) & -(uint64_t)AGENT_PAGE))
        size += AGENT_PAGE - (start + size) % AGENT_PAGE;
    return size < limit ? size : limit;
}

static size_t size_of_other_stack(const struct agent_shared *shared, uint64_t sp)
{
    uint32_t pages = stack_hint_pages(shared->stack_hints[stack_hint_index(sp)], sp);
    if (pages)
        return (size_t)pages * AGENT_PAGE - sp % AGENT_PAGE;
    // A thread's own stack lies just below its control block.
    uint64_t below_thread = (uint64_t)__builtin_thread_pointer() - sp;
    return readable_size(sp, below_thread <= AGENT_MAX_STACK ? below_thread : BLIND_COPY);
}

// What lies past a stack's top may be unmapped at any moment, so the kernel does the reading.
static size_t copy_carefully(void *out, uint64_t start, size_t size)
{
    if (!kernel_copy_refused) {
        struct iovec to = { out, size }, from = { (void *)start, size };
        long copied = raw_syscall(SYS_process_vm_readv, raw_syscall(SYS_gettid), &to, 1, &from, 1);
        if (copied >= 0 || copied == -EFAULT)
            return copied < 0 ? 0 : copied;
        kernel_copy_refused = true;
    }
    size = readable_size(start, size);
    arch_copy_memory(out, start, size);
    return size;
}

bool agent_write_stack(enum agent_record_kind kind, const void *payload, size_t size,
                       const ucontext_t *context, enum agent_patience patience)
{
    const struct agent_shared *shared = agent_link();
    if (!shared)
        return false;
    struct registers registers = { 0 };
    if (context)
        arch_context_registers(&registers, context);
    else
        arch_capture_registers(&registers);
    agent_report_maps(registers.value[REGISTER_PC]);

    // An interrupted function may have moved its stack pointer past the end of the mapping.
    uint64_t sp = registers.value[REGISTER_SP];
    bool on_main = agent_main_stack_top(sp) && (!context || agent_can_read(sp));
    size_t stack_size = on_main ? main_stack_top - sp : size_of_other_stack(shared, sp);
    if (stack_size > AGENT_MAX_STACK)
        stack_size = AGENT_MAX_STACK;

    uint8_t *room = agent_reserve(kind, size + sizeof registers + stack_size, patience);
    if (!room)
        return false;
    memcpy(room, payload, size);
    memcpy(room + size, &registers, sizeof registers);
    size += sizeof registers;
    if (on_main)
        arch_copy_memory(room + size, sp, stack_size);
    else
        agent_shorten(room, size + copy_carefully(room + size, sp, stack_size));
    agent_commit(room);
    return true;
}
