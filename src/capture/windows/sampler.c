#include "capture/windows/sampler.h"

#include "base/hash.h"
#include "capture/windows/followed.h"
#include "capture/windows/scheduler.h"
#include "capture/windows/scout.h"
#include "os/clock.h"
#include "os/thread.h"

#include <stdatomic.h>

enum {
    TIMER_HIGH_RESOLUTION = 2,
    // A slower rate can afford a deeper copy.
    STACK_FOR_EACH_MS = 128 << 10,
    LEAST_STACK = 32 << 10,
    MOST_STACK = 1 << 20,
    LOOKS_PER_CLOCK_STEP = 4,
};

struct sampler {
    struct source source;
    struct sampling sampling;
    HANDLE timer;
    struct scout *scout;
    pthread_t thread;
    atomic_bool is_stopping;

    SRWLOCK lock;
    VEC(HANDLE) arrivals;

    VEC(struct followed *) processes; // the sampling thread's
};

HANDLE sampler_timer(void)
{
    return CreateWaitableTimerExW(NULL, NULL, TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
}

void sampler_sleep(HANDLE timer, int64_t duration_ns)
{
    LARGE_INTEGER due = { .QuadPart = -MAX(duration_ns / 100, 1) };
    SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE);
    WaitForSingleObject(timer, INFINITE);
}

static void on_arrival(void *context, HANDLE process)
{
    struct sampler *sampler = context;
    AcquireSRWLockExclusive(&sampler->lock);
    vec_push(&sampler->arrivals, process);
    ReleaseSRWLockExclusive(&sampler->lock);
}

static void take_arrivals(struct sampler *sampler)
{
    AcquireSRWLockExclusive(&sampler->lock);
    vec_for_each (process, &sampler->arrivals)
        vec_push(&sampler->processes, followed_create(&sampler->sampling, *process));
    sampler->arrivals.len = 0;
    ReleaseSRWLockExclusive(&sampler->lock);
}

static void review(struct sampler *sampler, int64_t now_ns)
{
    size_t kept = 0;
    vec_for_each (process, &sampler->processes)
        if (followed_review(*process, now_ns))
            sampler->processes.items[kept++] = *process;
        else
            followed_destroy(*process);
    sampler->processes.len = kept;
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    const int64_t review_ns = SAMPLER_REVIEW_MS * NS_PER_MS;
    // A coarse clock is read more often than it steps, so that a sample comes soon after its time.
    int64_t interval_ns =
        sampler->sampling.period_ns / (scheduler_facts()->clock_step_ns ? LOOKS_PER_CLOCK_STEP : 1);
    for (int64_t sample_due_ns = 0, review_due_ns = 0; !sampler->is_stopping;) {
        int64_t start_ns = monotonic_ns();
        take_arrivals(sampler);
        if (start_ns >= sample_due_ns) {
            vec_for_each (process, &sampler->processes)
                followed_sample(*process);
            // Uneven steps keep it from meeting paced work in the same phase each time.
            int64_t jitter_ns =
                (int64_t)(hash_u64((uint64_t)start_ns) % (uint64_t)(interval_ns / 2));
            sample_due_ns = start_ns + interval_ns * 3 / 4 + jitter_ns;
        }
        if (start_ns >= review_due_ns) {
            review(sampler, start_ns);
            review_due_ns = start_ns + review_ns / 2;
        }
        // With more threads than it can keep up with, it still takes no more than half a CPU.
        int64_t end_ns = monotonic_ns(), rest_ns = MIN(end_ns - start_ns, review_ns);
        sampler_sleep(sampler->timer, MAX(MIN(sample_due_ns - end_ns, review_ns), rest_ns));
    }
    return NULL;
}

size_t sampler_start(struct source *source, HANDLE job, HANDLE root)
{
    struct sampler *sampler = (struct sampler *)source;
    sampler->sampling.attached_ns = root ? monotonic_ns() : 0;
    sampler->scout = scout_start(job, root, on_arrival, sampler);
    sampler->thread = thread_start("auger-sample", run, sampler);
    return scout_refusals(sampler->scout);
}

static void drain(struct source *source, struct event_queue *queue)
{
    outbox_drain(&((struct sampler *)source)->sampling.outbox, queue);
}

static void destroy(struct source *source)
{
    struct sampler *sampler = (struct sampler *)source;
    sampler->is_stopping = true;
    if (sampler->scout) {
        pthread_join(sampler->thread, NULL);
        scout_stop(sampler->scout);
    }
    take_arrivals(sampler);
    vec_for_each (process, &sampler->processes)
        followed_destroy(*process);
    vec_free(&sampler->processes);
    vec_free(&sampler->arrivals);
    outbox_deinit(&sampler->sampling.outbox);
    free(sampler->sampling.sample);
    CloseHandle(sampler->timer);
    free(sampler);
}

struct source *sampler_create(int64_t period_ns)
{
    HANDLE timer = sampler_timer();
    if (!timer)
        return NULL;
    size_t most_stack =
        (size_t)MIN(MAX(period_ns * STACK_FOR_EACH_MS / NS_PER_MS, LEAST_STACK), MOST_STACK);
    struct sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct sampler){
        .source = { .drain = drain,
                    .destroy = destroy,
                    .longest_wait_ns = 5 * NS_PER_MS,
                    .wake_fd = -1 },
        .sampling = { .period_ns = period_ns,
                      .most_stack = most_stack,
                      .sample = xmalloc(sizeof(struct sample_event) + most_stack) },
        .timer = timer,
    };
    // Its pages would else be faulted in while a thread is suspended.
    memset(sampler->sampling.sample, 0xff, sizeof(struct sample_event) + most_stack);
    return &sampler->source;
}
