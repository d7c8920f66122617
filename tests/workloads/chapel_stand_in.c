// Stands in for a Chapel program: its names, its #line directives, a jemalloc under the prefix
// chpl_je_, tasks on stacks of their own with no guard pages, and a scheduler that spins.
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#define CALLED __attribute__((noipa)) // NOLINT(clang-diagnostic-unknown-attributes)
#define NO_TAIL_CALL() __asm__ volatile("")

void *chpl_je_mallocx(size_t size, int flags);
void *chpl_je_rallocx(void *block, size_t size, int flags);
void chpl_je_dallocx(void *block, int flags);

enum {
    STACK_SIZE = 8 << 20,
    TASKS = 2
};

static inline __attribute__((always_inline)) void spin_for(double seconds)
{
    for (clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC); clock() < end;)
        for (volatile int i = 0; i < 300000; i++)
            continue;
}

#line 10 "solver.chpl"
CALLED void fill_chpl(void)
{
    for (int i = 0; i < 500000; i++)
        chpl_je_dallocx(chpl_je_mallocx(1000, 0), 0);
    NO_TAIL_CALL();
}

#line 20 "solver.chpl"
CALLED void fill_chpl2(void)
{
    chpl_je_rallocx(chpl_je_mallocx(10000000, 0), 40000000, 0);
    NO_TAIL_CALL();
}

#line 30 "solver.chpl"
CALLED void coforall_fn_chpl7(void)
{
    fill_chpl();
    fill_chpl2();
    spin_for(0.1);
}

CALLED void wrapcoforall_fn_chpl7(void)
{
    coforall_fn_chpl7();
    NO_TAIL_CALL();
}

#line 100 "tasks-qthreads.c"
CALLED static void chapel_wrapper(void)
{
    wrapcoforall_fn_chpl7();
    NO_TAIL_CALL();
}

static ucontext_t scheduler;

CALLED static void qthread_wrapper(void)
{
    chapel_wrapper();
    setcontext(&scheduler);
    abort();
}

CALLED static void qthread_exec(char *stack)
{
    ucontext_t task;
    getcontext(&task);
    task.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
    task.uc_link = NULL;
    makecontext(&task, qthread_wrapper, 0);
    // Junk in place of the return address that would mark the base of the stack.
    *(uint64_t *)task.uc_mcontext.gregs[REG_RSP] = 0x1234;
    swapcontext(&scheduler, &task);
}

CALLED static void qt_scheduler_get_thread(void)
{
    spin_for(0.1);
}

int main(void)
{
    static _Alignas(4096) char stacks[TASKS + 1][STACK_SIZE];
    for (int i = 0; i < TASKS; i++) {
        qt_scheduler_get_thread();
        qthread_exec(stacks[i]);
    }
    return 0;
}
