// Gives each thread a signal stack with room for a sample, while the program sees the one that it
// asked for.
#include "arch/agent_arch.h"
#include "timer/timer.h"

#include <sys/mman.h>

enum {
    // A smaller stack may not hold the program's handler and this one, each with the kernel's
    // frame.
    SMALLEST_SHARED_STACK = 8 * ARCH_SMALLEST_SIGNAL_STACK
};

static AGENT_THREAD_LOCAL struct {
    void *stack;            // NULL in a thread whose start was not seen
    stack_t replaced_stack; // the program's own stack, when this one is used in its place
} self;

static __typeof__(sigaltstack) *real_sigaltstack;

void *signal_stack_create(void)
{
    char *guard = agent_map(NULL, arch_page_size() + SIGNAL_STACK_SIZE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
    if (!guard)
        return NULL;
    raw_syscall(SYS_mprotect, guard, arch_page_size(), PROT_NONE);
    return guard + arch_page_size();
}

void signal_stack_destroy(void *stack)
{
    agent_unmap((char *)stack - arch_page_size(), arch_page_size() + SIGNAL_STACK_SIZE);
}

// Julia, Rust and the sanitizers install no stack where they find one, so this one is hidden.
static int hook_sigaltstack(const stack_t *wanted, stack_t *before)
{
    if (!self.stack || timer_is_in_bare_child())
        return real_sigaltstack(wanted, before);
    stack_t own = { .ss_sp = self.stack, .ss_size = SIGNAL_STACK_SIZE }, old;
    stack_t asked = wanted ? *wanted : own;
    bool disables = asked.ss_flags == SS_DISABLE;
    bool is_small = !asked.ss_flags && asked.ss_size >= ARCH_SMALLEST_SIGNAL_STACK &&
                    asked.ss_size < SMALLEST_SHARED_STACK;
    if (real_sigaltstack(disables || is_small ? &own : wanted, &old) != 0)
        return -1;
    if (old.ss_sp == self.stack)
        old = (stack_t){ self.replaced_stack.ss_sp,
                         self.replaced_stack.ss_size ? old.ss_flags : SS_DISABLE,
                         self.replaced_stack.ss_size };
    if (wanted)
        self.replaced_stack = is_small ? asked : (stack_t){ 0 };
    if (before)
        *before = old;
    return 0;
}

void signal_stack_enter_thread(void *stack)
{
    stack_t own = { .ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE }, old = { 0 };
    self.stack = stack;
    raw_syscall(SYS_sigaltstack, NULL, &old);
    if (old.ss_flags & SS_DISABLE)
        raw_syscall(SYS_sigaltstack, &own, NULL);
}

void signal_stack_leave_thread(void)
{
    stack_t none = { .ss_flags = SS_DISABLE }, old = { 0 };
    raw_syscall(SYS_sigaltstack, NULL, &old);
    // A thread that exits from a handler is still on it.
    if (self.stack && (old.ss_sp != self.stack || raw_syscall(SYS_sigaltstack, &none, NULL) == 0))
        signal_stack_destroy(self.stack);
    self.stack = NULL;
}

const struct hook signal_stack_hooks[] = { HOOK(sigaltstack), { 0 } };
