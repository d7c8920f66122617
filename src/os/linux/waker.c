#include "os/waker.h"

#include "os/clock.h"

#include <poll.h>
#include <sys/eventfd.h>

int waker_create(void)
{
    return eventfd(0, EFD_CLOEXEC);
}

void waker_signal(int waker)
{
    eventfd_write(waker, 1);
}

void waker_wait_any(const int *fds, size_t count, int64_t timeout_ns)
{
    struct pollfd polled[count + 1]; // an array may not be empty
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
    struct timespec timeout = timespec_from_ns(timeout_ns);
    ppoll(polled, count, &timeout, NULL);
}
