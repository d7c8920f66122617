// Stacks that are hard to unwind on AArch64, one kind after another, each for the given seconds.
// Every function has one caller, so each sample's stack can be checked frame by frame.
#include "burn.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <ucontext.h>

static double seconds;
static volatile long sink;

// These do so little that most of their samples fall in prologues and epilogues.
SEPARATE static long leaf(long n)
{
    return n * 3;
}

SEPARATE static long leaf_with_frame(long n)
{
    volatile long local[4];
    local[n & 3] = n;
    return local[n & 3];
}

SEPARATE static long saves_registers(long a, long b, long c)
{
    return leaf(a) + a * b + leaf_with_frame(b) + c;
}

// One way through needs no frame.
SEPARATE static long shrink_wrapped(long n)
{
    if (n & 1)
        return n & 2 ? sink : n;
    return saves_registers(n, n + 1, n + 2) + n;
}

SEPARATE static long large_frame(long n)
{
    volatile char local[6000];
    local[0] = 1;
    return shrink_wrapped(n) + local[0];
}

SEPARATE static long with_alloca(long n)
{
    volatile char *local = alloca((size_t)(n & 63) + 1);
    local[0] = 1;
    return large_frame(n) + local[0];
}

SEPARATE static void tiny_calls(void)
{
    BURN(4 * seconds, 1000, for (long i = 0; i < steps; i++) sink = with_alloca(i));
}

SEPARATE static void stubs(void)
{
    struct timespec resolution;
    BURN(
        seconds, 100, for (long i = 0; i < steps; i++) {
            clock_getres(CLOCK_MONOTONIC, &resolution);
            srand48(i);
        });
}

SEPARATE static void handler(int signal_number)
{
    (void)signal_number;
    burn_seconds(seconds);
}

// The signal comes while the return address is only in x30.
void trapping_leaf(void);
static void skip_trap(int signal_number, siginfo_t *info, void *context)
{
    (void)info;
    handler(signal_number);
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

SEPARATE static void in_handler(void)
{
    sigaction(SIGILL, &(struct sigaction){ .sa_sigaction = skip_trap, .sa_flags = SA_SIGINFO },
              NULL);
    trapping_leaf();
}

SEPARATE static void task(void)
{
    burn_seconds(seconds);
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

SEPARATE static void *in_thread(void *unused)
{
    burn_seconds(seconds);
    return unused;
}

SEPARATE static void recurse(int depth)
{
    volatile char padding[100];
    padding[0] = 1;
    if (depth)
        recurse(depth - padding[0]);
    else
        burn_seconds(seconds);
}

#define BARE(name, code)                                                                        \
    void name(long steps);                                                                      \
    __asm__(".text\n.p2align 2\n.type " #name ", %function\n" #name ":\n" code "\n.size " #name \
            ", .-" #name)

__asm__(".text\n.p2align 2\n.type trapping_leaf, %function\n"
        "trapping_leaf: .cfi_startproc; nop; .inst 0; ret; .cfi_endproc\n"
        ".size trapping_leaf, .-trapping_leaf");

// None of these has a table. The first is like OpenBLAS's kernels, with data in x29 and x30.
BARE(bare_kernel, "sub sp, sp, #176; stp x19, x20, [sp, #80]; stp x29, x30, [sp, #160];"
                  "mov x29, x0; mov x30, x0; 1: mul x19, x30, x30; subs x29, x29, #1; b.ne 1b;"
                  "ldp x19, x20, [sp, #80]; ldp x29, x30, [sp, #160]; add sp, sp, #176; ret");
// A jump through a register hides the way to the return of each of these.
BARE(bare_leaf, "1: subs x0, x0, #1; b.ne 1b; adr x1, 2f; br x1; 2: ret");
BARE(bare_record, "stp x29, x30, [sp, #-96]!; mov x29, sp; str x0, [sp, #16]; bl bare_leaf;"
                  "ldr x0, [sp, #16]; 1: subs x0, x0, #1; b.ne 1b;"
                  "adr x1, 2f; br x1; 2: ldp x29, x30, [sp], #96; ret");
// As compilers describe a frame that holds two SVE vectors: CFA = sp + 16 + 16 × VG.
BARE(scalable_frame,
     ".arch_extension sve; .cfi_startproc; addvl sp, sp, #-2; stp x29, x30, [sp, #-16]!;"
     ".cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x40, 0x1e, 0x22;"
     ".cfi_escape 0x10, 29, 2, 0x8f, 0; .cfi_escape 0x10, 30, 2, 0x8f, 8;"
     "mov x29, #0; mov x30, #0; 1: subs x0, x0, #1; b.ne 1b;"
     "ldp x29, x30, [sp], #16; .cfi_restore 30; addvl sp, sp, #2; ret; .cfi_endproc");

SEPARATE static void assembly(void)
{
    BURN(seconds, 100000, bare_kernel(steps));
#ifdef NO_RECORDS // then nothing would tell the size of bare_record's frame
    BURN(2 * seconds, 100000, bare_leaf(steps));
#else
    BURN(2 * seconds, 100000, bare_record(steps));
#endif
    if (getauxval(AT_HWCAP) & HWCAP_SVE)
        BURN(seconds, 100000, scalable_frame(steps));
}

int main(int argc, char **argv)
{
    seconds = strtod(argv[argc - 1], NULL);
    tiny_calls();
    stubs();
    in_handler();
    in_context();
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    recurse(100);
    assembly();
    return 0;
}
