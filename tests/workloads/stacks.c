// Stacks that are hard to unwind. The argument chooses one; each spends its time in `leaf`
// unless it says otherwise.
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define SECONDS 0.6

SEPARATE static void leaf(double seconds)
{
    burn_seconds(seconds);
}

SEPARATE static int recurse(int depth, double seconds)
{
    volatile char padding[40];
    padding[0] = (char)depth;
    if (depth > 1)
        recurse(depth - 1, seconds);
    else if (seconds > 0)
        leaf(seconds);
    else
        burn_steps(20000);
    return padding[0];
}

SEPARATE static void deep(void)
{
    for (int i = 0; i < 600; i++)
        recurse(3000, SECONDS / 400);
}

SEPARATE static void first_root(double seconds)
{
    recurse(3000, seconds);
}

SEPARATE static void second_root(double seconds)
{
    recurse(3000, seconds);
}

SEPARATE static void deep_slow_turns(void)
{
    first_root(SECONDS * 3 / 4);
    second_root(SECONDS / 4);
}

// The two roots take turns faster than their memory can be read. Only `first_root` reaches `leaf`.
SEPARATE static void deep_quick_turns(void)
{
    while (thread_cpu_seconds() < 5 * SECONDS) {
        first_root(1e-5);
        for (int i = 0; i < 8; i++)
            second_root(0);
    }
}

// Spends its time in itself.
SEPARATE static void big_frame(void)
{
    volatile char local[128 * 1024];
    local[0] = 1;
    burn_seconds(SECONDS / 400);
    local[sizeof local - 1] = local[0];
}

SEPARATE static void big(void)
{
    for (int i = 0; i < 600; i++)
        big_frame();
}

SEPARATE static void handler(int signal_number)
{
    (void)signal_number;
    leaf(SECONDS);
}

SEPARATE static void raise_with(int flags)
{
    static char alternate[1 << 16];
    sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
    raise(SIGUSR1);
}

SEPARATE static void in_handler(void)
{
    raise_with(0);
}

SEPARATE static void on_alternate_stack(void)
{
    raise_with(SA_ONSTACK);
}

SEPARATE static void task(void)
{
    leaf(SECONDS);
}

SEPARATE static void in_context(void)
{
    static char stack[1 << 16];
    ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    context.uc_link = &back;
    makecontext(&context, task, 0);
    swapcontext(&back, &context);
}

// Spends its time in the vDSO, PLT stubs, and the prologues of tiny functions.
SEPARATE static void stubs(void)
{
    struct timespec now;
    while (thread_cpu_seconds() < SECONDS)
        for (int i = 0; i < 20000; i++) {
            clock_gettime(CLOCK_MONOTONIC, &now);
            srand48(now.tv_nsec);
        }
}

// Like OpenBLAS's kernels: no unwind tables, a realigned and touched frame, and data in rbp.
void bare_kernel(long steps);
__asm__(".text\n"
        ".type bare_kernel, @function\n"
        "bare_kernel:\n"
        "  sub $24, %rsp\n  mov %rbx, (%rsp)\n  mov %rbp, 8(%rsp)\n"
        "  mov %rsp, %rbx\n  sub $9000, %rsp\n  and $-4096, %rsp\n"
        "  mov %rdi, 8192(%rsp)\n  mov %rdi, 4096(%rsp)\n  mov %rdi, (%rsp)\n"
        "  mov %rdi, %rbp\n"
        "1: imul %rax, %rax\n  dec %rbp\n  jnz 1b\n"
        "  mov %rbx, %rsp\n  mov (%rsp), %rbx\n  mov 8(%rsp), %rbp\n  add $24, %rsp\n"
        "  ret\n"
        ".size bare_kernel, .-bare_kernel\n");

SEPARATE static void without_tables(void)
{
    BURN(SECONDS, 300000, bare_kernel(steps));
}

// An over-aligned local beside a variable-length one makes the compiler describe the frame with
// DWARF expressions.
SEPARATE static void realigned_with(int length)
{
    _Alignas(64) volatile char aligned[64];
    volatile char variable[length];
    aligned[0] = variable[0] = 1;
    leaf(SECONDS * aligned[0] * variable[0]);
}

SEPARATE static void realigned(void)
{
    realigned_with(100);
}

// As in OpenBLAS's LU: the caller's stack pointer is saved above a frame that no copy spans.
SEPARATE static void big_realigned_with(int length)
{
    _Alignas(64) volatile char aligned[128 * 1024];
    volatile char variable[length];
    aligned[0] = variable[0] = 1;
    leaf(SECONDS * aligned[0] * variable[0]);
}

SEPARATE static void big_realigned(void)
{
    big_realigned_with(100);
}

#define TEN_TIMES(statement)                                                                  \
    statement statement statement statement statement statement statement statement statement \
        statement

// As in a compiler's driver: no call is seen twice, or is still there when the recorder looks.
SEPARATE static void big_driver(void)
{
    volatile char local[128 * 1024];
    local[0] = 1;
    leaf(SECONDS / 4);
    TEN_TIMES(
        TEN_TIMES(recurse(2, SECONDS / 600); recurse(2, SECONDS / 600); recurse(2, SECONDS / 600);))
    leaf(SECONDS / 4);
    local[sizeof local - 1] = local[0];
}

SEPARATE static void *survivor(void *unused)
{
    // Long enough to outweigh the few samples that a late recorder reads after the thread ends.
    recurse(3000, 4 * SECONDS);
    return unused;
}

SEPARATE static void first_thread_exits(void)
{
    pthread_create(&(pthread_t){ 0 }, NULL, survivor, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        { "deep", deep },
        { "deep_slow_turns", deep_slow_turns },
        { "deep_quick_turns", deep_quick_turns },
        { "big", big },
        { "in_handler", in_handler },
        { "on_alternate_stack", on_alternate_stack },
        { "in_context", in_context },
        { "stubs", stubs },
        { "without_tables", without_tables },
        { "realigned", realigned },
        { "big_realigned", big_realigned },
        { "big_driver", big_driver },
        { "first_thread_exits", first_thread_exits },
    };
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    return 0;
}
