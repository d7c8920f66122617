// A library to preload, which refuses threads with -DTHREADS, and else memory.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#ifdef THREADS
// NOLINTNEXTLINE(readability-*): the C library's declaration
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    (void)thread, (void)attributes, (void)run, (void)argument;
    return EAGAIN;
}
#else
// NOLINTNEXTLINE(readability-*): the C library's declaration
void *realloc(void *block, size_t size)
{
    (void)block, (void)size;
    errno = ENOMEM;
    return NULL;
}
#endif
