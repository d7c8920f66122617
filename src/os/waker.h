// A descriptor by which one thread ends another's wait. Close it like any other.
#pragma once

#include "base/memory.h"

// -1 on failure, and then only timeouts end a wait.
int waker_create(void);
// Ends the waits on it, now and from now on.
void waker_signal(int waker);

// Returns once any of these wakers or other descriptors is ready, or the time is up. Those that are
// -1 are passed over.
void waker_wait_any(const int *fds, size_t count, int64_t timeout_ns);
