// A stand-in for libjulia-internal, with the members that the reader of tasks asks for. It parks
// tasks as Julia does on Linux: on stacks of their own, with glibc's sigsetjmp. With IN_TASK the
// registers are saved in the task, as in Julia 1.10, and otherwise on its stack, as in 1.12.
#include "burn.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TASKS = 5,
    STACK_SIZE = 1 << 16,
    TASK_TAG = 0x1230
};

// NOLINTBEGIN(bugprone-reserved-identifier): the reader knows these structs by Julia's names.
struct _jl_task_t {
    void *queue;
    uint8_t _state;
    int16_t tid;
    void *ptls, *eh;
    struct {
#ifdef IN_TASK
        sigjmp_buf ctx;
#else
        sigjmp_buf *ctx;
#endif
        char *stkbuf;
        size_t bufsz;
        unsigned copy_stack : 31, started : 1;
    } ctx;
};

static struct _jl_tls_states_t {
    int8_t gc_state;
    struct _jl_task_t *root_task;
    pthread_t system_id;
    struct {
        struct {
            size_t len;
            struct _jl_task_t **items;
        } live_tasks;
    } heap;
} thread, *threads[] = { &thread };
// NOLINTEND(bugprone-reserved-identifier)

int jl_n_threads = 1;
void *jl_all_tls_states = threads, *jl_nothing = &jl_n_threads;

static struct {
    uint64_t tag;
    struct _jl_task_t task;
} objects[1 + TASKS];
static struct _jl_task_t *live[TASKS], *current;
static sigjmp_buf scheduler;

SEPARATE static void ctx_switch(void)
{
#ifdef IN_TASK
    if (!sigsetjmp(current->ctx.ctx, 0))
#else
    sigjmp_buf saved;
    current->ctx.ctx = &saved;
    if (!sigsetjmp(saved, 0))
#endif
        siglongjmp(scheduler, 1);
}

// Its frame can be left only by way of the saved frame pointer.
SEPARATE static void consume(size_t size)
{
    volatile char local[size];
    local[0] = 1;
    ctx_switch();
    local[size - 1] = local[0];
}

SEPARATE static void start_task(void)
{
    consume(100);
    abort();
}

SEPARATE static void launch(struct _jl_task_t *task)
{
    current = task;
    task->ctx.stkbuf = malloc(STACK_SIZE);
    task->ctx.bufsz = STACK_SIZE;
    if (!sigsetjmp(scheduler, 0))
        __asm__ volatile("mov x16, %1; mov sp, %0; mov x29, xzr; mov x30, xzr; br x16"
                         :
                         : "r"(task->ctx.stkbuf + STACK_SIZE), "r"(start_task)
                         : "x16", "x30", "memory");
}

// Prints "ready", and waits for the end of its input.
int main(void)
{
    for (size_t i = 0; i <= TASKS; i++) {
        objects[i].tag = TASK_TAG;
        objects[i].task = (struct _jl_task_t){ .queue = jl_nothing, .ctx.started = 1 };
    }
    for (size_t i = 0; i < TASKS; i++)
        launch(live[i] = &objects[1 + i].task);
    objects[0].task.ptls = &thread;
    thread = (struct _jl_tls_states_t){ .root_task = &objects[0].task,
                                        .system_id = pthread_self(),
                                        .heap.live_tasks = { TASKS, live } };
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
