// A descriptor cannot hold an event. So a waker is a descriptor of NUL, whose number picks an event
// from a table; the next waker to get that number reuses it.
#include "os/waker.h"

#include "os/clock.h"
#include "os/windows/win32.h"

enum {
    MOST_DESCRIPTORS = 2048 // the C library's limit
};

static _Atomic HANDLE events[MOST_DESCRIPTORS];

HANDLE waker_event(int waker)
{
    return waker >= 0 && waker < MOST_DESCRIPTORS ? events[waker] : NULL;
}

int waker_create(void)
{
    int waker = descriptor_from_handle(open_shared("NUL", GENERIC_READ, OPEN_EXISTING, 0));
    if (waker >= 0 && waker < MOST_DESCRIPTORS && !events[waker])
        events[waker] = CreateEventW(NULL, TRUE, FALSE, NULL);
    ResetEvent(waker_event(waker));
    return waker;
}

void waker_signal(int waker)
{
    SetEvent(waker_event(waker));
}

// Only wakers can be waited for here.
void waker_wait_any(const int *fds, size_t count, int64_t timeout_ns)
{
    HANDLE awaited[MAXIMUM_WAIT_OBJECTS];
    DWORD awaited_count = 0;
    for (size_t i = 0; i < count && awaited_count < ARRAY_LEN(awaited); i++)
        if (waker_event(fds[i]))
            awaited[awaited_count++] = waker_event(fds[i]);
    DWORD timeout_ms = (DWORD)MIN((MAX(timeout_ns, 0) + NS_PER_MS - 1) / NS_PER_MS, INFINITE - 1);
    if (awaited_count)
        WaitForMultipleObjects(awaited_count, awaited, FALSE, timeout_ms);
    else
        Sleep(timeout_ms);
}
