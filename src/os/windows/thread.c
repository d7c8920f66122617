#include "os/thread.h"

#include "base/fatal.h"
#include "os/clock.h"
#include "os/windows/win32.h"

#include <errno.h>

// Threads go unnamed: winpthreads would name one by raising an exception, for a debugger to see.
bool thread_try_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread)
{
    (void)name;
    int failure = pthread_create(thread, NULL, run, argument);
    if (failure)
        errno = failure;
    return !failure;
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (!thread_try_start(name, run, argument, &thread))
        fatal("cannot start a thread: %s; close other programs", strerror(errno));
    return thread;
}

size_t thread_usable_cores(void)
{
    return (size_t)pthread_num_processors_np();
}

void thread_ask_for_short_waits(int64_t slice_ns)
{
    (void)slice_ns;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_ABOVE_NORMAL);
}

void condition_init(pthread_cond_t *condition)
{
    pthread_cond_init(condition, NULL);
}

// winpthreads has deadlines only on the calendar's clock, which can be set back.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - monotonic_ns();
    struct timespec left = timespec_from_ns(left_ns + NS_PER_MS - 1);
    return left_ns > 0 && (pthread_cond_timedwait_relative_np(condition, lock, &left) == 0 ||
                           monotonic_ns() < deadline_ns);
}
