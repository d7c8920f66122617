// Stands in for a Chapel program, after the sources of its compiler and runtime and of qthreads:
// - the names of the C back end, or with -DLLVM those of the other, which has two for a function;
// - allocation through inlined wrappers, from a jemalloc under the prefix chpl_je_;
// - tasks on pooled stacks between guard pages, each based on a return address of 0;
// - workers that spin and then sleep, a first thread that only waits, and a thread that only polls.
//
// Each part burns a multiple of the unit in its last argument. STAND_IN_LOCALE is its locale, which
// the real one learns from its network; with STAND_IN_FORKS it forks the others, as on one host.
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))
#ifdef LLVM
#define PROC(written, linked)            \
    void written(void) __asm__(#linked); \
    SEPARATE void written(void)
#define CALL(written, linked) written()
#else
#define PROC(written, linked) SEPARATE void linked(void)
#define CALL(written, linked) linked()
#endif

void *chpl_je_mallocx(size_t size, int flags);
void *chpl_je_rallocx(void *block, size_t size, int flags);
void chpl_je_dallocx(void *block, int flags);

enum {
    STACK_SIZE = 8 << 20,
    PAGE = 4096,
    WORKERS = 3
};

int32_t chpl_nodeID = -1;
static double unit;

#line 30 "runtime/include/chpl-mem-impl.h"
INLINED void *chpl_malloc(size_t size)
{
    return chpl_je_mallocx(size, 0);
}

#line 80 "runtime/include/chpl-mem.h"
INLINED void *chpl_mem_alloc(size_t size)
{
    return chpl_malloc(size);
}

INLINED void chpl_mem_free(void *block)
{
    chpl_je_dallocx(block, 0);
}

#line 10 "runtime/src/qio/qio.c"
SEPARATE void qio_channel_write(void)
{
    burn_seconds(unit);
}

#line 10 "runtime/src/tasks/qthreads/tasks-qthreads.c"
SEPARATE void chpl_task_yield(void)
{
    burn_seconds(unit);
}

#line 10 "runtime/src/comm/gasnet/comm-gasnet.c"
SEPARATE void gasnetc_AMPoll(void)
{
    burn_seconds(unit);
}

SEPARATE void chpl_comm_get(void)
{
    gasnetc_AMPoll();
    chpl_task_yield();
}

SEPARATE void chpl_comm_execute_on(void (*body)(void))
{
    body();
}

SEPARATE static void polling(void)
{
    gasnetc_AMPoll();
}

INLINED void chpl_gen_comm_get(void)
{
    chpl_comm_get();
}

#line 10 "solver.chpl"
PROC(fill, fill_chpl)
{
    for (int i = 0; i < 75000; i++)
        chpl_mem_free(chpl_mem_alloc(10000));
}

#line 20 "solver.chpl"
PROC(grow, grow_chpl)
{
    chpl_je_rallocx(chpl_mem_alloc(10000000), 40000000, 0);
}

// An overload, which C can only call by its linker's name.
#line 30 "solver.chpl"
SEPARATE void grow_chpl2(void)
{
    chpl_mem_free(chpl_mem_alloc(20000000));
}

#line 40 "solver.chpl"
SEPARATE void chpl___PLUS_12(void)
{
    burn_seconds(unit);
}

SEPARATE void chpl___LESS__ASSIGN_2(void)
{
    burn_seconds(unit);
}

SEPARATE void init_ASSIGN__chpl(void)
{
    burn_seconds(unit);
}

PROC(on_fn, on_fn_chpl3)
{
    burn_seconds(unit);
}

PROC(wrapon_fn, wrapon_fn_chpl3)
{
    CALL(on_fn, on_fn_chpl3);
}

PROC(coforall_fn, coforall_fn_chpl7)
{
    CALL(fill, fill_chpl);
    CALL(grow, grow_chpl);
    grow_chpl2();
    chpl___PLUS_12();
    chpl___LESS__ASSIGN_2();
    init_ASSIGN__chpl();
    chpl_gen_comm_get();
#ifdef LLVM
    chpl_comm_execute_on(wrapon_fn);
#else
    chpl_comm_execute_on(wrapon_fn_chpl3);
#endif
}

PROC(wrapcoforall_fn, wrapcoforall_fn_chpl7)
{
    CALL(coforall_fn, coforall_fn_chpl7);
}

SEPARATE void chpl__init_solver(void)
{
    burn_seconds(unit);
}

// Locale 1 is the straggler.
SEPARATE void chpl_user_main(void)
{
    burn_seconds(chpl_nodeID == 1 ? 20 * unit : unit);
    qio_channel_write();
}

SEPARATE void chpl_gen_main(void)
{
    chpl__init_solver();
    chpl_user_main();
}

#line 100 "runtime/src/tasks/qthreads/tasks-qthreads.c"
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int tasks_taken, tasks_ended;
static _Thread_local int task;
static _Thread_local ucontext_t scheduler;

SEPARATE static void chapel_wrapper(void)
{
    if (task == 1)
        chpl_gen_main();
    else
        CALL(wrapcoforall_fn, wrapcoforall_fn_chpl7);
}

SEPARATE static void *comm_task_wrapper(void *unused)
{
    polling();
    return unused;
}

#line 100 "third-party/qthread/qthread.c"
SEPARATE static void qthread_wrapper(void)
{
    chapel_wrapper();
    setcontext(&scheduler);
    abort();
}

SEPARATE static void qthread_exec(void)
{
    char *pool = mmap(NULL, STACK_SIZE + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pool + PAGE, STACK_SIZE, PROT_READ | PROT_WRITE);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){ .ss_sp = pool + PAGE, .ss_size = STACK_SIZE };
    context.uc_link = NULL;
    makecontext(&context, qthread_wrapper, 0);
    *(uint64_t *)context.uc_mcontext.gregs[REG_RSP] = 0;
    swapcontext(&scheduler, &context);
}

SEPARATE static void qthread_readFF(void)
{
    pthread_mutex_lock(&lock);
    while (tasks_ended < 2)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

// 0 once both tasks have ended.
SEPARATE static int qt_scheduler_get_thread(void)
{
    pthread_mutex_lock(&lock);
    tasks_ended += task != 0;
    pthread_cond_broadcast(&changed);
    int next = tasks_taken < 2 ? ++tasks_taken : 0;
    pthread_mutex_unlock(&lock);
    if (next)
        return next;
    burn_seconds(unit);
    pthread_mutex_lock(&lock);
    while (tasks_ended < 2)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return 0;
}

SEPARATE static void *qthread_master(void *unused)
{
    while ((task = qt_scheduler_get_thread()))
        qthread_exec();
    return unused;
}

SEPARATE static void chpl_task_callMain(void)
{
    qthread_readFF();
}

#line 10 "runtime/src/main.c"
static int32_t number_in(const char *variable)
{
    return getenv(variable) ? (int32_t)strtol(getenv(variable), NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    unit = strtod(argv[argc - 1], NULL);
    int32_t locale = number_in("STAND_IN_LOCALE");
    for (int32_t other = 1; other <= number_in("STAND_IN_FORKS") && !locale; other++)
        locale = fork() ? 0 : other;
    chpl_nodeID = locale;
    pthread_t threads[WORKERS + 1];
    for (int i = 0; i <= WORKERS; i++)
        pthread_create(&threads[i], NULL, i < WORKERS ? qthread_master : comm_task_wrapper, NULL);
    chpl_task_callMain();
    for (int i = 0; i <= WORKERS; i++)
        pthread_join(threads[i], NULL);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
