#include "stacks.h"

#include "capture/target.h"

#include <sys/syscall.h>
#include <unistd.h>

// Keeps a function apart from its callers and its twins.
#define SEPARATE __attribute__((noinline))
// Keeps a call from becoming a jump, which would leave no frame.
#define KEEP_FRAME(mark) (last_mark = (mark))

enum {
    DEEP_LEVELS = 300
};

static struct snapshot *captured[STACK_COUNT];
static uint64_t stack_top;
static volatile int last_mark;

#ifdef __aarch64__
static uint64_t after_call[STACK_COUNT];

// Only the code tells that a thread is back from a system call, so there must be one.
static inline __attribute__((always_inline)) void make_system_call(enum captured_stack which)
{
    __asm__ volatile("mov x8, %1; svc #0; adr %0, ."
                     : "=r"(after_call[which])
                     : "i"(SYS_getpid)
                     : "x0", "x8");
}

void stacks_return_from_call(enum captured_stack which, struct registers *registers)
{
    registers->value[REGISTER_PC] = after_call[which];
}
#else
static void make_system_call(enum captured_stack which)
{
    (void)which;
}

void stacks_return_from_call(enum captured_stack which, struct registers *registers)
{
    (void)which;
    registers->known |= REGISTER_BIT(R_CX);
    registers->value[R_CX] = registers->value[REGISTER_PC];
}
#endif

static inline __attribute__((always_inline)) void capture(enum captured_stack which)
{
    struct registers registers;
    arch_capture_registers(&registers);
    make_system_call(which);
    uint64_t sp = registers.value[REGISTER_SP];
    struct snapshot *snapshot = captured[which] = xmalloc(sizeof *snapshot + stack_top - sp);
    *snapshot = (struct snapshot){ registers, (uint32_t)(stack_top - sp) };
    // A sanitizer would object to a plain copy of other functions' frames.
    memory_read((struct process_memory){ host_target(), (uint32_t)getpid() }, sp, snapshot + 1,
                snapshot->stack_size);
    KEEP_FRAME(0);
}

SEPARATE static void at_alpha(enum captured_stack which)
{
    capture(which);
    KEEP_FRAME(1);
}

SEPARATE static void at_beta(enum captured_stack which)
{
    capture(which);
    KEEP_FRAME(2);
}

SEPARATE static void gomp_barrier_wait_end(enum captured_stack which)
{
    capture(which);
    KEEP_FRAME(3);
}

SEPARATE static void at_outer(void)
{
    at_alpha(STACK_ALPHA);
    at_beta(STACK_BETA);
    gomp_barrier_wait_end(STACK_SPINNING);
    KEEP_FRAME(4);
}

SEPARATE static void descend(int levels, enum captured_stack which)
{
    if (which == STACK_DEEP_DETOUR && levels == DEEP_LEVELS - 10) {
        descend(levels - 1, which);
        KEEP_FRAME(9);
        return;
    }
    if (levels)
        descend(levels - 1, which);
    else
        at_alpha(which);
    KEEP_FRAME(5);
}

SEPARATE static void at_left(void)
{
    // Static and volatile, so that both come from one call, in a frame like at_right's.
    static volatile int pass;
    for (pass = 0; pass < 2; pass++)
        descend(DEEP_LEVELS, pass ? STACK_DEEP_DETOUR : STACK_DEEP_LEFT);
    KEEP_FRAME(6);
}

SEPARATE static void at_right(void)
{
    descend(DEEP_LEVELS, STACK_DEEP_RIGHT);
    KEEP_FRAME(7);
}

void stacks_capture(char **argv)
{
    stack_top = (uint64_t)argv;
    at_outer();
    at_left();
    at_right();
    KEEP_FRAME(8);
}

const struct snapshot *stacks_get(enum captured_stack which)
{
    return captured[which];
}
