// A stand-in for libjulia-internal (-DRUNTIME) and for julia, with what the agent hooks for
// spawners. It starts a task as Julia does on AArch64: by a jump, on a new stack, with no return
// address.
int jl_load_repl(int count, char **arguments);

#ifndef RUNTIME

int main(int argc, char **argv)
{
    return jl_load_repl(argc, argv);
}

#else

#include "burn.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

struct closure {
    uint64_t type; // the word before a value
    void (*run)(void);
};

struct task {
    _Alignas(16) char stack[1 << 16];
    void (*run)(void);
    jmp_buf back;
};

const char *jl_filename;
int jl_lineno;
static struct task *current;

// Julia's collector is only needed to hook a process that is already running.
void ijl_gc_set_cb_pre_gc(void)
{
}

void ijl_gc_collect(void)
{
}

struct task *ijl_get_current_task(void)
{
    return current;
}

void ijl_active_task_stack(struct task *task, char **a, char **b, char **bottom, char **top)
{
    *a = *bottom = task->stack;
    *b = *top = task->stack + sizeof task->stack;
}

SEPARATE struct task *ijl_new_task(void (*const *run)(void))
{
    struct task *task = malloc(sizeof *task);
    task->run = *run;
    return task;
}

SEPARATE static void start_task(void)
{
    __asm__ volatile(".cfi_undefined x30");
    current->run();
    longjmp(current->back, 1);
}

SEPARATE static void spawn_and_wait(const struct closure *closure)
{
    struct task *parent = current, *task = current = ijl_new_task(&closure->run);
    if (!setjmp(task->back))
        __asm__ volatile("mov sp, %0; mov x16, %1; mov x29, xzr; mov x30, xzr; br x16"
                         :
                         : "r"(task->stack + sizeof task->stack), "r"(start_task)
                         : "x16", "memory");
    current = parent;
}

SEPARATE static void heavy(void)
{
    burn_seconds(0.015);
}

SEPARATE static void light(void)
{
    burn_seconds(0.005);
}

SEPARATE static void light_parent(void)
{
    spawn_and_wait(&(struct closure){ 16, light });
}

SEPARATE static void heavy_caller(void)
{
    spawn_and_wait(&(struct closure){ 32, heavy });
}

SEPARATE static void light_caller(void)
{
    spawn_and_wait(&(struct closure){ 48, light_parent });
}

int jl_load_repl(int count, char **arguments)
{
    (void)count, (void)arguments;
    for (int i = 0; i < 10; i++) {
        heavy_caller();
        light_caller();
    }
    return puts("done") < 0;
}

#endif
